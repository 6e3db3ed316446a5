"""Which learner makes the best virtual sensor on this machine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress, silent
from thermotwin.core.units import scale_of
from thermotwin.diagnosis.intake import rows_of
from thermotwin.diagnosis.learning import fit
from thermotwin.diagnosis.monitor import Monitor
from thermotwin.evaluation.metrics import Scores, score
from thermotwin.learners.ensemble import MEMBERS, Narx
from thermotwin.learners.stacking import Stack
from thermotwin.models.narx import NarxSensors

USUAL = ("default", "ensemble", *MEMBERS)


@dataclass(frozen=True, eq=False)
class LearnerComparison:
    """Everything is keyed by sensor, and then by learner, and is in the unit of the healthy logs."""

    readings: Log  # the test logs' temperatures, one after another
    estimates: dict[str, dict[str, Floats]]
    settings: dict[str, dict[str, str]]  # what each search chose

    @property
    def scores(self) -> dict[str, dict[str, Scores]]:
        return {
            sensor: {learner: score(self.readings[sensor], values) for learner, values in estimates.items()}
            for sensor, estimates in self.estimates.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "scores": [
                {"sensor": sensor, "learner": learner, "unit": self.readings.units[sensor], **asdict(scores)}
                | {"settings": self.settings[sensor].get(learner)}
                for sensor, by_learner in self.scores.items()
                for learner, scores in by_learner.items()
            ]
        }


def compare_learners(
    healthy: Sequence[Log],
    later: Sequence[Log],
    learners: Sequence[str] = USUAL,
    *,
    lags: int = Narx.lags,
    trials: int = Narx.trials,
    seed: int = 0,
    progress: Progress = silent,
    **roles: Any,
) -> LearnerComparison:
    """Learn from `healthy` as `fit` does, and estimate each sensor of `later` as if it were dead throughout."""
    wanted = [Narx(name, lags, trials) for name in dict.fromkeys(learners) if name != "default"]
    learn = partial(fit, healthy, seed=seed, progress=progress, **roles)
    monitor = learn()
    names, tests = monitor.roles.temperatures, [rows_of(log, monitor.roles) for log in later]
    scales = [scale_of(monitor.roles.units.get(name) or "°C") for name in names]

    def in_units(celsius: Sequence[Floats]) -> dict[str, Floats]:
        columns = zip(names, scales, np.concatenate(celsius).T, strict=False)
        return {name: scale.from_celsius(column) for name, scale, column in columns}

    estimates, settings = {}, {}
    if "default" in learners:
        estimates["default"] = in_units([_when_dead(monitor, log) for log in later])
    for learner, sensors in _trained(wanted, learn):
        estimates[learner] = in_units([sensors.advance(sensors.start(), rows) for rows in tests])
        settings[learner] = dict(zip(names, (stack.description for stack in sensors.stacks), strict=True))
    units = {name: scale.symbol for name, scale in zip(names, scales, strict=True)}
    time, clock = np.concatenate([rows.time for rows in tests]), later[0].clock
    if (np.diff(time) < 0).any():  # such as logs that each count from 0
        time, clock = np.arange(len(time)) * monitor.period_s, Clock()
    return LearnerComparison(
        Log(time, in_units([rows.values for rows in tests]), units, clock),
        {name: {learner: estimates[learner][name] for learner in learners} for name in names},
        {name: {learner: chosen[name] for learner, chosen in settings.items()} for name in names},
    )


def _when_dead(monitor: Monitor, log: Log) -> Floats:
    """rows × temperatures, in °C"""
    log, columns = monitor.diagnose(log).log, []
    for name in monitor.roles.temperatures:
        dead = replace(log, columns={**log.columns, name: np.full(len(log), np.nan)})
        columns.append(scale_of(log.units.get(name, "")).to_celsius(monitor.diagnose(dead).estimates[name]))
    return np.column_stack(columns)


def _trained(wanted: Sequence[Narx], learn: Callable[..., Monitor]) -> Iterator[tuple[str, NarxSensors]]:
    """The ensemble's members are what each would be alone, so they are not trained twice."""
    ensemble = None
    for settings in sorted(wanted, key=lambda each: each.learner != "ensemble"):
        if ensemble and settings.learner in MEMBERS:
            place = MEMBERS.index(settings.learner)
            sensors = replace(ensemble, stacks=tuple(Stack.of(stack.members[place], 1) for stack in ensemble.stacks))
        else:
            sensors = cast(NarxSensors, learn(learner=settings).twin.narx)
        ensemble = sensors if settings.learner == "ensemble" else ensemble
        yield settings.learner, sensors
