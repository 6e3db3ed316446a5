"""A bounded step test on live heaters, under the interlocks, whose log `tune` identifies."""

import math
import threading

import numpy as np

from thermotwin.core.asset import Asset
from thermotwin.core.errors import DeviceError, InputError
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress, silent
from thermotwin.core.request import Request
from thermotwin.runtime.heat import DrivenHeat, heaters_named
from thermotwin.runtime.run import start_patience_s
from thermotwin.runtime.session import Announce, Folder, Session
from thermotwin.safety.trip import Trip

BASELINE_S, LEAST_BASELINE_ROWS = 30.0, 5  # with the heat off, to show where the zones start and how noisy they are
LONGEST_S = 86400.0
HEADROOM_SHARE = 0.5  # of the way from where a zone starts to its limit: heat in transit must not carry it there


def step_test(
    asset: Asset,
    folder: Folder,
    heater: str | None,
    level: float,
    duration_s: float,
    max_rise: float | None = None,
    progress: Progress = silent,
    *,
    stop: threading.Event | None = None,
    announce: Announce = lambda line: None,
) -> Log:
    """Hold `heater` (None: all) at `level` for `duration_s`, and return every zone's readings and commands.

    It ends early once any zone has risen by `max_rise` or halfway to its limit, or when someone stops the heat.
    The run is recorded in `folder` like any other. A trip raises DeviceError.
    """
    if not 0 < duration_s <= LONGEST_S or not (max_rise is None or max_rise > 0):
        raise InputError(f"A step test lasts above 0 and up to {LONGEST_S:g} s, and its greatest rise is above 0.")
    baseline_s = max(BASELINE_S, LEAST_BASELINE_ROWS * asset.period_s)
    rows: list[dict[str, float]] = []
    times: list[float] = []
    ceilings: dict[str, float] = {}
    peaks: dict[str, float] = {}
    with Session(asset, folder, driven=True, announce=announce) as session:
        heat = session.heat
        assert isinstance(heat, DrivenHeat)
        heat.period.set_profile(())
        heat.period.set_manual(level, heater)
        began_s = math.inf
        for sample in session.periods(stop):
            readings = {sensor: sample.readings[sensor].value for sensor in asset.heaters.values()}
            times.append(sample.elapsed_s)
            rows.append(readings | heat.commands)
            progress("Step test", sample.elapsed_s / (baseline_s + duration_s))
            if heat.trip or heat.was_stopped:
                break
            if ceilings:
                _trip_on_fall(heat, readings, peaks)
                risen = any(readings[sensor] >= ceiling for sensor, ceiling in ceilings.items())
                if risen or not heat.heating or sample.elapsed_s - began_s >= duration_s:
                    break
            elif sample.elapsed_s >= baseline_s and heat.in_touch:
                ceilings = {name: _ceiling(start, asset.limits[name], max_rise) for name, start in readings.items()}
                began_s = sample.elapsed_s
                names = ", ".join(heaters_named(asset, heater))
                session.loop.serve(Request("start", "step test", text=f"{names} at {level:g}"))
            elif sample.elapsed_s >= baseline_s + start_patience_s(asset):
                break
    if trip := heat.trip:
        raise DeviceError(f"The step test cannot go on. {trip.evidence} {trip.advice}")
    if not ceilings and (heat.was_stopped or (stop and stop.is_set())):
        raise DeviceError("The step test was stopped before any heat was applied.")
    if not ceilings:
        raise DeviceError(
            "The step test ended before any heat was applied. Check the wiring with `thermotwin inspect`."
        )
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return Log(np.array(times), columns, {k: v for k, v in asset.units.items() if k in columns}, source="the step test")


def _trip_on_fall(heat: DrivenHeat, readings: dict[str, float], peaks: dict[str, float]) -> None:
    """Under steady heat a zone that has warmed does not cool. A sensor that fell out does, and never ends the test."""
    for heater, rules in heat.period.interlock.rules.items():
        reading = readings[rules.sensor]
        if math.isnan(reading) or not heat.period.interlock.has_warmed(heater):
            continue
        peak = peaks[heater] = max(peaks.get(heater, reading), reading)
        if peak - reading > rules.band:
            evidence = f"{rules.sensor} fell from {rules.degrees(peak)} to {rules.degrees(reading)} under steady heat."
            heat.latch(Trip("not_warming", (heater, rules.sensor), evidence, "Check that the sensor sits in its zone."))


def _ceiling(start: float, limit: float, max_rise: float | None) -> float:
    return start + min(HEADROOM_SHARE * (limit - start), max_rise or math.inf)
