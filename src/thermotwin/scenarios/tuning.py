"""From a heater log to settings, and to the response that they should give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thermotwin.control.suggestions import rounded, settings_for
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import match
from thermotwin.core.progress import Progress, silent
from thermotwin.core.units import convert
from thermotwin.machines.machine import Channel
from thermotwin.models.overview import usual_step_s
from thermotwin.physics.identify import Identified, identify
from thermotwin.physics.process import Law
from thermotwin.scenarios.plants import asset_of

PERIODS_PER_DEAD_TIME = 50  # more gain nothing


@dataclass(frozen=True, eq=False)
class Tuning:
    model: Identified
    settings: dict[str, dict[str, Any]]  # each heater's `process` and `interlock` tables
    asset: Asset  # the identified zones alone, with those settings
    remarks: tuple[str, ...]

    def applied_to(self, asset: Asset) -> Asset:
        """With the new models. Interlock numbers that the asset already states are kept."""
        table = asset.to_table()
        for heater, tables in self.settings.items():
            keys = table["channels"][heater]
            keys |= {"process": tables["process"], "interlock": tables["interlock"] | keys.get("interlock", {})}
        return Asset.from_table(table)


def zones_in(log: Log, heaters: Mapping[str, str], units: Mapping[str, str]) -> Log:
    """The heaters' and their sensors' channels, under these names and in these units."""
    names = [*heaters, *heaters.values()]
    own = dict(zip(names, names, strict=True)) | match(names, log.columns)
    wanted = {name: units.get(name) or log.units.get(own[name], "") for name in names}
    columns = {name: convert(log[own[name]], log.units.get(own[name], ""), wanted[name]) for name in names}
    return replace(log, columns=columns, units=wanted)


def tune(
    log: Log,
    heaters: Mapping[str, str],
    *,
    asset: Asset | None = None,
    limits: Mapping[str, float] | None = None,
    commands: tuple[float, float] | None = None,
    law: Law | None = None,
    period_s: float | None = None,
    progress: Progress = silent,
) -> Tuning:
    """`commands` is every heater's range. What is not given comes from `asset`, and failing that from the log."""
    if not heaters:
        raise InputError(f"No heater was found in {log.source}. Name each with --heater COMMAND=SENSOR.")
    if commands and not -1e9 < commands[0] < commands[1] < 1e9:
        raise InputError(f"A range runs from off to full heat, such as 0 25, not {commands[0]:g} {commands[1]:g}.")
    log = zones_in(log, heaters, asset.units if asset else {})
    model = identify(log, heaters, law=law, progress=progress)
    remarks, known = list(model.remarks), asset.channels if asset else {}

    ranges = {name: commands or getattr(known.get(name), "range", None) for name in model.heaters}
    if unknown := [name for name, given in ranges.items() if not given]:
        highest = max(float(np.nanmax(log[name])) for name in unknown)
        full = 100.0 if log.units[unknown[0]] == "%" else highest
        remarks.append(f"Commands are taken to run from 0 to {full:g}. If they do not, give --range LOW HIGH.")
    spans = {name: given or (0.0, full) for name, given in ranges.items()}

    given = (asset.limits if asset else {}) | dict(limits or {})
    limits = {sensor: given[name] for sensor, name in match(model.heaters.values(), given).items()}
    period_s = period_s or (asset.period_s if asset else _period_s(model, log))
    units = {sensor: log.units[sensor] or "°C" for sensor in model.heaters.values()}
    settings = settings_for(model, spans, limits, units, period_s)
    channels = [Channel(sensor, "temperature", unit, limits.get(sensor)) for sensor, unit in units.items()]
    for heater, sensor in model.heaters.items():
        unit = log.units[heater]
        channels.append(Channel(heater, "heater", unit, heats=sensor, range=spans[heater], settings=settings[heater]))
    return Tuning(model, settings, asset_of(channels, asset.name if asset else "machine", period_s), tuple(remarks))


def _period_s(model: Identified, log: Log) -> float:
    """The log's own, unless that is needlessly fast."""
    ample = min(zone.dead_time_s for zone in model.network.zones) / PERIODS_PER_DEAD_TIME
    return rounded(max(usual_step_s(log) or 0.0, ample, 0.01), 2)
