"""How close predictions came. Pairs in which the truth is missing are left out."""

from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Floats


@dataclass(frozen=True)
class Scores:
    """In the unit of the truth. All are NaN when nothing could be scored, and R² when the truth never varied."""

    mse: float
    rmse: float
    mae: float
    r2: float


def score(truth: Floats, predicted: Floats) -> Scores:
    """A missing prediction is not forgiven: it makes the scores NaN."""
    known = np.isfinite(truth)
    if not known.any():
        return Scores(np.nan, np.nan, np.nan, np.nan)
    truth, errors = truth[known], predicted[known] - truth[known]
    mse = float(np.mean(errors**2))
    r2 = 1 - mse / float(np.var(truth)) if np.ptp(truth) > 0 else np.nan
    return Scores(mse, mse**0.5, float(np.mean(np.abs(errors))), r2)


def coverage(truth: Floats, low: Floats, high: Floats) -> float:
    """The share of the truth that lay within its interval."""
    known = np.isfinite(truth)
    return float(np.mean(((low <= truth) & (truth <= high))[known])) if known.any() else np.nan
