"""The inverter paper's robustness tests: how M1 to M5 forecast when their features are disturbed.

The forecast temperatures themselves are left alone, since a monitor validates them before it forecasts.
"""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats, Ints
from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent
from thermotwin.evaluation.study import Errors, seeds_from, stage
from thermotwin.models.sttr.dataset import Dataset
from thermotwin.models.sttr.learning import preprocess, train
from thermotwin.models.sttr.recipe import BRANCHES, Sttr

NOISE = 0.2  # the paper's σ, as a share of a feature's training range
DRIFT = 0.2  # of that range by the end of the test part; the paper gives no size
SHARES = (0.25, 0.5, 0.75, 1.0)
CLEAN, NOISY, MASKED, REPLACED = "clean", "noise and drift", "masked", "replaced with noise"


@dataclass(frozen=True)
class Case:
    disturbance: str
    share: float  # of the channels
    networks: dict[str, Errors]


@dataclass(frozen=True, eq=False)
class Robustness:
    data: Dataset
    seeds: list[int]
    cases: list[Case]  # the clean one first

    def to_dict(self) -> dict[str, Any]:
        return {"lead_s": self.data.framing.leads[-1], "seeds": self.seeds, "cases": list(map(asdict, self.cases))}


def disturb(
    data: Dataset,
    recipe: Sttr,
    *,
    seeds: int = 3,
    seed: int = 0,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> Robustness:
    """Train on clean data, then give every network the same disturbed copies of the test part."""
    if recipe.select == "none":  # every channel is kept, but the tests need them ranked
        recipe = replace(recipe, select="gmrf", keep=len(data.roles.channels))
    if len(data.framing.encoder.source) == data.framing.sensors or not recipe.keep:
        raise InputError("There is no channel to disturb besides the forecast temperatures. Name or keep some inputs.")
    runs: dict[tuple[str, float], dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    for count, each in enumerate(seeds_from(seed, seeds)):
        show = stage(progress, f"Seed {each}", count / seeds)
        chosen = preprocess(data, recipe, seed=each, progress=show, executor=executor)
        trained = train(chosen, recipe, BRANCHES, seed=each, progress=show)
        for disturbance, share, features in disturbed(chosen, np.random.default_rng(each)):
            for variant, predictor in trained.items():
                runs[disturbance, share][variant.upper()].append(predictor.changes_c(features))
    cases = [
        Case(*case, {name: Errors.of(data.test, changes) for name, changes in networks.items()})
        for case, networks in runs.items()
    ]
    return Robustness(data, list(seeds_from(seed, seeds)), cases)


def disturbed(data: Dataset, random: np.random.Generator) -> Iterator[tuple[str, float, Floats]]:
    """Each disturbance, the share of the ranked channels that it touches, and the test features under it."""
    features, encoder = data.test.features, data.framing.encoder
    names = [line.channel for line in data.ranking if line.kept and line.channel not in data.roles.temperatures]
    ranked = np.array([data.roles.channels.index(name) for name in names], dtype=np.int64)

    def with_first(channels: Ints, share: float, values: Floats) -> Floats:
        return np.where(np.isin(encoder.source, channels[: int(np.ceil(share * len(channels)))]), values, features)

    yield CLEAN, 0.0, features
    drift = np.linspace(0, DRIFT, len(features))[:, None, None] * random.choice([-1, 1], features.shape[2])
    noisy = features + drift + random.normal(0, NOISE, features.shape)
    yield NOISY, 0.5, with_first(random.permutation(ranked), 0.5, noisy)
    # A masked channel reads its training mean, which is what the forecaster puts in for one that is missing.
    for disturbance, values in ((MASKED, encoder.usual), (REPLACED, random.uniform(size=features.shape))):
        for share in SHARES:
            yield disturbance, share, with_first(ranked, share, values)
