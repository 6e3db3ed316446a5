"""A control period and a simulated machine, in closed loop."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from thermotwin.control.period import ControlPeriod
from thermotwin.core.arrays import Floats
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress, silent
from thermotwin.machines.machine import Machine, Spell, record
from thermotwin.safety.trip import Trip


@dataclass(frozen=True, eq=False)
class Run:
    log: Log  # what a logger would have written
    temperatures: dict[str, Floats]  # the true ones, by sensor
    setpoints: dict[str, Floats]  # by heater; NaN where there is none
    commands: dict[str, Floats]
    trip: Trip | None
    trip_s: float | None

    @property
    def time(self) -> Floats:
        return self.log.time

    @property
    def has_setpoint(self) -> bool:
        return any(np.isfinite(values).any() for values in self.setpoints.values())


def closed_loop(
    period: ControlPeriod,
    machine: Machine,
    duration_s: float,
    *,
    changes: Iterable[tuple[float, float]] = (),
    spells: Iterable[Spell] = (),
    progress: Progress = silent,
) -> Run:
    """Start the heat and run. `changes` are (time, set point for every zone), in order."""
    heaters, period_s = period.asset.heaters, period.asset.period_s
    coming, setpoints, trip_s = list(changes), [], None

    def drive(time_s: float, readings: Mapping[str, float]) -> dict[str, float]:
        nonlocal trip_s
        while coming and coming[0][0] <= time_s:
            period.set_setpoint(coming.pop(0)[1])
        commands = period.step(period_s, readings)
        if period.trip and trip_s is None:
            trip_s = time_s
        present = period.setpoints
        setpoints.append([present.get(heater, np.nan) for heater in heaters])
        return commands

    for _, setpoint in coming:
        period.check_setpoint(setpoint)
    period.start()
    log, truth = record(machine, duration_s, period_s, drive=drive, spells=spells, progress=progress)
    return Run(
        log,
        {sensor: truth[sensor] for sensor in heaters.values()},
        dict(zip(heaters, np.array(setpoints).T, strict=True)),
        {heater: log[heater] for heater in heaters},
        period.trip,
        trip_s,
    )
