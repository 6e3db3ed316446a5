"""What a forecast knows of the past: lags of some signals, and the daily rhythm of the temperatures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thermotwin.core.arrays import Floats, Ints, expect
from thermotwin.core.kernels import kernel
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.models.lags import lag_bank, start_bank
from thermotwin.models.signals import Signals, learn_signals

DAY_S = 86400.0
RHYTHMS = np.array([[1, 2], [1, 10], [1 / 2, 7]]) * DAY_S  # each one's period, and how long it is remembered
SCALING_ROWS = 20_000
LAGS_IN_A_LOG = 10


class Running(NamedTuple):
    glitches: Floats
    bank: Floats
    phasors: NDArray[np.complex128]
    before: Floats


@dataclass(frozen=True, eq=False)
class Memory:
    """Its features are each used signal's value and differences of lags, and then the rhythms of the first few."""

    signals: Signals
    used: Ints
    lags_s: Floats  # rising from 0
    rhythmic: int = 0

    def __post_init__(self) -> None:
        expect(self.used, None, below=len(self.signals))
        expect(self.lags_s, None)
        if not (len(self.lags_s) and (self.lags_s[1:] > 0).all() and 0 <= self.rhythmic <= len(self.used)):
            raise ValueError("the lags or the rhythms are out of range")

    @property
    def width(self) -> int:
        return len(self.used) * len(self.lags_s) + self.rhythmic * 2 * len(RHYTHMS)

    def lags_of(self, signal: int) -> Ints:
        """The columns of the signal that has this place among the used ones. The first holds its value."""
        return signal * len(self.lags_s) + np.arange(len(self.lags_s))

    def rhythms_of(self, signal: int) -> Ints:
        count = 2 * len(RHYTHMS) * (signal < self.rhythmic)
        return len(self.used) * len(self.lags_s) + signal * count + np.arange(count)

    def start(self) -> Running:
        bank = start_bank(len(self.used), len(self.lags_s))
        phasors = np.zeros((self.rhythmic, len(RHYTHMS)), np.complex128)
        return Running(self.signals.start(), bank, phasors, np.full(self.rhythmic, np.nan))

    def advance(self, state: Running, rows: Rows, origins: Ints) -> Floats:
        scaled = self.signals.advance(state.glitches, rows.values).take(self.used, axis=1)
        lags = lag_bank(scaled, rows.step_s, self.lags_s, state.bank)[origins].reshape(len(origins), state.bank.size)
        if not self.rhythmic:
            return lags
        phasors = _resonate(scaled, rows.step_s, state.phasors, state.before)[origins]
        return np.hstack([lags, phasors.reshape(len(origins), state.phasors.size).view(np.float64)])


def ladder(logs: Sequence[Rows], period_s: float, shortest_s: float, longest_s: float, count: int) -> Floats:
    """Lags from 0 up. One that a log does not outlast many times would only tell a fit how long ago the log began."""
    longest_s = min(longest_s, max(len(rows.time) for rows in logs) * period_s / LAGS_IN_A_LOG)
    return np.append(
        0, np.geomspace(max(period_s, min(shortest_s, longest_s / 30)), max(longest_s, 3 * period_s), count)
    )


def signals_of(logs: Sequence[Rows], roles: Roles, names: Sequence[str]) -> tuple[Signals, Ints]:
    """The scaled signals, and those among them that come from the named channels."""
    every = 1 + sum(len(rows.time) for rows in logs) // SCALING_ROWS
    values = np.concatenate([rows.values[::every] for rows in logs])
    if np.isnan(values).all(axis=0).any():  # a slow channel can fall between the rows that were picked
        values = np.concatenate([rows.values for rows in logs])
    signals = learn_signals(values, roles)
    return signals, np.flatnonzero(np.isin(roles.channels, names)[signals.channel])


@kernel()
def _resonate(
    signals: Floats, step_s: Floats, phasors: NDArray[np.complex128], before: Floats
) -> NDArray[np.complex128]:
    """Each signal's changes, summed on a wheel that turns once a period and slowly forgets.

    That gives a rhythm's size and phase without a clock, which a log in elapsed seconds does not have.
    """
    result = np.empty((len(signals), *phasors.shape), np.complex128)
    for row in range(len(signals)):
        if np.isinf(step_s[row]):
            phasors[:], before[:] = 0, np.nan
        else:
            phasors *= np.exp(step_s[row] * (2j * np.pi / RHYTHMS[:, 0] - 1 / RHYTHMS[:, 1]))
        for signal in range(len(before)):
            change = signals[row, signal] - before[signal]
            if not np.isnan(change):
                phasors[signal] += change * DAY_S / (np.pi * RHYTHMS[:, 1])
            if not np.isnan(signals[row, signal]):
                before[signal] = signals[row, signal]
        result[row] = phasors
    return result
