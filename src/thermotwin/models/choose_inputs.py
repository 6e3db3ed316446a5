"""Which of many columns best explain how the temperatures change.

Heat in minus heat out warms a mass, so a true input explains what the temperatures' own levels leave of their change.
"""

import numpy as np

from thermotwin.core.arrays import Floats

MOST_BLOCKS = 600  # rows are averaged down to this many, so that a change is more than quantisation
LEAST_GAIN = 0.03  # of the unexplained change, on rows that the fit has not seen
AS_GOOD = 0.4  # of the best candidate's gain
ALIKE = 0.9  # correlation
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


def choose(temperatures: list[Floats], candidates: list[Floats], taken: int, most: int) -> dict[int, float]:
    """Greedily, up to `most` candidates, each with the share of the unexplained change that it explains.

    The arrays are block means, rows × channels, one for each log. The first `taken` candidates are inputs already.
    """
    if sum(len(t[2:]) for t in temperatures) < 4 * FOLDS:
        return {}
    change = _standard(np.concatenate([t[2:] - t[1:-1] for t in temperatures])).clip(-6, 6)
    levels = _standard(np.concatenate([t[1:-1] for t in temperatures]))
    now, before = (_standard(np.concatenate([c[part] for c in candidates])) for part in (np.s_[2:], np.s_[1:-1]))
    terms = np.stack([now, before, _standard(now**2), _standard(before**2)], axis=2)
    fixed = np.column_stack([np.ones(len(change)), levels, terms[:, :taken].reshape(len(change), -1)])
    error = _held_out_error(fixed, change)
    chosen: dict[int, float] = {}
    while len(chosen) < most and (left := [k for k in range(taken, terms.shape[1]) if k not in chosen]):
        errors = np.array([_held_out_error(np.column_stack([fixed, terms[:, k]]), change) for k in left])
        if errors.min() > (1 - LEAST_GAIN) * error:
            break
        best = _most_typical(now[:, left], error - errors)
        chosen[left[best]] = float(1 - errors[best] / error)
        fixed, error = np.column_stack([fixed, terms[:, left[best]]]), errors[best]
    return chosen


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
