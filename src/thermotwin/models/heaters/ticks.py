"""Rows at any spacing as even ticks, so that one model serves logs of other rates than it learnt from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints
from thermotwin.core.kernels import kernel


class Ticks(NamedTuple):
    row: Ints  # the row that completed each tick
    values: Floats  # each column's mean over the tick; NaN where it had no reading
    spacing: Floats  # ticks between the rows that it was made from; infinite on the first tick after a gap


@dataclass
class Ticker:
    """A measured column runs straight from one row to the next. A `held` one, such as a command, keeps its value."""

    tick_s: float
    held: Bools
    longest_step_s: float  # a longer one is a gap

    def __post_init__(self) -> None:
        self._last = np.full(len(self.held), np.nan)
        self._sums = np.zeros((2, len(self.held)))  # of readings × time, and of time
        self._clock = np.array([0.0, np.inf])  # the share of the tick that has passed, and its spacing so far

    def advance(self, step_s: Floats, values: Floats) -> Ticks:
        steps = np.where(step_s > self.longest_step_s, np.inf, step_s / self.tick_s)
        return Ticks(*_ticks(steps, np.ascontiguousarray(values), self.held, self._last, self._sums, self._clock))


@kernel()
def _ticks(
    steps: Floats, values: Floats, held: Bools, last: Floats, sums: Floats, clock: Floats
) -> tuple[Ints, Floats, Floats]:
    slack = 1e-4  # of a tick, for the rounding of time stamps
    most = int(steps[np.isfinite(steps)].sum() * (1 + 2 * slack)) + 2
    rows, means, spacing, count = np.empty(most, np.int64), np.empty((most, len(held))), np.empty(most), 0
    for row, step in enumerate(steps):
        left = step
        if np.isinf(step):
            sums[:], clock[0], clock[1], left = 0.0, 0.0, np.inf, 0.0
        while left > 0:
            piece = left if clock[0] + left < 1 + slack else 1 - clock[0]
            left, clock[0], clock[1] = left - piece, clock[0] + piece, max(clock[1], step)
            for column in range(len(held)):
                value = last[column] if held[column] else values[row, column]
                if not (held[column] or np.isnan(last[column])):
                    value += (last[column] - value) * left / step
                if not np.isnan(value):
                    sums[0, column] += value * piece
                    sums[1, column] += piece
            if clock[0] > 1 - slack:
                for column in range(len(held)):
                    means[count, column] = sums[0, column] / sums[1, column] if sums[1, column] else np.nan
                rows[count], spacing[count], count = row, clock[1], count + 1
                sums[:], clock[:] = 0.0, 0.0
        for column in range(len(held)):
            last[column] = values[row, column]
    return rows[:count], means[:count], spacing[:count]
