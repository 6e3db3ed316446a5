"""Which of many columns best explain the temperatures, on rows that the fit has not seen.

Two questions are asked in turn. What explains each temperature's level, beside the other sensors? That finds slow
causes, such as the speed that cools a motor. What explains the temperatures' changes, beside their levels? That finds
heat which warms every sensor together.
"""

from collections.abc import Callable

import numpy as np

from thermotwin.core.arrays import Floats

MOST_BLOCKS = 600  # rows are averaged down to this many, so that a change is more than quantisation
LEAST_GAIN = 0.03  # of the error that is left
AS_GOOD = 0.4  # of the best candidate's gain
ALIKE = 0.9  # correlation
MOST_CHOSEN = 4  # for the levels; the changes may add half as many
MOST_SENSORS = 10  # a spread of this many stands for them all
LAGS = np.array([1, 3, 10, 30])  # time constants, in blocks
FOLDS = 5
PENALTY = 1e-3  # per row, on features of unit variance


def block_means(values: Floats, size: int) -> Floats:
    """The mean of each `size` rows, ignoring missing readings."""
    blocks = values[: len(values) // size * size].reshape(-1, size)
    known = ~np.isnan(blocks)
    with np.errstate(invalid="ignore"):
        return np.where(known, blocks, 0).sum(axis=1) / known.sum(axis=1)


def _standard(values: Floats) -> Floats:
    """Zero mean and unit variance down each column; a missing value becomes the mean."""
    known = ~np.isnan(values)
    centred = np.where(known, values - np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    return centred / np.maximum(centred.std(axis=0), 1e-12)


def choose(temperatures: list[Floats], candidates: list[Floats], taken: int) -> dict[int, float]:
    """A few candidates, each with the share of the remaining error that it removes.

    The arrays are block means, rows × channels, one for each log. The first `taken` candidates are inputs already.
    """
    if sum(len(t[2:]) for t in temperatures) < 4 * FOLDS:
        return {}
    values = _standard(np.concatenate(candidates))
    chosen: dict[int, float] = {}
    questions = ((_level_error, MOST_CHOSEN), (_change_error, MOST_CHOSEN // 2))
    for question, most in questions if temperatures[0].shape[1] > 1 else questions[1:]:
        error_with = question(temperatures, candidates)
        for _ in range(most):
            inputs = [*range(taken), *chosen]
            left = [k for k in range(values.shape[1]) if k not in inputs]
            gains = 1 - np.array([error_with([*inputs, k]) for k in left]) / error_with(inputs)
            if gains.max(initial=0) < LEAST_GAIN:
                break
            best = _most_typical(values[:, left], gains)
            chosen[left[best]] = float(gains[best])
    return chosen


def _level_error(temperatures: list[Floats], candidates: list[Floats]) -> Callable[[list[int]], float]:
    spread = np.unique(np.linspace(0, temperatures[0].shape[1] - 1, MOST_SENSORS).round().astype(int))
    sensors, causes = _lagged([t[:, spread] for t in temperatures]), _lagged(candidates)
    peers = [_features(np.delete(sensors, j, axis=1)) for j in range(len(spread))]

    def error_with(inputs: list[int]) -> float:
        terms = causes[:, inputs].reshape(len(causes), -1)
        errors = [_held_out_error(np.hstack([others, terms]), sensors[:, j, :1]) for j, others in enumerate(peers)]
        return float(np.exp(np.mean(np.log(errors))))

    return error_with


def _change_error(temperatures: list[Floats], candidates: list[Floats]) -> Callable[[list[int]], float]:
    change = _standard(np.concatenate([t[2:] - t[1:-1] for t in temperatures])).clip(-6, 6)
    levels = _features(_standard(np.concatenate([t[1:-1] for t in temperatures])))
    now, before = (_standard(np.concatenate([c[part] for c in candidates])) for part in (np.s_[2:], np.s_[1:-1]))
    terms = np.stack([now, before, _standard(now**2), _standard(before**2)], axis=2)
    return lambda inputs: _held_out_error(np.hstack([levels, terms[:, inputs].reshape(len(terms), -1)]), change)


def _features(values: Floats) -> Floats:
    return np.column_stack([np.ones(len(values)), values.reshape(len(values), -1)])


def _lagged(logs: list[Floats]) -> Floats:
    """Rows × channels × first-order lags, each started at its log's first row."""
    lagged = _standard(np.concatenate(logs))[:, :, None].repeat(len(LAGS), axis=2)
    starts = set(np.cumsum([0, *map(len, logs)]))
    for row in (row for row in range(len(lagged)) if row not in starts):
        lagged[row] = lagged[row - 1] + (lagged[row] - lagged[row - 1]) / LAGS
    return lagged


def _most_typical(values: Floats, gains: Floats) -> int:
    """Of the columns that resemble the best and explain much the same, the one most like the rest.

    One string's current may fit best by a quirk that the next day lacks; the strings' sum has none.
    """
    likeness = np.abs(values.T @ values[:, gains.argmax()]) / len(values)
    rivals = np.flatnonzero((gains >= AS_GOOD * gains.max()) & (likeness >= ALIKE))
    if len(rivals) < 3:
        return int(gains.argmax())
    return int(rivals[np.abs(values[:, rivals].T @ values[:, rivals]).sum(axis=0).argmax()])


def _held_out_error(features: Floats, targets: Floats) -> float:
    folds = list(zip(np.array_split(features, FOLDS), np.array_split(targets, FOLDS), strict=True))
    grams, moments = np.array([x.T @ x for x, _ in folds]), np.array([x.T @ y for x, y in folds])
    ridge = PENALTY * len(features) * np.eye(features.shape[1])
    weights = np.linalg.solve(grams.sum(axis=0) - grams + ridge, moments.sum(axis=0) - moments)
    return float((targets**2).sum() + (weights * (grams @ weights - 2 * moments)).sum()) + 1e-12
