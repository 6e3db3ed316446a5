"""How far recent conditions lie from those of the healthy logs.

Steady logs cannot teach what a load does, and every fold then agrees on the same wrong model. So the doubt has to come
from the loads themselves. Only causes count: a suspect temperature must never widen its own limit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect
from thermotwin.core.kernels import inlined, kernel
from thermotwin.learners.ridge import gram
from thermotwin.models.signals import LEAST_SPREAD

FADING_TICKS = np.array([6.0, 20, 60, 200, 600])
RESOLVED = 0.04  # of a load's magnitude: the logs teach the effect of changes from about this size
GAIN = 8.0  # from the distance to the share of a sensor's temperature rise that may be wrong
USUAL_QUANTILE, USUAL_MARGIN = 0.9, 1.2
RISE_TICKS, FALL_TICKS = 8, 200  # the heat of an unfamiliar load outlasts it
WILD_AMBIENT_C = 50.0  # further out lies a dead sensor and not a new condition


@dataclass(frozen=True)
class Familiarity:
    loads: Ints  # among the signals
    ambients: Ints  # among the channels
    ambient_range: Floats  # ambients × (low, high)
    sums: Floats  # the Gram matrix of the loads' fading means
    usual: float = 0.0  # the squared distance that the healthy logs mostly stayed within

    def __post_init__(self) -> None:
        width = len(self.loads) * len(FADING_TICKS) + 1
        expect(self.ambient_range, len(self.ambients), 2)
        expect(self.sums, width, width)

    @classmethod
    def blank(cls, loads: Ints, ambients: Ints) -> "Familiarity":
        width = len(loads) * len(FADING_TICKS) + 1
        return cls(loads, ambients, np.tile([np.inf, -np.inf], (len(ambients), 1)), np.zeros((width, width)))

    def taught(self, signals: Floats, values: Floats, step_ticks: Floats) -> "Familiarity":
        """Familiar with these rows too."""
        means = _fading_means(signals, step_ticks, self.loads, self.start())
        low, high = np.nanmin(values[:, self.ambients], axis=0), np.nanmax(values[:, self.ambients], axis=0)
        ranges = np.column_stack([np.fmin(low, self.ambient_range[:, 0]), np.fmax(high, self.ambient_range[:, 1])])
        taught = replace(self, ambient_range=ranges, sums=self.sums + gram(means))
        centre, metric = taught._shape
        distances = ((means - centre) @ metric * (means - centre)).sum(axis=1)
        return replace(taught, usual=max(self.usual, USUAL_MARGIN * float(np.quantile(distances, USUAL_QUANTILE))))

    @cached_property
    def _shape(self) -> tuple[Floats, Floats]:
        """With C the covariance of the fading means, the squared distance of x is xᵀ(I + C / RESOLVED²)⁻¹x."""
        centre = self.sums[-1, :-1] / self.sums[-1, -1]
        covariance = self.sums[:-1, :-1] / self.sums[-1, -1] - np.outer(centre, centre)
        return centre, np.ascontiguousarray(np.linalg.inv(np.eye(len(centre)) + covariance / RESOLVED**2))

    def start(self) -> Floats:
        """The fading means, which start at the healthy mean, and then the two results."""
        return np.zeros(len(self.sums) + 1)

    def advance(self, state: Floats, signals: Floats, values: Floats, step_s: Floats, tick_s: float) -> Floats:
        """For each row: the loads' novelty, and the degrees by which the ambient lies outside its healthy range."""
        ranges, (centre, metric) = self.ambient_range, self._shape
        return _novelty(
            signals, values, step_s, tick_s, self.loads, self.ambients, ranges, centre, metric, self.usual, state
        )


@inlined
def _fade(signals: Floats, ticks: float, loads: Ints, means: Floats) -> None:
    for number, signal in enumerate(loads):
        load = 0.0 if np.isnan(signals[signal]) else signals[signal] * LEAST_SPREAD  # about a share of its magnitude
        for lag, memory in enumerate(FADING_TICKS):
            place = number * len(FADING_TICKS) + lag
            means[place] = 0.0 if np.isinf(ticks) else means[place] + (load - means[place]) * ticks / (memory + ticks)


@kernel()
def _fading_means(signals: Floats, step_ticks: Floats, loads: Ints, state: Floats) -> Floats:
    means = np.empty((len(signals), len(state) - 2))
    for row in range(len(signals)):
        _fade(signals[row], step_ticks[row], loads, state)
        for place in range(means.shape[1]):
            means[row, place] = state[place]
    return means


@kernel()
def _novelty(
    signals: Floats,
    values: Floats,
    step_s: Floats,
    tick_s: float,
    loads: Ints,
    ambients: Ints,
    ambient_range: Floats,
    centre: Floats,
    metric: Floats,
    usual: float,
    state: Floats,
) -> Floats:
    results = np.empty((len(signals), 2))
    for row in range(len(signals)):
        _fade(signals[row], step_s[row] / tick_s, loads, state)
        distance = outside = 0.0
        for one in range(len(centre)):
            for other in range(len(centre)):
                distance += (state[one] - centre[one]) * metric[one, other] * (state[other] - centre[other])
        for number, channel in enumerate(ambients):
            beyond = max(
                ambient_range[number, 0] - values[row, channel], values[row, channel] - ambient_range[number, 1]
            )
            outside += beyond if 0 < beyond < WILD_AMBIENT_C else 0.0
        ticks = min(step_s[row] / tick_s, RISE_TICKS)
        for place, now in ((-2, GAIN * np.sqrt(max(distance - usual, 0.0))), (-1, outside)):
            state[place] += (now - state[place]) * ticks / (RISE_TICKS if now > state[place] else FALL_TICKS)
            results[row, place] = state[place]
    return results
