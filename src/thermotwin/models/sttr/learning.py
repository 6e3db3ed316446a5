"""Training STTr and its variants M1 to M5."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import require
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.network import Network
from thermotwin.learners.preparation import SPLIT
from thermotwin.models.forecast.predictor import Trained, backtested
from thermotwin.models.sttr.augmentation import augment
from thermotwin.models.sttr.dataset import Dataset, prepare
from thermotwin.models.sttr.predictor import SttrPredictor, Trial
from thermotwin.models.sttr.recipe import BRANCHES, Settings, Sttr, Variant
from thermotwin.models.sttr.selection import select


def fit(
    logs: Sequence[Rows],
    roles: Roles,
    horizon_s: float,
    *,
    recipe: Sttr,
    seed: int = 0,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> Trained:
    """The paper's pipeline. Intervals come from the validation and test parts, from which no weight is learnt."""
    data = preprocess(prepare(logs, roles, horizon_s, recipe), recipe, seed=seed, progress=progress, executor=executor)
    predictors = train(data, recipe, [recipe.variant], seed=seed, progress=progress)
    return backtested(predictors[recipe.variant], logs, SPLIT[0])


def preprocess(
    data: Dataset, recipe: Sttr, *, seed: int = 0, progress: Progress = silent, executor: Executor | None = None
) -> Dataset:
    """Augment, then select."""
    data = augment(data, recipe.augmenter, seed=seed, progress=progress)
    progress("Ranking the channels", 0)
    return select(data, recipe.select, recipe.keep, seed=seed, executor=executor)


def train(
    data: Dataset, recipe: Sttr, variants: Iterable[Variant], *, seed: int = 0, progress: Progress = silent
) -> dict[Variant, SttrPredictor]:
    """Each variant at the point of the grid where it validates best. Variants share the branches that they can."""
    tried: dict[Variant, list[SttrPredictor]] = {variant: [] for variant in variants}
    branches = sorted({branch for variant in tried for branch in BRANCHES[variant]})
    for number, settings in enumerate(recipe.grid, start=1):
        trial = f" (trial {number} of {len(recipe.grid)})" * (len(recipe.grid) > 1)
        networks = {
            branch: _train_branch(data, branch, settings, recipe.epochs, seed, progress, trial) for branch in branches
        }
        for variant, predictors in tried.items():
            predictors.append(_fused(data, settings, [networks[branch] for branch in BRANCHES[variant]], variant))
    return {variant: _best(predictors) for variant, predictors in tried.items()}


def fusion_weight(first: Floats, second: Floats, truth: Floats) -> float:
    """The α in 0..1 for which α × first + (1 − α) × second has the least squared error."""
    apart = first - second
    return float(np.clip(np.sum(apart * (truth - second)) / np.sum(apart**2), 0, 1)) if apart.any() else 0.5


def _train_branch(
    data: Dataset, branch: str, settings: Settings, epochs: int, seed: int, progress: Progress, trial: str
) -> Network:
    training = require("thermotwin.learners.deep.training", "deep")
    architecture = require("thermotwin.learners.deep.transformers", "deep").ARCHITECTURES[branch]
    framing = data.framing.shortened(settings.window)
    (inputs, targets), validation = (
        (framing.inputs(part.features), framing.targets(part.changes_c)) for part in (data.training, data.validation)
    )
    build = partial(architecture, *inputs.shape[1:], targets.shape[1], settings.hidden, settings.dropout)
    schedule = training.Schedule("adagrad", "mse", settings.learning_rate, settings.batch_size, epochs)
    task = f"Training the {branch} network{trial}"
    return training.train(
        build, (inputs, targets), validation, schedule, seed=seed, progress=progress, task=task
    ).network


def _fused(data: Dataset, settings: Settings, networks: list[Network], variant: Variant) -> SttrPredictor:
    framing = data.framing.shortened(settings.window)
    inputs, truth = framing.inputs(data.validation.features), framing.targets(data.validation.changes_c)
    outputs = [network.predict(inputs) for network in networks]
    weights = (1 / len(networks),) * len(networks)
    if variant == "m5":
        weights = (spatial := fusion_weight(outputs[0], outputs[1], truth), 1 - spatial)
    trial = Trial(settings, float(np.mean((np.tensordot(weights, outputs, axes=1) - truth) ** 2)))
    return SttrPredictor(framing, tuple(networks), weights, len(data.roles.channels), data.ranking, (trial,))


def _best(predictors: list[SttrPredictor]) -> SttrPredictor:
    ordered = sorted(predictors, key=lambda predictor: predictor.trials[0].validation_mse)
    return replace(ordered[0], trials=tuple(predictor.trials[0] for predictor in ordered))
