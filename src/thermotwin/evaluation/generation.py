"""How like the real windows of a rare condition each generator's are."""

from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent
from thermotwin.models.sttr.augmentation import generated
from thermotwin.models.sttr.dataset import Dataset, Windows
from thermotwin.models.sttr.recipe import Augmenter

MOST_COMPARED = 1000  # windows; distances between all pairs are taken


@dataclass(frozen=True)
class Likeness:
    distance: float  # energy distance to the real windows, over their mean distance apart: 0 is alike
    variety: float  # mean distance apart, over that of the real windows: near 0 is a collapse to one window
    change_c: float  # RMS change of the temperatures at the longest lead


@dataclass(frozen=True, eq=False)
class Generation:
    data: Dataset
    windows: dict[str, Windows]  # "real" first, then each generator's
    likeness: dict[str, Likeness]

    def to_dict(self) -> dict[str, Any]:
        sources = {name: asdict(likeness) for name, likeness in self.likeness.items()}
        return {"windows": len(self.windows["real"].rare), "sources": sources}


def compare_generators(data: Dataset, *, seed: int = 0, progress: Progress = silent) -> Generation:
    if not data.rare_channel:
        raise InputError("Name the rare condition to generate, such as --rare 'line_v < 1200'.")
    windows = {"real": data.training.where(data.training.rare)}
    windows |= {method.upper(): generated(data, method, seed=seed, progress=progress) for method in get_args(Augmenter)}
    return Generation(data, windows, {name: likeness(made, windows["real"]) for name, made in windows.items()})


def likeness(made: Windows, real: Windows) -> Likeness:
    from scipy.spatial.distance import cdist

    def flat(windows: Windows) -> Floats:
        few = windows.where(slice(None, None, 1 + len(windows.rare) // MOST_COMPARED))
        parts = ((few.features, real.features), (few.changes_c, real.changes_c))
        scaled = [part / np.maximum(like.std(axis=(0, 1)), 1e-6) for part, like in parts]
        return np.hstack([part.reshape(len(part), -1) for part in scaled])

    ours, theirs = flat(made), flat(real)
    across, within, apart = cdist(ours, theirs).mean(), cdist(ours, ours).mean(), cdist(theirs, theirs).mean() or 1
    change_c = np.sqrt(np.mean(made.changes_c[:, -1] ** 2))
    return Likeness(float((2 * across - within) / apart - 1), float(within / apart), float(change_c))
