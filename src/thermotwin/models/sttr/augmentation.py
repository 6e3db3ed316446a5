"""Adding generated windows of a rare condition to the training part."""

from dataclasses import replace

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError, require
from thermotwin.core.progress import Progress, silent
from thermotwin.models.sttr.dataset import Dataset, Windows
from thermotwin.models.sttr.predictor import Framing
from thermotwin.models.sttr.recipe import Augmenter

FEWEST_RARE = 16  # half a batch of the GAN


def augment(data: Dataset, method: Augmenter | None, *, seed: int = 0, progress: Progress = silent) -> Dataset:
    """Double the rare windows of the training part. Validation and test stay real."""
    if method is None:
        return data
    added = generated(data, method, seed=seed, progress=progress)
    return replace(data, training=Windows.joined([data.training, added]))


def generated(data: Dataset, method: Augmenter, *, seed: int = 0, progress: Progress = silent) -> Windows:
    """As many new windows, each with its outcome, as the training part has rare ones."""
    real = data.training.where(data.training.rare)
    if len(real.rare) < FEWEST_RARE:
        raise InputError(
            f"The rare condition holds in {len(real.rare)} of {len(data.training.rare):,} training windows, and a "
            f"generator needs {FEWEST_RARE}. Widen the condition, or give logs with more of it in their first 80%."
        )
    gan = require("thermotwin.learners.deep.gan", "deep")
    made = gan.generate(_packed(real, data.framing), len(real.rare), method, seed=seed, progress=progress)
    return _unpacked(made, data.framing)


def _packed(windows: Windows, framing: Framing) -> Floats:
    """Past and future as one table: each temperature's rise in each step, its level now, and the other features.

    A generator's error is a share of each channel's range. On the temperatures themselves it would drown the changes
    that are to be forecast.
    """
    own, others = np.split(windows.features, [framing.sensors], axis=2)
    past_c = (own - own[:, -1:]) * framing.encoder.span[: framing.sensors]
    rises_c = np.diff(np.concatenate([past_c, windows.changes_c], axis=1), axis=1, prepend=past_c[:, :1])
    others = np.pad(others, ((0, 0), (0, framing.ahead), (0, 0)), mode="edge")
    return np.concatenate([rises_c, np.broadcast_to(own[:, -1:], rises_c.shape), others], axis=2)


def _unpacked(table: Floats, framing: Framing) -> Windows:
    steps, sensors, encoder = framing.window.steps, framing.sensors, framing.encoder
    rises_c, levels, others = np.split(table, [sensors, 2 * sensors], axis=2)
    courses_c = rises_c.cumsum(axis=1)
    courses_c, levels = courses_c - courses_c[:, steps - 1 : steps], levels.mean(axis=1)
    features = np.concatenate([levels[:, None] + courses_c / encoder.span[:sensors], others], axis=2)[:, :steps]
    for status in np.unique(encoder.source[np.isfinite(encoder.state)]):  # it is in one state at a time
        states = encoder.source == status
        features[..., states] = np.eye(states.sum())[features[..., states].argmax(axis=2)]
    last_c = levels * encoder.span[:sensors] + encoder.low[:sensors]
    return Windows(features, courses_c[:, steps:], last_c, np.ones(len(table), dtype=bool))
