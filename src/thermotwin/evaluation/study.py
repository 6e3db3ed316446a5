"""What the inverter paper's experiments share: a user's logs as a dataset, and scores on its test part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress
from thermotwin.diagnosis.intake import rows_of
from thermotwin.evaluation.metrics import score
from thermotwin.learners.preparation import MOST_STATES
from thermotwin.models.sttr.dataset import Dataset, Windows, prepare, with_rare_channel
from thermotwin.models.sttr.recipe import Sttr
from thermotwin.models.suggest import suggest_roles
from thermotwin.models.timescale import measure

MOST_SEEDS = 100
LAST_VALUE = "last value"


@dataclass(frozen=True)
class Spread:
    """Over seeds."""

    mean: float
    sd: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else np.nan)

    def __str__(self) -> str:
        if np.isnan(self.mean):
            return "none"
        if not self.sd > 1e-9 * abs(self.mean):
            return f"{self.mean:.4g}"
        decimals = max(1 - math.floor(math.log10(self.sd)), 0)
        return f"{self.mean:.{decimals}f} ± {self.sd:.{decimals}f}"


@dataclass(frozen=True)
class Errors:
    """In °C at the longest lead, over all forecast temperatures."""

    mse: Spread
    rmse: Spread
    mae: Spread
    r2: Spread
    rare_mse: Spread  # in the windows where the rare condition held

    @classmethod
    def of(cls, test: Windows, changes_c: Sequence[Floats]) -> "Errors":
        """From each seed's forecast changes."""
        truth = test.last_c + test.changes_c[:, -1]
        # R² must get no credit for telling one sensor from another.
        truth, last_c = truth - truth.mean(axis=0), test.last_c - truth.mean(axis=0)
        forecasts = [last_c + each[:, -1] for each in changes_c]
        scores = [score(truth, each) for each in forecasts]
        overall = {name: Spread.of([getattr(each, name) for each in scores]) for name in ("mse", "rmse", "mae", "r2")}
        rare_mse = Spread.of([score(truth[test.rare], each[test.rare]).mse for each in forecasts])
        return cls(**overall, rare_mse=rare_mse)

    @classmethod
    def of_last_value(cls, test: Windows) -> "Errors":
        return cls.of(test, [np.zeros_like(test.changes_c)])


def dataset(logs: Log | Sequence[Log], recipe: Sttr, *, horizon: float | None = None, **given: Any) -> Dataset:
    """`given` are the roles that `fit` takes. Unless some are named, every other channel is an input.

    The horizon is in seconds, and by default one thermal time constant.
    """
    logs = _with_numbered_states([logs] if isinstance(logs, Log) else list(logs))
    roles = suggest_roles(logs, **given)
    if not (given.get("inputs") or given.get("watched")):
        taken = {*roles.temperatures, *roles.heaters, roles.current, *(name for log in logs for name in log.states)}
        others = [name for name in roles.reasons if name not in taken]
        roles = suggest_roles(
            logs, temperatures=roles.temperatures, inputs=others, heaters=roles.heaters, current=roles.current
        )
    roles = with_rare_channel(roles, logs, recipe)
    rows = [rows_of(log, roles) for log in logs]
    if horizon is None:
        horizon = measure(rows, len(roles.temperatures)).time_constant_s
    return prepare(rows, roles, horizon, recipe)


def _with_numbered_states(logs: list[Log]) -> list[Log]:
    """Status columns of a few words become numbers that mean the same in every log, so that they can be inputs."""
    for name in {name for log in logs for name in log.states}:
        words = sorted({word for log in logs for word in log.states.get(name, ())})
        for index, log in enumerate(logs):
            if name in log.states and len(words) <= MOST_STATES:
                numbers = np.array([*map(words.index, log.states[name]), np.nan])
                column = numbers[np.nan_to_num(log[name], nan=-1).astype(int)]
                states = {other: its for other, its in log.states.items() if other != name}
                logs[index] = replace(log, columns={**log.columns, name: column}, states=states)
    return logs


def seeds_from(first: int, count: int) -> range:
    if not 1 <= count <= MOST_SEEDS:
        raise InputError(f"{count} seeds were asked for. Give 1 to {MOST_SEEDS}.")
    return range(first, first + count)


def stage(progress: Progress, name: str, done: float) -> Progress:
    """For one training among many: show how far the whole has come."""
    return lambda task, _: progress(f"{name}: {task[0].lower()}{task[1:]}", done)
