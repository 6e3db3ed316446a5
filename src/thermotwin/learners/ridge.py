"""Cross-validated ridge regression on any subset of columns, from one Gram matrix for each fold.

Targets are columns of the same matrix, so once the matrices are built no fit costs a pass over the data.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Floats, Ints

PENALTIES = np.logspace(-6, 0, 7)  # per row, for columns of about unit variance


def gram(columns: Floats) -> Floats:
    """Sums of products of the columns and a last column of ones. Those of several blocks of rows add up."""
    width = columns.shape[1]
    sums = np.empty((width + 1, width + 1))
    sums[:width, :width] = columns.T @ columns
    sums[width, :width] = sums[:width, width] = columns.sum(axis=0)
    sums[width, width] = len(columns)
    return sums


@dataclass(frozen=True)
class Fit:
    """Row k of `weights` was learnt without fold k, and the last row from all. The last column is the intercept."""

    weights: Floats
    error: float  # cross-validated mean square
    penalty: float = 0.0


class Folds:
    """Ridge fits of one column on others. `prior` is added to every training covariance, as pseudo-observations."""

    def __init__(self, grams: Floats, prior: Floats | float = 0.0) -> None:
        total = grams.sum(axis=0)
        training = np.concatenate([total - grams, total[None]])
        training /= training[:, -1:, -1:]
        self.held_out = grams / total[-1, -1]
        self.means = training[:, -1, :-1]
        self.covariances = training[:, :-1, :-1] - self.means[:, :, None] * self.means[:, None, :] + prior

    def fit(self, target: int, columns: Ints, penalties: Floats = PENALTIES, stiffness: Floats | float = 1.0) -> Fit:
        """The fit with the best of the penalties. `stiffness` multiplies the penalty of each column."""
        slopes, errors = self._solve(target, columns, penalties, stiffness)
        best = int(np.argmin(errors))
        weights = np.zeros((len(self.means), self.means.shape[1] + 1))
        weights[:, columns] = slopes[best]
        weights[:, -1] = self.means[:, target] - (weights[:, :-1] * self.means).sum(axis=1)
        return Fit(weights, float(errors[best]), float(penalties[best]))

    def _solve(self, target: int, columns: Ints, penalties: Floats, stiffness: Floats | float) -> tuple[Floats, Floats]:
        ridges = penalties[:, None, None, None] * (np.eye(len(columns)) * stiffness)
        among = self.covariances[:, columns[:, None], columns]
        slopes = np.linalg.solve(among + ridges, self.covariances[:, columns, target, None])[..., 0]
        intercepts = self.means[:, target] - (slopes * self.means[:, columns]).sum(axis=-1)
        misses = np.concatenate([slopes, intercepts[..., None], np.full_like(intercepts, -1)[..., None]], axis=-1)
        used = np.append(columns, (-1, target))
        held_out, misses = self.held_out[:, used[:, None], used], misses[:, :-1, None, :]
        return slopes, np.maximum((misses @ held_out * misses).sum(axis=(1, 2, 3)), 1e-12)

    def greedy(
        self,
        target: int,
        channels: Sequence[Ints],
        given: Ints | None = None,
        most: int = 6,
        least_gain: float = 0.03,
        shortlist: int = 5,
    ) -> list[Fit]:
        """The fit after each step of adding the channel (a set of columns) that lowers the error most.

        Only the `shortlist` channels that help most in training are cross-validated.
        """
        chosen = np.empty(0, np.int64) if given is None else given
        left, penalty = list(channels), np.array([1e-3])
        fits: list[Fit] = []
        while left and len(fits) < most:
            hopeful = np.argsort(-self._gains(target, chosen, left, penalty[0]), kind="stable")[:shortlist]
            errors = [self._solve(target, np.append(chosen, left[each]), penalty, 1.0)[1][0] for each in hopeful]
            chosen = np.append(chosen, left.pop(hopeful[np.argmin(errors)]))
            fit = self.fit(target, chosen)
            if fits and fit.error > fits[-1].error * (1 - least_gain) ** 2:
                break
            fits.append(fit)
        return fits

    def _gains(self, target: int, chosen: Ints, channels: Sequence[Ints], penalty: float) -> Floats:
        """The training variance that each channel would explain beyond the chosen columns."""
        whole = self.covariances[-1]
        across = whole[chosen]
        explained = np.linalg.solve(across[:, chosen] + penalty * np.eye(len(chosen)), across)
        gains = np.zeros(len(channels))
        for size in {len(channel) for channel in channels}:
            alike = [number for number, channel in enumerate(channels) if len(channel) == size]
            columns = np.array([channels[number] for number in alike])
            mine = across.T[columns]
            among = whole[columns[:, :, None], columns[:, None, :]] - mine @ explained.T[columns].transpose(0, 2, 1)
            shared = whole[columns, target] - mine @ explained[:, target]
            gains[alike] = (shared * np.linalg.solve(among + penalty * np.eye(size), shared[..., None])[..., 0]).sum(1)
        return gains

    def reliance(self, channels: Sequence[Ints], fit: Fit) -> Floats:
        """The RMS that each channel contributes to a fit."""
        whole, slopes = self.covariances[-1], fit.weights[-1]
        return np.array([np.sqrt(abs(slopes[c] @ whole[c[:, None], c] @ slopes[c])) for c in channels])

    def reweighted(self, target: int, channels: Sequence[Ints], fit: Fit, most: int = 10) -> Fit:
        """Fit again on the channels that `fit` leaned on most, with a lighter penalty the more it did."""
        shares = self.reliance(channels, fit) + 1e-12
        kept = np.argsort(-shares, kind="stable")[:most]
        stiffness = np.repeat(np.minimum(shares.max() / shares[kept], 1e3), [len(channels[k]) for k in kept])
        return self.fit(target, np.concatenate([channels[k] for k in kept]), stiffness=stiffness)

    def average(self, target: int, fits: Sequence[Fit], power: float = 2.0) -> Fit:
        """One fit, in which each counts by (its mean square error / the best)^-power."""
        errors = np.array([fit.error for fit in fits])
        shares = (errors / errors.min()) ** -power
        weights = np.tensordot(shares / shares.sum(), [fit.weights for fit in fits], axes=1)
        misses = weights[:-1, None, :].copy()
        misses[..., target] -= 1
        return Fit(weights, max(float((misses @ self.held_out * misses).sum()), 1e-12))
