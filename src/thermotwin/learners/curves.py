"""A blend of regressors whose target is a whole curve, such as a temperature's change at each lead.

Three kinds of member err in different ways, so their mean beats each: ridge regressions extrapolate, a kernel ridge
bends smoothly, and extremely randomised trees find switches. Each counts by its cross-validated error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect, expect_numbers
from thermotwin.learners.forest import Forest
from thermotwin.learners.ridge import Folds

PENALTIES = np.logspace(-6, 1, 8)  # per row
PENALTY_POWER = 30  # a penalty whose error is a tenth larger counts a seventeenth as much
NEARBY = 0.2  # of the curve's length
CENTRES = 200  # of the kernel
TREES, TREES_PER_FOLD, LEAVES = 30, 8, 160
SHAPES = 2  # principal components of the curve that the trees predict
# Of the ridges, the kernel and the trees. Cross-validation underrates the trees: it grows few, on less data.
PRIORS = np.array([1.0, 0.3, 1.5])
TRUST = (0.3, 0.5)  # the blend's cross-validated share beside the plainest ridge, at which it gets none and all


class Samples(NamedTuple):
    features: Floats
    curves: Floats
    folds: Ints
    weights: Floats


class Ridge(NamedTuple):
    slopes: Floats  # features × points of the curve
    intercept: Floats
    held_out: Floats  # each row's curve, by a fit that did not see its fold


def ridge(samples: Samples, pooling: Floats | None = None) -> Ridge:
    """Weighted ridge regression, as a mean over the penalties that cross-validate well.

    Each point of the curve chooses by the errors of the points that `pooling` joins it with: by default, those near it.
    """
    features, curves, folds, weights = samples
    width, points = features.shape[1], curves.shape[1]
    table = np.column_stack([features, curves, np.ones(len(curves))]) * np.sqrt(weights)[:, None]
    members = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    sums = Folds(np.array([(block := table[rows]).T @ block for rows in members]))
    variances, axes = np.linalg.eigh(sums.covariances[:, :width, :width])
    shared = axes.transpose(0, 2, 1) @ sums.covariances[:, :width, width:]
    gains = 1 / (np.maximum(variances, 0)[:, None] + PENALTIES[:, None])
    held_out = np.empty((len(PENALTIES), *curves.shape))
    for fold, rows in enumerate(members):
        turned = (features[rows] - sums.means[fold, :width]) @ axes[fold]
        held_out[:, rows] = turned @ (gains[fold, :, :, None] * shared[fold]) + sums.means[fold, width:]
    errors = np.log(weights @ (held_out - curves) ** 2 + 1e-12) @ (_nearby(points) if pooling is None else pooling)
    shares = np.exp(PENALTY_POWER * (errors.min(axis=0) - errors))
    shares /= shares.sum(axis=0)
    slopes = axes[-1] @ (gains[-1].T @ shares * shared[-1])
    intercept = sums.means[-1, width:] - sums.means[-1, :width] @ slopes
    return Ridge(slopes, intercept, np.einsum("prc,pc->rc", held_out, shares))


def _nearby(points: int) -> Floats:
    """Each column averages over a point's neighbourhood. A choice made point by point would make the curve jagged."""
    place = np.linspace(0, 1, points)
    nearness = np.exp(-(((place[:, None] - place) / NEARBY) ** 2))
    return nearness / nearness.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Blend:
    scale: Floats  # of each feature, in the kernel's distance
    centres: Floats
    slopes: Floats  # (features, then centres, then the forest's outputs) × points of the curve
    intercept: Floats
    forest: Forest

    def __post_init__(self) -> None:
        expect_numbers(self.scale, self.centres, self.slopes, self.intercept)
        expect(self.scale, self.forest.width)
        expect(self.centres, None, self.forest.width)
        expect(self.slopes, self.forest.width + len(self.centres) + len(self.forest.first), len(self.intercept))

    def predict(self, features: Floats) -> Floats:
        likeness = _kernel(features / self.scale, self.centres)
        return np.hstack([features, likeness, self.forest.predict(features)]) @ self.slopes + self.intercept


