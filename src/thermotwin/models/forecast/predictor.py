"""What a forecasting method must provide, and the backtest on which its intervals are calibrated."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints
from thermotwin.core.clock import duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.rows import Rows

BACKTEST_ORIGINS = 3000  # enough to place a 5% tail within half a point
BLOCK_ROWS = 4096
FOLDS, LEAST_ORIGINS = 15, 30
GAP_STEPS = 5  # a step this many times the usual one is a gap: nothing is interpolated across it


class Remembers(Protocol):
    def start(self) -> Any:
        """The running state before any row."""

    def advance(self, state: Any, rows: Rows, origins: Ints) -> Floats:
        """Take in the rows, and return what is known at those that `origins` number: origins × features."""


class Predictor(Remembers, Protocol):
    """Point forecasts in °C. `Forecaster` adds the intervals, known loads and the following of faults."""

    @property
    def leads(self) -> Floats:
        """Seconds ahead: positive and rising."""

    def predict(self, features: Floats) -> Floats:
        """origins × leads × temperatures."""


class Backtest(NamedTuple):
    """Forecasts over one log, made by a model that was not trained on their outcomes."""

    origins: Ints  # rising row numbers
    predicted: Floats  # origins × leads × temperatures; NaN where none was made


class Trained(NamedTuple):
    predictor: Predictor
    backtests: list[Backtest]  # one for each healthy log


def elapsed_s(rows: Rows) -> Floats:
    """Seconds since a log's first row. Unlike the stamps, it never steps back."""
    return np.cumsum(np.where(np.isfinite(rows.step_s), rows.step_s, 0.0))


def outcomes(rows: Rows, origins: Ints, leads: Floats, columns: int) -> Floats:
    """What the first columns read that long after each origin: origins × leads × columns, NaN where unknown."""
    elapsed = elapsed_s(rows)
    due = elapsed[origins, None] + leads
    return np.stack([read_at(due, elapsed, rows.values[:, column]) for column in range(columns)], axis=-1)


def read_at(due: Floats, time: Floats, readings: Floats) -> Floats:
    """Straight lines between a channel's readings, but NaN in its gaps and beyond its ends."""
    time, readings = time[np.isfinite(readings)], readings[np.isfinite(readings)]
    if len(time) < 2:
        return np.full(due.shape, np.nan)
    steps = np.diff(time)
    usual = np.median(steps[:: 1 + len(steps) // 5001])
    after = np.clip(np.searchsorted(time, due), 1, len(time) - 1)
    beside = np.minimum(due - time[after - 1], time[after] - due) / usual  # negative beyond the ends
    known = (np.abs(beside) < 1e-3) | ((beside > 0) & (steps[after - 1] <= GAP_STEPS * usual))
    return np.where(known, np.interp(due, time, readings), np.nan)


def blocks(rows: Rows, origins: Ints) -> Iterator[tuple[Rows, Ints]]:
    """The rows a block at a time, each with its own origins, so that a long log takes little memory."""
    for first in range(0, len(rows.time), BLOCK_ROWS):
        inside = slice(*np.searchsorted(origins, [first, first + BLOCK_ROWS]))
        yield Rows(*(column[first : first + BLOCK_ROWS] for column in rows)), origins[inside] - first


def features_at(predictor: Remembers, rows: Rows, origins: Ints) -> Floats:
    """What is known at the origins of one whole log."""
    state = predictor.start()
    return np.concatenate([predictor.advance(state, *block) for block in blocks(rows, origins)])


def usable_origins(usable: Bools, name: str, horizon_s: float) -> Ints:
    if usable.sum() < LEAST_ORIGINS:
        raise InputError(
            f"Forecasting {name} {duration_text(horizon_s)} ahead needs {LEAST_ORIGINS} healthy rows that have that "
            f"much unbroken log after them, and {usable.sum()} were found. Give longer logs, or a shorter horizon."
        )
    return np.flatnonzero(usable)


def blocked_folds(log: Ints, horizons: float) -> Ints:
    """From each sample's log, its fold: that log when there are several of like size, and else a stretch of time.

    The logs last this many horizons in all. A fold must outlast a few, or its outcomes would show in the next one.
    """
    _, number, sizes = np.unique(log, return_inverse=True, return_counts=True)
    if 4 <= len(sizes) <= FOLDS and sizes.min() > sizes.max() / 5:
        return number
    return np.arange(len(log)) * int(np.clip(horizons / 3, 3, FOLDS)) // len(log)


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
        predicted = predictor.predict(features_at(predictor, rows, cut + origins)) if len(origins) else np.empty(0)
        backtests.append(Backtest(cut + origins, predicted))
    return Trained(predictor, backtests)


def _cuts(logs: Sequence[Rows], share: float) -> list[int]:
    lengths = np.array([len(rows.time) for rows in logs])
    return np.clip(int(share * lengths.sum()) - (np.cumsum(lengths) - lengths), 0, lengths).tolist()
