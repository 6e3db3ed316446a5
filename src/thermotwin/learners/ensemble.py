"""The converter paper's learners by name: their published settings, their search ranges, and their ensemble."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError, require
from thermotwin.core.progress import Progress, silent
from thermotwin.learners.forest import Forest
from thermotwin.learners.random_features import ACTIVATIONS, RandomNetwork, fit_random_network
from thermotwin.learners.search import Fold, Samples, forward_folds, search
from thermotwin.learners.stacking import Member, Stack

if TYPE_CHECKING:
    from optuna import Trial

MEMBERS = ("elm", "rvfl", "forest")  # of the ensemble
LEARNERS = ("paper", "ensemble", *MEMBERS, *(f"elm-{activation}" for activation in ACTIVATIONS), "lstm")

# Section 4.2 of the paper: the ranges that it searched, and what it found.
NODES, PENALTY, DEPTH, TREES = (50, 500), (1e-2, 1e2), (5, 30), (50, 500)
PUBLISHED: dict[str, dict[str, Any]] = {
    "elm": {"nodes": 158, "activation": "sine"},
    "rvfl": {"nodes": 103, "activation": "hardlim", "penalty": 2.53},
    "forest": {"trees": 466, "depth": 8},
}
PUBLISHED_STACKING_PENALTY = 0.4

MOST_LAGS, MOST_TRIALS = 100, 10_000


@dataclass(frozen=True)
class Narx:
    """Which of the converter paper's learners to train on lagged readings.

    `learner` is one of `LEARNERS`. "ensemble" stacks an ELM, an RVFL and a forest, and "paper" is that ensemble at its
    published settings, with no search. `trials` is the length of each learner's search (the paper's was 200); with 0,
    the published settings are used.
    """

    learner: str = "ensemble"
    lags: int = 10
    trials: int = 30

    def __post_init__(self) -> None:
        if self.learner not in LEARNERS:
            raise InputError(f"There is no learner {self.learner!r}. Choose from: default, {', '.join(LEARNERS)}.")
        for name, value, least, most in (("lags", self.lags, 1, MOST_LAGS), ("trials", self.trials, 0, MOST_TRIALS)):
            if not (isinstance(value, int) and least <= value <= most):
                raise InputError(f"Cannot use {value!r} {name}. Give a whole number from {least} to {most}.")

    @property
    def stacking_penalty(self) -> float | None:
        """None: search for it."""
        return PUBLISHED_STACKING_PENALTY if self.learner == "paper" else None

    def train(self, training: Samples, validation: Samples, seed: int = 0, progress: Progress = silent) -> Stack:
        """Features are `lags` moments, oldest first, of any number of channels; they and the targets span about 0 to 1.

        The validation rows weigh the ensemble's members, or stop the LSTM's training.
        """
        outputs = training.targets.shape[1]
        if self.learner == "lstm":
            lstm = require("thermotwin.learners.deep.lstm", "deep")
            return Stack.of(lstm.fit_lstm(training, validation, self.lags, seed, progress), outputs)
        names = MEMBERS if self.learner in ("paper", "ensemble") else (self.learner,)
        trials = 0 if self.learner == "paper" else self.trials
        members = tuple(_member(name, training, trials, seed, progress) for name in names)
        stack = Stack(members, np.ones((outputs, len(members))))
        return stack.reweighted(*validation, self.stacking_penalty) if len(members) > 1 else stack


def _member(name: str, training: Samples, trials: int, seed: int, progress: Progress) -> Member:
    kind, _, activation = name.partition("-")
    settings: dict[str, Any] = PUBLISHED[kind] | ({"activation": activation} if activation else {})
    if kind == "forest":
        if trials:
            settings = _search_forest(forward_folds(training), trials, seed, progress)
        return _grow(training, seed=seed, progress=progress, **settings)
    if trials:
        activations = (activation,) if activation else ACTIVATIONS
        settings = _search_network(kind, activations, settings, forward_folds(training), trials, seed, progress)
    return _network(kind, training, seed, **settings)


def _network(kind: str, samples: Samples, seed: int, **settings: Any) -> RandomNetwork:
    return fit_random_network(*samples, linked=kind == "rvfl", seed=seed, **settings)


def _search_network(
    kind: str,
    activations: tuple[str, ...],
    first: dict[str, Any],
    folds: list[Fold],
    trials: int,
    seed: int,
    progress: Progress,
) -> dict[str, Any]:
    def suggest(trial: "Trial") -> None:
        progress(f"searching for the {kind.upper()}", trial.number / trials)
        trial.suggest_int("nodes", *NODES)
        trial.suggest_categorical("activation", activations)
        if kind == "rvfl":
            trial.suggest_float("penalty", *PENALTY, log=True)

    def error(**settings: Any) -> float:
        misses = [_network(kind, past, seed, **settings).predict(held.features) - held.targets for past, held in folds]
        return float(np.mean(np.concatenate(misses) ** 2))

    return search(suggest, error, first, trials, seed)


def _grow(samples: Samples, trees: int, depth: int, seed: int, progress: Progress = silent) -> Forest:
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(max_depth=depth, max_features="sqrt", random_state=seed % 2**32, warm_start=True)
    targets = samples.targets[:, 0] if samples.targets.shape[1] == 1 else samples.targets
    for grown in range(0, trees, TREES[0]):
        progress("growing the forest", grown / trees)
        forest.set_params(n_estimators=min(grown + TREES[0], trees), n_jobs=-1).fit(samples.features, targets)
    return Forest.from_sklearn(forest)


def _search_forest(folds: list[Fold], trials: int, seed: int, progress: Progress) -> dict[str, Any]:
    """Every forest in the ranges is a part of the largest, so that one is grown once a fold, and no trial grows any."""
    errors = np.zeros((DEPTH[1] + 1, TREES[1]))
    for number, (past, held) in enumerate(folds):
        progress("searching for the forest", number / len(folds))
        largest = _grow(past, TREES[1], DEPTH[1], seed)
        for depth in range(DEPTH[0], DEPTH[1] + 1):
            errors[depth] += _errors_by_size(largest, depth, held)

    def suggest(trial: "Trial") -> None:
        trial.suggest_int("trees", *TREES)
        trial.suggest_int("depth", *DEPTH)

    return search(suggest, lambda trees, depth: errors[depth, trees - 1], PUBLISHED["forest"], trials, seed)


def _errors_by_size(forest: Forest, depth: int, held: Samples) -> Floats:
    """The squared error of the forest's first tree, first two trees and so on, each pruned to this depth."""
    trees = forest.trees[0]
    roots = (forest.first[:, None] + np.arange(trees)).ravel()
    depths = np.repeat(np.minimum(forest.depth, depth), trees)
    apart = replace(forest, first=roots, trees=np.ones_like(roots), depth=depths).predict(held.features)
    means = np.cumsum(apart.reshape(*held.targets.shape, trees), axis=-1) * trees / np.arange(1, trees + 1)
    return np.sum((means - held.targets[..., None]) ** 2, axis=(0, 1))
