"""The asset-file settings that an identified model suggests."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thermotwin.core.units import scale_of
from thermotwin.physics.identify import Identified
from thermotwin.physics.process import Process, drive_of
from thermotwin.safety.rules import Rules

MARGIN = 2.0  # a healthy zone may be this much slower than its model
HOTTEST_SHARE = 0.85  # of the full rise: nearer to it, a zone warms too slowly for any useful window
LEAST_COUPLING = 0.02


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def interlock_for(process: Process, rules: Rules, period_s: float, group_size: int = 1) -> dict[str, float]:
    """Numbers that a healthy zone keeps to with a margin, up to its limit. `rules` holds the defaults."""
    low, high = (drive_of(command, process.law) for command in rules.range)
    full_rise = process.gain * (high - low)
    full_rate = full_rise / process.time_constant
    used = np.clip((rules.limit - process.steady(rules.range[0])) / full_rise, 0, HOTTEST_SHARE)
    slowest_rate = full_rate * (1 - used)
    least_rise, idle_rise = max(rules.least_rise, 12 * process.noise), max(rules.idle_rise, 15 * process.noise)
    dead_time_s = process.dead_time_s + period_s
    suggested = {
        "least_rise": least_rise,
        "window_s": MARGIN * (2 * dead_time_s + least_rise / slowest_rate),
        # Proportional action alone lets a load of a third of full heat pull the zone down this far.
        "band": max(rules.band, 2 / 3 * full_rate * dead_time_s),
        "coast_s": MARGIN * (dead_time_s + 1.5 * process.lag),
        "idle_rise": idle_rise,
        # Long enough to catch one shorted heater that has the whole group to warm.
        "idle_window_s": np.clip(MARGIN * group_size * idle_rise / slowest_rate, 60, 3600),
        "fastest_per_s": max(5 * full_rate, rules.scale.per_celsius),
    }
    return {name: rounded(value, 2) for name, value in suggested.items()}


def settings_for(
    model: Identified,
    ranges: Mapping[str, tuple[float, float]],
    limits: Mapping[str, float],
    units: Mapping[str, str],
    period_s: float,
) -> dict[str, dict[str, Any]]:
    """For each heater, its `process` and `interlock` tables. `limits` and `units` are by sensor."""
    from scipy.sparse.csgraph import connected_components

    names, coupling = list(model.heaters), model.network.coupling
    # Beside a zone's strongest link, the faint ones are the fit's noise.
    coupled = coupling >= LEAST_COUPLING * np.maximum(coupling.max(axis=1, keepdims=True), 1)
    coupled |= coupled.T
    groups = connected_components(coupled)[1]
    tables = {}
    for zone, (heater, process) in enumerate(model.processes.items()):
        sensor, members = model.heaters[heater], np.flatnonzero(groups == groups[zone])
        rules = Rules(heater, sensor, limits.get(sensor, np.inf), ranges[heater])
        size = len(members) if model.coupling_known else len(names)
        interlock: dict[str, Any] = interlock_for(process, rules.in_unit(scale_of(units[sensor])), period_s, size)
        if model.coupling_known and len(names) > 1:
            interlock = {"group": f"with {names[members[0]]}"} | interlock
        table = {
            "gain": rounded(process.gain, 4),
            "time_constant": rounded(process.time_constant, 4),
            "delay": round(process.delay, 2),
            "lag": round(process.lag, 2),
            "ambient": round(process.ambient, 2),
            "law": process.law,
            "noise": rounded(process.noise, 2),
        }
        links = {names[other]: rounded(coupling[zone, other]) for other in np.flatnonzero(coupled[zone])}
        tables[heater] = {"process": table | ({"coupling": links} if links else {}), "interlock": interlock}
    return tables
