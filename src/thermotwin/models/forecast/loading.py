"""What the loads will do to the temperatures: as they usually go on, or as a plan says."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect, expect_numbers
from thermotwin.core.forecast import COVERAGE
from thermotwin.learners.curves import Samples, ridge
from thermotwin.models.forecast.intervals import LEAST_C, reach

# A planned forecast weighs the plan's effect, the usual load's effect, the predictor's change and the excess. The
# weights are pulled towards one of two sets: the predictor with the plan swapped for the usual load, or, where the
# loads explain nearly everything, the plan alone.
SWAP, PLAN_ALONE = np.array([1.0, -1.0, 1.0, 0.0]), np.array([1.0, 0.0, 0.0, 0.0])
PULL = np.array([0.1, 0.1, 10.0, 10.0])  # per row, in squares of the mean miss
CLEARLY_BETTER = 0.8
ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Loading:
    """Changes are origins × leads × temperatures."""

    slopes: Floats  # (the load response's features, then 1) × leads × temperatures
    reach_c: Floats  # half of the 90% interval of `usual`
    plan_weights: Floats  # SWAP × leads × temperatures
    plan_reach_c: Floats

    def __post_init__(self) -> None:
        expect_numbers(self.slopes)
        expect(self.reach_c, None, None)
        expect(self.slopes, None, *self.reach_c.shape)
        expect(self.plan_weights, len(SWAP), *self.reach_c.shape)
        expect(self.plan_reach_c, *self.reach_c.shape)

    @cached_property
    def _flat(self) -> Floats:
        return self.slopes[:-1].reshape(-1, self.reach_c.size)

    def usual(self, loads: Floats) -> Floats:
        """The change that the loads will cause if they go on as they did in the healthy logs."""
        return (loads @ self._flat).reshape(len(loads), *self.reach_c.shape) + self.slopes[-1]

    def planned(self, by_plan: Floats, usual: Floats, predicted: Floats, excess: Floats) -> Floats:
        """For one origin."""
        return np.einsum("ltk,klt->lt", _terms(by_plan, usual, predicted, excess), self.plan_weights)


def fit_loading(
    loads: Floats, folds: Ints, by_loads: Floats, predicted: Floats, excess: Floats, true: Floats
) -> Loading:
    """From backtest origins: what the loads that followed did, what the predictor said, and what happened."""
    known = np.isfinite(by_loads).all(axis=(1, 2))
    parts = []
    for sensor in range(by_loads.shape[2]):
        curves = by_loads[known, :, sensor]
        usual = ridge(Samples(loads[known], curves, folds[known], np.ones(len(curves))))
        terms = _terms(curves, usual.held_out, predicted[known, :, sensor], excess[known, None, sensor])
        weights, plan_reach_c = zip(*map(_weigh, terms.swapaxes(0, 1), true[known, :, sensor].T), strict=True)
        slopes = np.vstack([usual.slopes, usual.intercept])
        parts.append((slopes, reach(usual.held_out - curves), np.transpose(weights), np.array(plan_reach_c)))
    return Loading(*(np.stack(part, axis=-1) for part in zip(*parts, strict=True)))


def _terms(by_plan: Floats, usual: Floats, predicted: Floats, excess: Floats) -> Floats:
    return np.stack(np.broadcast_arrays(by_plan, usual, predicted, excess), axis=-1)


def _weigh(terms: Floats, true: Floats) -> tuple[Floats, Floats]:
    """The weights at one lead, and the reach of what they miss."""
    known = np.isfinite(true + terms.sum(axis=1))
    swapped, alone = (_pulled(terms[known], true[known], prior) for prior in (SWAP, PLAN_ALONE))
    reaches = np.quantile(np.abs(true[known] - [swapped, alone] @ terms[known].T), COVERAGE, axis=1) + LEAST_C
    return (alone, reaches[1]) if reaches[1] < CLEARLY_BETTER * reaches[0] else (swapped, reaches[0])


def _pulled(terms: Floats, true: Floats, prior: Floats) -> Floats:
    """Least squares, reweighted so that a few cold starts do not set the weights."""
    weights, trust = prior, np.ones(len(true))
    for _ in range(ROUNDS):
        size = np.abs(true - terms @ weights).mean() + LEAST_C
        pull, trusted = len(true) * size**2 * np.diag(PULL), terms.T * trust / trust.mean()
        weights = prior + np.linalg.solve(trusted @ terms + pull, trusted @ (true - terms @ prior))
        trust = 1 / (np.abs(true - terms @ weights) + 0.3 * size)
    return weights
