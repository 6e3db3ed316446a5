"""What the loads will do to the temperatures: as they usually go on, or as a plan says."""

from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect
from thermotwin.learners.curves import Samples, ridge
from thermotwin.models.forecast.intervals import LEAST_C, reach
from thermotwin.models.forecast.predictor import blocked_folds

# A planned forecast weighs the plan's effect, the usual load's effect, the predictor's change and the excess. With a
# perfect load response it would swap the second for the first, and scarce backtests leave the weights near that.
SWAP = np.array([1.0, -1.0, 1.0, 0.0])
PULL_C = 0.1


@dataclass(frozen=True, eq=False)
class Loading:
    """Changes are origins × leads × temperatures."""

    slopes: Floats  # (the load response's features, then 1) × leads × temperatures
    reach_c: Floats  # half of the 90% interval of `usual`
    plan_weights: Floats  # leads × temperatures × SWAP
    plan_reach_c: Floats

    def __post_init__(self) -> None:
        expect(self.reach_c, None, None)
        expect(self.slopes, None, *self.reach_c.shape)
        expect(self.plan_weights, *self.reach_c.shape, len(SWAP))
        expect(self.plan_reach_c, *self.reach_c.shape)

    def usual(self, loads: Floats) -> Floats:
        """The change that the loads will cause if they go on as they did in the healthy logs."""
        return np.tensordot(loads, self.slopes[:-1], axes=1) + self.slopes[-1]

    def planned(self, by_plan: Floats, usual: Floats, predicted: Floats, excess: Floats) -> Floats:
        return (_terms(by_plan, usual, predicted, excess) * self.plan_weights).sum(axis=-1)


def fit_loading(loads: Floats, log: Ints, by_loads: Floats, predicted: Floats, excess: Floats, true: Floats) -> Loading:
    """From backtest origins: what the loads that followed did, what the predictor said, and what happened."""
    shape, known = by_loads.shape[1:], np.isfinite(by_loads).all(axis=(1, 2))
    curves = by_loads[known].reshape(known.sum(), -1)
    fit = ridge(Samples(loads[known], curves, blocked_folds(log[known]), np.ones(len(curves))))
    slopes = np.vstack([fit.slopes, fit.intercept]).reshape(-1, *shape)

    terms = _terms(by_loads[known], fit.held_out.reshape(-1, *shape), predicted[known], excess[known])
    left = true[known] - terms @ SWAP
    rows = np.where(np.isfinite(left)[..., None], terms, 0).transpose(1, 2, 0, 3)
    among = rows.swapaxes(-1, -2) @ rows + len(curves) * PULL_C**2 * np.eye(len(SWAP))
    shift = np.linalg.solve(among, np.einsum("ltok,olt->ltk", rows, np.nan_to_num(left))[..., None])[..., 0]
    plan_reach_c = np.maximum(reach(left - (terms * shift).sum(axis=-1)), LEAST_C)
    return Loading(slopes, reach(fit.held_out - curves).reshape(shape), SWAP + shift, plan_reach_c)


def _terms(by_plan: Floats, usual: Floats, predicted: Floats, excess: Floats) -> Floats:
    return np.stack(np.broadcast_arrays(by_plan, usual, predicted, excess[:, None]), axis=-1)
