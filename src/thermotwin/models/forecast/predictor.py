"""What a forecasting method must provide, and the backtest on which its intervals are calibrated."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from thermotwin.core.arrays import Floats, Ints
from thermotwin.core.rows import Rows

BACKTEST_ORIGINS = 3000  # enough to place a 5% tail within half a point
GAP_STEPS = 5  # a step this many times the usual one is a gap: nothing is interpolated across it


class Predictor(Protocol):
    """Point forecasts in °C. `Forecaster` adds the intervals, known loads and the following of faults."""

    @property
    def leads(self) -> Floats:
        """Seconds ahead: positive and rising."""

    def start(self) -> Any:
        """The running state before any row."""

    def advance(self, state: Any, rows: Rows, origins: Ints) -> Floats:
        """Take in the rows, and return what is known at those that `origins` number: origins × features."""

    def predict(self, features: Floats) -> Floats:
        """origins × leads × temperatures."""


class Backtest(NamedTuple):
    """Forecasts over one log, made by a model that was not trained on their outcomes."""

    origins: Ints  # rising row numbers
    predicted: Floats  # origins × leads × temperatures


class Trained(NamedTuple):
    predictor: Predictor
    backtests: list[Backtest]  # one for each healthy log


def elapsed_s(rows: Rows) -> Floats:
    """Seconds since a log's first row. Unlike the stamps, it never steps back."""
    return np.cumsum(np.where(np.isfinite(rows.step_s), rows.step_s, 0.0))


def outcomes(rows: Rows, origins: Ints, leads: Floats, columns: int) -> Floats:
    """What the first columns read that long after each origin: origins × leads × columns, NaN where unknown."""
    if len(rows.time) < 2:
        return np.full((len(origins), len(leads), columns), np.nan)
    elapsed, usual_s = elapsed_s(rows), np.median(rows.step_s[1:])
    due = elapsed[origins, None] + leads
    after = np.clip(np.searchsorted(elapsed, due - 1e-6 * usual_s), 1, len(elapsed) - 1)
    early = (elapsed[after] - due) / rows.step_s[after]
    unknown = (early < -1e-6) | (rows.step_s[after] > GAP_STEPS * usual_s)
    before, values = rows.values[after - 1, :columns], rows.values[after, :columns]
    values = np.where(early[..., None] < 1e-6, values, values + early[..., None] * (before - values))
    values[unknown] = np.nan
    return values


def spread_origins(lengths: Sequence[int], most: int) -> list[Ints]:
    """At most about this many row numbers, evenly spread over logs of these lengths."""
    every = max(sum(lengths) / most, 1.0)
    return [np.arange(0, length, every).astype(np.int64) for length in lengths]


def first_part(logs: Sequence[Rows], share: float) -> list[Rows]:
    """The first share of the rows of a history."""
    cuts = _cuts(logs, share)
    return [Rows(*(column[:cut] for column in rows)) for rows, cut in zip(logs, cuts, strict=True) if cut]


def backtested(predictor: Predictor, logs: Sequence[Rows], trained_share: float) -> Trained:
    """Backtest a predictor on the rest of a history, when it has learnt only from `first_part(logs, share)`."""
    cuts = _cuts(logs, trained_share)
    unseen = spread_origins([len(rows.time) - cut for rows, cut in zip(logs, cuts, strict=True)], BACKTEST_ORIGINS)
    backtests = []
    for rows, cut, origins in zip(logs, cuts, unseen, strict=True):
        features = predictor.advance(predictor.start(), rows, cut + origins)
        backtests.append(Backtest(cut + origins, predictor.predict(features) if len(origins) else np.empty((0, 0, 0))))
    return Trained(predictor, backtests)


def _cuts(logs: Sequence[Rows], share: float) -> list[int]:
    lengths = np.array([len(rows.time) for rows in logs])
    return np.clip(int(share * lengths.sum()) - (np.cumsum(lengths) - lengths), 0, lengths).tolist()
