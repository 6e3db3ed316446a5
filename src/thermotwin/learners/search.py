"""Bayesian search for a learner's settings, scored on folds that respect time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats

if TYPE_CHECKING:
    from optuna import Trial

FOLDS = 5
SEARCH_ROWS = 3000  # spread over the training rows; neighbouring rows of a thermal log add little


class Samples(NamedTuple):
    """In order of time."""

    features: Floats
    targets: Floats  # rows × outputs

    def rows(self, which: Any) -> "Samples":
        return Samples(self.features[which], self.targets[which])


Fold = tuple[Samples, Samples]


def forward_folds(samples: Samples) -> list[Fold]:
    """Each tenth of the second half is predicted from all that came before it, and never from what came after."""
    samples = samples.rows(slice(None, None, -(-len(samples.targets) // SEARCH_ROWS)))
    edges = np.linspace(0.5, 1, FOLDS + 1) * len(samples.targets)
    return [
        (samples.rows(slice(int(start))), samples.rows(slice(int(start), int(end)))) for start, end in pairwise(edges)
    ]


def search(
    suggest: "Callable[[Trial], object]",
    error: Callable[..., float],
    first: Mapping[str, Any],
    trials: int,
    seed: int,
) -> dict[str, Any]:
    """The settings with the least `error(**settings)`, of those that `suggest` asks Optuna for. `first` is tried first.

    Optuna's tree-structured Parzen estimator chooses each trial from the errors of those before it.
    """
    with _quiet_optuna() as optuna:
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed % 2**32))
        study.enqueue_trial(dict(first))
        for _ in range(trials):
            suggest(trial := study.ask())
            study.tell(trial, error(**trial.params))
    return study.best_params


@contextmanager
def _quiet_optuna() -> Iterator[Any]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield optuna
    finally:
        optuna.logging.set_verbosity(verbosity)
