"""Ranking the channels by what they tell of the coming change of temperature, and keeping the best."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from thermotwin.learners.gmrf import PARTITIONS, importance
from thermotwin.models.sttr.dataset import Dataset
from thermotwin.models.sttr.predictor import Ranked
from thermotwin.models.sttr.recipe import Selector


def select(data: Dataset, method: Selector, keep: int, *, seed: int = 0, executor: Executor | None = None) -> Dataset:
    """Keep the forecast temperatures, the rare condition's channel and the `keep` best of the others."""
    if method == "none":
        return data
    ranking = _rank(data, PARTITIONS if method == "gmrf" else 1, keep, seed, executor)
    encoder = data.framing.encoder
    kept = np.isin(encoder.source, [data.roles.channels.index(line.channel) for line in ranking if line.kept])
    training, validation, test = (
        part._replace(features=part.features[..., kept]) for part in (data.training, data.validation, data.test)
    )
    framing = replace(data.framing, encoder=encoder.only(kept))
    return replace(data, framing=framing, training=training, validation=validation, test=test, ranking=ranking)


def _rank(data: Dataset, partitions: int, keep: int, seed: int, executor: Executor | None) -> tuple[Ranked, ...]:
    """A forest sees each feature's last value, and how far that lies from its mean over the window."""
    features, names = data.training.features, data.roles.channels
    summary = np.hstack([features[:, -1], features[:, -1] - features.mean(axis=1)])
    changes = data.training.changes_c[:, -1] / data.framing.typical_c
    shares = importance(summary, changes, partitions=partitions, seed=seed, executor=executor)
    by_channel = np.bincount(np.tile(data.framing.encoder.source, 2), shares, minlength=len(names))

    ranking, others = [], 0
    for index in np.argsort(-by_channel, kind="stable"):
        name = names[index]
        if name in data.roles.temperatures:
            kept, reason = True, "it is forecast"
        elif name in data.unusable:
            kept, reason = False, data.unusable[name]
        elif name == data.rare_channel:  # importance is an average, which overlooks what matters rarely
            kept, reason = True, "the rare condition tests it"
        else:
            others += 1
            kept, reason = others <= keep, f"{'among' if others <= keep else 'outside'} the best {keep}"
        ranking.append(Ranked(name, float(by_channel[index]), kept, reason))
    return tuple(ranking)
