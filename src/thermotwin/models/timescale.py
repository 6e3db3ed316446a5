"""How fast a machine is sampled and how fast it heats. Every duration in the diagnosis is a multiple of these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.rows import Rows

TICKS_PER_TIME_CONSTANT = 100  # of the quickest sensor; finer steps hold nothing but noise
SLOWEST_PACE_S = 2.0
MOST_PAIRS = 20_000  # of readings compared at each lag


@dataclass(frozen=True)
class Timescale:
    period_s: float  # between rows of the healthy logs
    time_constant_s: float  # of the median sensor
    tick_s: float  # the shortest time in which a temperature can say something new; never less than the period

    def __post_init__(self) -> None:
        if not 0 < self.period_s <= self.tick_s < np.inf or not 0 < self.time_constant_s < np.inf:
            raise ValueError("the time scales are not positive")

    @property
    def pace_s(self) -> float:
        """The unit of the delays before an event is raised or ended: a slow machine is no reason for a late alarm."""
        return min(self.tick_s, max(self.period_s, SLOWEST_PACE_S))


def usual_step(step_s: Floats) -> float:
    return float(np.median(step_s[np.isfinite(step_s)]))


def usual_period_s(logs: Sequence[Rows]) -> float:
    return usual_step(np.concatenate([log.step_s for log in logs]))


def measure(logs: Sequence[Rows], temperatures: int) -> Timescale:
    period_s = usual_period_s(logs)
    memories_s = period_s * _memory_rows([log.values[:, :temperatures] for log in logs])
    return Timescale(
        period_s, float(np.median(memories_s)), max(period_s, float(memories_s.min()) / TICKS_PER_TIME_CONSTANT)
    )


def _memory_rows(logs: Sequence[Floats]) -> Floats:
    """For each column, the lag at which its autocorrelation has fallen to 1/e, as a first-order lag's does at τ."""
    lags = np.unique(np.geomspace(1, max(len(log) for log in logs) // 2, 48).astype(int))
    stride = 1 + sum(map(len, logs)) // MOST_PAIRS
    deviations = [log[::stride] - _mean(log[::stride]) for log in logs]
    variance = _mean(np.concatenate(deviations) ** 2)
    changes = [np.concatenate([log[lag::stride] - log[:-lag:stride] for log in logs]) for lag in lags]
    forgotten = np.array([_mean(change**2) / 2 for change in changes]) > -np.expm1(-1) * variance
    return lags[np.where(forgotten.any(axis=0), forgotten.argmax(axis=0), -1)].astype(float)


def _mean(values: Floats) -> Floats:
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
