"""The inverter paper's two ablations: of the networks M1 to M5, and of the preprocessing before M5."""

from collections import defaultdict
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.progress import Progress, silent
from thermotwin.evaluation.study import LAST_VALUE, Errors, seeds_from, stage
from thermotwin.models.sttr.augmentation import augment
from thermotwin.models.sttr.dataset import Dataset
from thermotwin.models.sttr.learning import train
from thermotwin.models.sttr.recipe import BRANCHES, Augmenter, Selector, Sttr, Variant
from thermotwin.models.sttr.selection import select

Arm = tuple[Augmenter | None, Selector]

PAPER_ARMS: tuple[Arm, ...] = ((None, "gmrf"), ("gan", "rf"), ("dcgan", "rf"), ("rtdg", "rf"), ("rtdg", "gmrf"))
SELECTION_ARMS: tuple[Arm, ...] = ((None, "none"), (None, "rf"), (None, "gmrf"))  # when there is nothing to generate
PAPER_GAINS = {"M5 against M1": 0.0493, "M5 with RTDG against M5 without": 0.0973}  # shares of the MSE


@dataclass(frozen=True)
class Claim:
    """By what share one arm's MSE lies below another's."""

    comparison: str
    paper: float
    measured: float  # from the means over seeds
    by_seed: list[float]

    @property
    def verdict(self) -> str:
        if not self.measured > 0:
            return "does not hold"
        if min(self.by_seed) <= 0:
            return "not on every seed"
        return "holds" if self.measured >= self.paper else "holds, by less"


@dataclass(frozen=True, eq=False)
class Ablation:
    data: Dataset
    seeds: list[int]
    networks: dict[str, Errors]  # each after the recipe's own preprocessing
    preprocessing: dict[str, Errors]  # each before M5
    claims: list[Claim]
    changes_c: dict[str, Floats]  # each network's forecasts of the test part, under the first seed

    def to_dict(self) -> dict[str, Any]:
        return {
            "lead_s": self.data.framing.leads[-1],
            "seeds": self.seeds,
            "networks": {name: asdict(errors) for name, errors in self.networks.items()},
            "preprocessing": {name: asdict(errors) for name, errors in self.preprocessing.items()},
            "claims": [asdict(claim) | {"verdict": claim.verdict} for claim in self.claims],
        }


def ablate(
    data: Dataset,
    recipe: Sttr,
    *,
    seeds: int = 3,
    seed: int = 0,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> Ablation:
    """Train every arm under each seed, and score it on the test part, which is never filtered or generated."""
    own: Arm = (recipe.augmenter, recipe.select)
    arms = list(dict.fromkeys([*(PAPER_ARMS if recipe.rare else SELECTION_ARMS), own]))
    runs: dict[tuple[Arm, Variant], list[Floats]] = defaultdict(list)
    for count, each in enumerate(seeds_from(seed, seeds)):
        augmented: dict[Augmenter | None, Dataset] = {}
        for place, arm in enumerate(arms):
            show = stage(progress, f"Seed {each}, {arm_name(arm)}", (count + place / len(arms)) / seeds)
            if arm[0] not in augmented:
                augmented[arm[0]] = augment(data, arm[0], seed=each, progress=show)
            chosen = select(augmented[arm[0]], arm[1], recipe.keep, seed=each, executor=executor)
            trained = train(chosen, recipe, BRANCHES if arm == own else ["m5"], seed=each, progress=show)
            for variant, predictor in trained.items():
                runs[arm, variant].append(predictor.changes_c(chosen.test.features))

    networks = {variant.upper(): runs[own, variant] for variant in BRANCHES}
    pairs = [(runs[own, "m5"], runs[own, "m1"])]
    if recipe.rare:
        pairs.append((runs[("rtdg", "gmrf"), "m5"], runs[(None, "gmrf"), "m5"]))
    return Ablation(
        data,
        list(seeds_from(seed, seeds)),
        {LAST_VALUE: Errors.of_last_value(data.test)}
        | {name: Errors.of(data.test, each) for name, each in networks.items()},
        {arm_name(arm): Errors.of(data.test, runs[arm, "m5"]) for arm in arms},
        [_claim(data, comparison, *pair) for comparison, pair in zip(PAPER_GAINS, pairs, strict=False)],
        {name: changes[0] for name, changes in networks.items()},
    )


def arm_name(arm: Arm) -> str:
    augmenter, selector = arm
    windows = augmenter.upper() if augmenter else "no augmentation"
    return f"{windows} + {'all channels' if selector == 'none' else selector.upper()}"


def _claim(data: Dataset, comparison: str, better: list[Floats], baseline: list[Floats]) -> Claim:
    new, old = (np.array([Errors.of(data.test, [run]).mse.mean for run in runs]) for runs in (better, baseline))
    with np.errstate(invalid="ignore", divide="ignore"):  # a temperature that never moves has no error to lower
        return Claim(comparison, PAPER_GAINS[comparison], float(1 - new.mean() / old.mean()), (1 - new / old).tolist())
