"""Virtual sensors: each channel as a linear function of the lag bank of other channels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints, expect
from thermotwin.learners.ridge import Folds
from thermotwin.models.signals import DEPTH, Signals

SPREADS = 3  # directions kept of how the folds' models differ
PULL_TO_UNITY = 0.02  # a machine that is 1 °C warmer all over should be estimated 1 °C warmer
PROJECTION_PENALTY = 1e-3
MATTERS = 0.3  # of a view's error: a lost channel that adds less is not worth cross-validating


class Linear(NamedTuple):
    """outputs = features @ slopes + intercepts"""

    slopes: Floats
    intercepts: Floats

    def __call__(self, features: Floats) -> Floats:
        outputs = np.dot(features, self.slopes)
        outputs += self.intercepts
        return outputs


@dataclass(frozen=True)
class VirtualSensors:
    """A view is one channel as seen from a set of others, and never from its own past.

    The first views are the channels in order, each seen from all that may explain it. Then come the members of each
    group of temperatures, seen from outside the group: peers cannot see a whole group overheat.
    """

    signals: Signals
    grams: Floats  # of the bank's features, one for each fold; all that is kept of the healthy logs
    target: Ints  # each view's channel
    group: Ints  # each view's group, or -1
    sees: Bools  # views × channels
    weights: Floats  # views × (1 + SPREADS) × (features + 1): the estimate in its own unit, then the folds' spread
    errors: Floats  # cross-validated RMS

    def __post_init__(self) -> None:
        views, channels, width = len(self.target), int(self.signals.channel.max()) + 1, len(self.signals) * DEPTH + 1
        expect(self.grams, None, width, width)
        expect(self.target, views, below=channels)
        expect(self.group + 1, views, below=views)
        expect(self.sees, views, channels)
        expect(self.weights, views, 1 + SPREADS, width)
        expect(self.errors, views)
        if not np.array_equal(self.target[:channels], range(channels)) or (np.diff(self.group) < 0).any():
            raise ValueError("the views are out of order")
        if not (np.isfinite(self.weights).all() and np.isfinite(self.grams).all()):
            raise ValueError("a weight is not a number")

    @cached_property
    def folds(self) -> Folds:
        return Folds(self.grams, unity_prior(self.signals))

    @property
    def mean(self) -> Floats:
        return self.folds.means[-1]

    @cached_property
    def covariance(self) -> Floats:
        return self.folds.covariances[-1] - unity_prior(self.signals)

    @cached_property
    def _precisions(self) -> Floats:
        return np.linalg.inv(self.folds.covariances + PROJECTION_PENALTY * np.eye(len(self.mean)))

    def without(self, views: Ints, lost: Bools, validate: bool = True) -> tuple[Floats, Floats]:
        """The views' weights once each has lost some channels (views × channels), and the RMS error that this adds.

        The new weights are those that best imitate the old ones on the healthy logs: with P the precision of the
        features and J those that cannot be used, w′ = w − P[:, J] P[J, J]⁻¹ w[J]. To `validate` is to do the same
        without each fold, which gives an honest error and the new spread.
        """
        weights, added = self.weights[views], np.zeros(len(views))
        blind = ~self.sees[views] | lost
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero((self.sees[views] & lost).any(axis=1)).tolist():
            alike.setdefault(blind[row].tobytes(), []).append(row)
        for rows in alike.values():
            gone = np.flatnonzero(self.signals.features_of(blind[rows[0]]))
            changes = self._projection(weights[rows].reshape(-1, weights.shape[-1]), gone, slice(-1, None))
            changes = changes.reshape(len(rows), 1 + SPREADS, -1)
            slopes = changes[:, 0, :-1]
            added[rows] = np.sqrt(np.abs((slopes @ self.covariance * slopes).sum(axis=1)))
            if validate and (added[rows] > MATTERS * self.errors[views[rows]]).any():
                by_fold = self._projection(weights[rows, 0], gone, slice(-1))
                added[rows] = np.sqrt(np.abs((by_fold @ self.folds.held_out * by_fold).sum(axis=(0, 2))))
                deviations = (by_fold - changes[:, 0]).transpose(1, 0, 2) / np.sqrt(len(by_fold))
                spreads = main_spreads(np.hstack([deviations, weights[rows, 1:] - changes[:, 1:]]), self.grams)
                changes[:, 1:] = weights[rows, 1:] - spreads
            weights[rows] -= changes
        return weights, added

    def _projection(self, weights: Floats, gone: Ints, folds: slice) -> Floats:
        """What has to come off each row of weights, as learnt without each of these folds."""
        across = self._precisions[folds, gone]
        changes = np.linalg.solve(across[:, :, gone], weights[None, :, gone].mT).mT @ across
        changes[:, :, gone] = weights[:, gone]
        return np.concatenate([changes, -changes @ self.folds.means[folds, :, None]], axis=2)

    def imagine(self, bank: Floats, features: Floats, returning: Bools, unknown: Bools) -> None:
        """Give channels that come back from a fault the past that the others imply, in place of the one they read."""
        features = features - self.mean
        lost = self.signals.features_of(returning | unknown)
        across = self._precisions[-1, lost]
        features[lost] = -np.linalg.solve(across[:, lost], across[:, ~lost] @ features[~lost])
        past = (features + self.mean).reshape(bank.shape)
        past[:, 0] = bank[:, 0]
        mine = returning[self.signals.channel]
        bank[mine] = past[mine].cumsum(axis=1)

    def start_errors(self, weights: Floats) -> Floats:
        """Views × lags × lags: the covariance of the errors that each lag causes by starting at the present value."""
        differences = weights[:, :-1].reshape(len(weights), -1, DEPTH)
        of_lags = -np.diff(differences, axis=2, append=0)
        # Lag k is off by the sum of differences 1 to k.
        spans = np.tri(DEPTH) * (np.arange(DEPTH) > 0)
        errors = np.einsum("vsk,kd->vksd", of_lags, spans).reshape(len(weights), DEPTH, -1)
        return errors @ self.covariance @ errors.mT

    def gains(self, weights: Floats) -> Floats:
        """Views × channels: how far each estimate moves when a channel reads one unit more, for good."""
        channels = self.sees.shape[1]
        return weights[:, : channels * DEPTH : DEPTH] / self.signals.scale[:channels]

    @cached_property
    def levels(self) -> Floats:
        """Channels × (features + 1): weights that give each channel's reading, less its healthy mean."""
        channels = self.sees.shape[1]
        picks = np.eye(len(self.mean))[: channels * DEPTH : DEPTH] * self.signals.scale[:channels, None]
        return np.column_stack([picks, -picks @ self.mean])

    @cached_property
    def usual(self) -> Floats:
        """Each channel's healthy mean."""
        return self.signals.centre[: len(self.levels)] - self.levels[:, -1]

    @cached_property
    def apart(self) -> Floats:
        """Channels × channels: the RMS difference of two temperatures' healthy readings, and else infinity."""
        shared = self.levels[:, :-1] @ self.covariance @ self.levels[:, :-1].T
        squares = np.diag(shared)[:, None] + np.diag(shared) - 2 * shared + (self.usual[:, None] - self.usual) ** 2
        thermal = self.signals.thermal[: len(shared)]
        return np.where(np.outer(thermal, thermal), np.sqrt(np.abs(squares)), np.inf)

    @cached_property
    def reliance(self) -> Floats:
        """Channels × channels: the RMS that each channel contributes to the estimate of each."""
        channels = self.sees.shape[1]
        shares = np.zeros((channels, channels))
        for channel, only in enumerate(np.eye(channels, dtype=bool)):
            mine = np.flatnonzero(self.signals.features_of(only))
            slopes = self.weights[:channels, 0, mine]
            shares[:, channel] = np.sqrt(np.abs((slopes @ self.covariance[np.ix_(mine, mine)] * slopes).sum(axis=1)))
        return shares


def linear(weights: Floats) -> Linear:
    """One output for each row of weights, whose last column is the intercept."""
    rows = weights.reshape(-1, weights.shape[-1])
    return Linear(np.ascontiguousarray(rows[:, :-1].T), rows[:, -1].copy())


def main_spreads(deviations: Floats, grams: Floats) -> Floats:
    """For each view, a few rows of weights whose outputs, in quadrature, come close to those of many."""
    moments = grams.sum(axis=0) / grams[:, -1, -1].sum()
    # The identity stands for conditions that the healthy logs lack, which is where disagreement matters.
    _, directions = np.linalg.eigh(deviations @ (moments + 0.01 * np.eye(len(moments))) @ deviations.mT)
    return directions[:, :, -SPREADS:].mT @ deviations


def unity_prior(signals: Signals) -> Floats:
    warmer = np.outer(signals.thermal, np.arange(DEPTH) == 0).ravel()
    return PULL_TO_UNITY * np.outer(warmer, warmer)
