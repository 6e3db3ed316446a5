"""A log of heaters and their sensors, on the even steps that a simulation takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.physics.process import Law, drive_of

FEWEST_ROWS = 30
MOST_VALUES = 40_000  # rows × zones; a longer log gets longer steps
GAP_STEPS = 20  # what the heaters did in a longer gap is unknown, so only the longest stretch without one is used
SPIKE = 20  # times a sensor's usual change from row to row


@dataclass(frozen=True, eq=False)
class Trial:
    time: Floats
    drives: dict[Law, Floats]  # rows × zones under each law: the mean until the next row
    readings: Floats  # rows × zones; NaN where there is none

    @property
    def step_s(self) -> float:
        return float(self.time[1] - self.time[0])

    @property
    def first(self) -> Floats:
        """Each zone's first reading."""
        return self.readings[np.isfinite(self.readings).argmax(axis=0), np.arange(self.readings.shape[1])]

    def part(self, rows: slice = slice(None), zones: slice | list[int] = slice(None)) -> "Trial":
        drives = {law: values[rows, zones] for law, values in self.drives.items()}
        return Trial(self.time[rows], drives, self.readings[rows, zones])

    def averaged(self) -> "Trial":
        """All zones as one."""
        drives = {law: values.mean(axis=1, keepdims=True) for law, values in self.drives.items()}
        present = np.isfinite(self.readings)
        bridged = [
            np.interp(self.time, self.time[at], each[at]) for each, at in zip(self.readings.T, present.T, strict=True)
        ]
        return replace(
            self, drives=drives, readings=np.where(present.any(axis=1), np.mean(bridged, axis=0), np.nan)[:, None]
        )


def trial_of(log: Log, heaters: Mapping[str, str]) -> Trial:
    commands = np.column_stack([log[heater] for heater in heaters])
    known = np.isfinite(commands).all(axis=1) & np.isfinite(log.time)
    known &= np.diff(log.time, append=np.inf) != 0
    rows = _longest_stretch(log.time, np.flatnonzero(known))
    _require(len(rows), log, "rows in one stretch with every heater's command")
    time, commands = log.time[rows], commands[rows]
    step_s = max(float(np.median(np.diff(time))), (time[-1] - time[0]) * len(heaters) / MOST_VALUES)
    grid = time[0] + step_s * np.arange(int((time[-1] - time[0]) / step_s + 1e-6) + 1)

    readings = []
    for sensor in heaters.values():
        values = _without_spikes(log[sensor][rows])
        _require(int(np.isfinite(values).sum()), log, f"readings of {sensor}")
        readings.append(_sampled(time, values, grid))
    laws: tuple[Law, ...] = ("linear", "square")
    drives = {law: _means(time, drive_of(commands, law), grid) for law in laws}
    return Trial(grid, drives, np.column_stack(readings))


def _require(found: int, log: Log, what: str) -> None:
    if found < FEWEST_ROWS:
        raise InputError(
            f"{log.source} has {found} {what}, and a fit needs {FEWEST_ROWS}. "
            "Log a longer step test, with a row every second or so."
        )


def _longest_stretch(time: Floats, rows: np.ndarray) -> np.ndarray:
    steps = np.diff(time[rows])
    if not (steps > 0).any():
        return rows[:1]
    breaks = (steps <= 0) | (steps > GAP_STEPS * np.median(steps[steps > 0]))
    return max(np.split(rows, np.flatnonzero(breaks) + 1), key=len)


def _without_spikes(values: Floats) -> Floats:
    from scipy.ndimage import median_filter

    values, present = values.copy(), np.flatnonzero(np.isfinite(values))
    moves = np.abs(np.diff(values[present]))
    if moves.any():
        apart = np.abs(values[present] - median_filter(values[present], 7, mode="mirror"))
        values[present[apart > SPIKE * np.median(moves[moves > 0])]] = np.nan
    return values


def _sampled(time: Floats, values: Floats, grid: Floats) -> Floats:
    present = np.isfinite(values)
    near_one = np.interp(grid, time, present) > 0.01
    return np.where(near_one, np.interp(grid, time[present], values[present]), np.nan)


def _means(time: Floats, held: Floats, grid: Floats) -> Floats:
    """The mean, over each step of the grid, of values that hold until their next row."""
    step_s = grid[1] - grid[0]
    ends, edges = np.append(time, time[-1] + 2 * step_s), np.append(grid, grid[-1] + step_s)
    sums = np.vstack([np.zeros(held.shape[1]), np.cumsum(held * np.diff(ends)[:, None], axis=0)])
    return np.column_stack([np.diff(np.interp(edges, ends, column)) / step_s for column in sums.T])
