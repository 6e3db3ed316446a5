"""90% intervals for any predictor: the errors of a blocked backtest, scaled by those that it has just made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats, expect
from thermotwin.core.forecast import COVERAGE
from thermotwin.models.lags import lag_bank

MEMORIES = np.array([0.0, 0.5, 3.0])  # horizons over which recent errors are averaged
QUICK_LEAD = 0.25  # of the horizon: errors up to this lead are known soon, and tell first that the machine has livened
OF_BACKTEST, OF_QUICK, OF_OWN = 0.15, 0.45, 0.4  # shares in the scale
LEAST_C = 1e-3
ENOUGH_LEADS = 25  # of log: with fewer, backtests promised errors far smaller than those that followed on real logs


class Misses(NamedTuple):
    """The forecasts made over one log."""

    elapsed_s: Floats  # of their origins
    sizes: Floats  # origins × leads × temperatures; NaN where the outcome is not known


@dataclass(frozen=True, eq=False)
class Intervals:
    leads: Floats
    usual_c: Floats  # leads × temperatures: the backtest's mean absolute error,
    reach_c: Floats  # and half of the interval when recent errors have been of that size
    doubt: Floats  # of each lead: 1 with no log to learn it from, and 0 with enough
    swing_c: Floats  # leads × temperatures: what 90% of the healthy changes stayed within
    trust: Floats  # leads × temperatures: the share of a foretold change that the curve shows

    def __post_init__(self) -> None:
        expect(self.leads, None)
        expect(self.usual_c, len(self.leads), None)
        expect(self.reach_c, *self.usual_c.shape)
        expect(self.doubt, len(self.leads))
        expect(self.swing_c, *self.usual_c.shape)
        expect(self.trust, *self.usual_c.shape)

    def half_width(self, misses: Misses, now_s: float) -> Floats:
        """leads × temperatures."""
        return self.reach_c * _scale(self.leads, self.usual_c, misses, np.array([now_s]))[0]

    def doubted(self, half_c: Floats, change_c: Floats) -> Floats:
        """After short logs, the change foretold may not come, and one as large as the healthy ones may come instead."""
        return np.hypot(half_c, self.doubt[:, None] * np.hypot(change_c, self.swing_c))


def calibrate(leads: Floats, backtests: Sequence[Misses], changes: Floats, learnt_s: float) -> Intervals:
    """Split-conformal intervals, on errors that are divided by the scale that was known at their origins.

    `changes` are those that came: origins × leads × temperatures. The healthy logs last `learnt_s` in all.
    """
    sizes = np.concatenate([misses.sizes for misses in backtests])
    usual_c = np.maximum(np.nanmean(sizes, axis=0), LEAST_C)
    scales = np.concatenate([_scale(leads, usual_c, misses, misses.elapsed_s) for misses in backtests])
    # Errors less than a lead apart are one error. Of n of them, the next lies within the (1 + 1/n) × 90% quantile.
    separate = 1 + sum(np.ptp(misses.elapsed_s) for misses in backtests) / leads
    shares = np.minimum(COVERAGE * (1 + 1 / separate), 1)
    reach_c = [reach(sizes[:, lead] / scales[:, lead], share) for lead, share in enumerate(shares)]
    doubt = np.maximum(1 - learnt_s / leads / ENOUGH_LEADS, 0)
    return Intervals(leads, usual_c, np.maximum(reach_c, LEAST_C), doubt, reach(changes), _trust(sizes, changes, doubt))


def _trust(sizes: Floats, changes: Floats, doubt: Floats) -> Floats:
    """The shorter the logs, the less of a change is believed, and the more the backtest must have beaten no change."""
    skill = 1 - np.nanmean(sizes**2, axis=0) / (np.nanmean(changes**2, axis=0) + LEAST_C**2)
    return (1 - doubt[:, None]) * np.maximum(skill, 0) ** (2 * doubt[:, None])


def reach(misses: Floats, share: float = COVERAGE) -> Floats:
    """The size that this share of the misses along the first axis stay within."""
    return np.nanquantile(np.abs(misses), share, axis=0)


def _scale(leads: Floats, usual_c: Floats, misses: Misses, now_s: Floats) -> Floats:
    """Recent errors as a multiple of the usual ones, from outcomes known by then: times × leads × temperatures."""
    origins, shape = len(misses.elapsed_s), usual_c.shape
    ratios = (misses.sizes / usual_c).reshape(origins, usual_c.size)
    step_s = np.minimum(np.diff(misses.elapsed_s, prepend=misses.elapsed_s[:1]), QUICK_LEAD * leads[-1])
    lags = lag_bank(ratios, step_s, MEMORIES * leads[-1], np.ones((usual_c.size, len(MEMORIES)))).cumsum(axis=-1)
    lags = np.concatenate([np.ones((1, *lags.shape[1:])), lags]).reshape(origins + 1, *shape, -1)
    known = lags[np.searchsorted(misses.elapsed_s, now_s[:, None] - leads * (1 - 1e-6)), np.arange(len(leads))]
    quick = known[..., 1][:, leads <= max(QUICK_LEAD * leads[-1], leads[0])].mean(axis=1, keepdims=True)
    return OF_BACKTEST + OF_QUICK * quick + OF_OWN * known[..., 2]