def fit_blend(samples: Samples, subsets: Sequence[Ints], seed: int) -> tuple[Blend, Floats]:
    """The blend, and its cross-validated curves. Each subset of columns gets a ridge; the first is the plainest."""
    features, curves = samples.features, samples.curves
    spread = features.std(axis=0)
    scale = np.where(spread > 1e-6, spread, 1.0)
    ridges = [_on_columns(samples, subset, np.ones(len(subset))) for subset in subsets]
    ridges.append(_on_columns(samples, np.arange(len(scale)), scale))
    linear = _sum(ridges, _shares(ridges, curves, np.ones(len(ridges))))

    centres = (features / scale)[np.linspace(0, len(features) - 1, min(CENTRES, len(features))).astype(int)]
    both = _kernel_ridge(features / scale, centres, np.hstack([curves, curves - linear.held_out]), samples.folds)
    kernel, bend = (Ridge(*parts) for parts in zip(*(np.split(part, 2, axis=-1) for part in both), strict=True))
    forest, trees = _trees(samples, seed)

    def placed(fit: Ridge, first: int) -> Ridge:
        after = len(scale) + len(centres) + len(trees.slopes) - first - len(fit.slopes)
        return fit._replace(slopes=np.pad(fit.slopes, ((first, after), (0, 0))))

    bent = _sum([placed(linear, 0), placed(bend, len(scale))], np.ones(2))
    members = [bent, placed(kernel, len(scale)), placed(trees, len(scale) + len(centres))]
    blend = _if_trusted(_sum(members, _shares(members, curves, PRIORS)), placed(ridges[0], 0), samples)
    return Blend(scale, centres, blend.slopes, blend.intercept, forest), blend.held_out


def _sum(fits: Sequence[Ridge], shares: Floats) -> Ridge:
    return Ridge(*(np.sum(list(map(np.multiply, shares, parts)), axis=0) for parts in zip(*fits, strict=True)))


def _shares(fits: Sequence[Ridge], curves: Floats, priors: Floats) -> Floats:
    """fits × points: each counts by the inverse square of its mean square error there."""
    errors = np.log([np.mean((fit.held_out - curves) ** 2, axis=0) + 1e-12 for fit in fits]) @ _nearby(curves.shape[1])
    shares = priors[:, None] * np.exp(2 * (errors.min(axis=0) - errors))
    return shares / shares.sum(axis=0)


def _if_trusted(blend: Ridge, plain: Ridge, samples: Samples) -> Ridge:
    """Where the richer members have only learnt the history by heart, fall back on the plain one."""
    apart = blend.held_out - plain.held_out
    share = samples.weights @ (apart * (samples.curves - plain.held_out)) / (samples.weights @ apart**2 + 1e-12)
    trust = np.interp(share, TRUST, (0, 1)) @ _nearby(len(share))
    return _sum([blend, plain], np.array([trust, 1 - trust]))


def _on_columns(samples: Samples, columns: Ints, scale: Floats) -> Ridge:
    fit = ridge(samples._replace(features=samples.features[:, columns] / scale))
    slopes = np.zeros((samples.features.shape[1], samples.curves.shape[1]))
    slopes[columns] = fit.slopes / scale[:, None]
    return fit._replace(slopes=slopes)


def _kernel(points: Floats, centres: Floats) -> Floats:
    """exp(−d / 2), where d is the RMS difference, kept off zero so that rounding is not magnified."""
    squares = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * points @ centres.T
    return np.exp(-0.5 * np.sqrt(np.maximum(squares, 0) / points.shape[1] + 1e-6))


def _kernel_ridge(points: Floats, centres: Floats, curves: Floats, folds: Ints) -> Ridge:
    """Nyström's approximation: a ridge on the whitened likeness to a few centres, for two curves side by side."""
    variances, axes = np.linalg.eigh(_kernel(centres, centres))
    whiten = axes / np.sqrt(np.maximum(variances, 1e-6))
    samples = Samples(_kernel(points, centres) @ whiten, curves, folds % 5, np.ones(len(curves)))
    fit = ridge(samples, np.kron(np.eye(2), _nearby(curves.shape[1] // 2)).astype(np.float64))
    return fit._replace(slopes=whiten @ fit.slopes)


def _trees(samples: Samples, seed: int) -> tuple[Forest, Ridge]:
    """Trees predict the curve's first principal components, and the slopes turn those back into a curve."""
    from sklearn.tree import ExtraTreeRegressor  # not its forest, which garbles the warning filters in threads

    features, mean, thirds = samples.features.astype(np.float32), samples.curves.mean(axis=0), samples.folds % 3
    shapes = np.linalg.svd(samples.curves - mean, full_matrices=False)[2][:SHAPES]
    scores, seeds = (samples.curves - mean) @ shapes.T, np.random.default_rng(seed)

    def grow(rows: Any, count: int) -> Forest:
        x, y = np.asfortranarray(features[rows]), scores[rows]
        trees = [
            ExtraTreeRegressor(max_features=0.15, min_samples_leaf=2, max_leaf_nodes=LEAVES, random_state=state)
            for state in seeds.integers(2**32, size=count)
        ]
        grown = [tree.fit(x, y, check_input=False) for tree in trees]
        return Forest.from_sklearn(SimpleNamespace(estimators_=grown, n_features_in_=x.shape[1], n_outputs_=y.shape[1]))

    held_out = np.empty_like(scores)
    for third in np.unique(thirds):
        held_out[thirds == third] = grow(thirds != third, TREES_PER_FOLD).predict(samples.features[thirds == third])
    return grow(slice(None), TREES), Ridge(shapes, mean, held_out @ shapes + mean)
