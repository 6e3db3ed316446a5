"""The converter paper's first level: each temperature from the lagged readings of every other channel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats, expect
from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.ensemble import Narx
from thermotwin.learners.preparation import Encoder
from thermotwin.learners.search import Samples
from thermotwin.learners.stacking import Stack
from thermotwin.models.forecast.predictor import spread_origins
from thermotwin.models.forecast.window import Recent, Window
from thermotwin.models.timescale import usual_period_s

# The paper's split: the learners train on the first 70%, the next 15% weighs them, and the rest shows their error.
TRAINED, VALIDATED = 0.7, 0.85
LEAST_ROWS = 100
MOST_ROWS = 30_000  # spread over a longer history; the paper had this many
MOST_CELLS = 20_000_000  # of windows in memory at once


@dataclass(frozen=True, eq=False)
class NarxSensors:
    """Virtual sensors that can stand in for the default ones. A sensor's own past is never among its features."""

    settings: Narx
    period_s: float  # between lags, whatever the rate of the rows
    channels: int
    scaling: Encoder
    stacks: tuple[Stack, ...]  # one for each temperature

    def __post_init__(self) -> None:
        expect(self.scaling.source, None, below=self.channels)
        if not 0 < self.period_s < np.inf:
            raise ValueError(f"lags cannot be {self.period_s} s apart")
        for stack in self.stacks:
            stack.expect(self.settings.lags * (len(self.scaling.source) - 1), 1)

    def start(self) -> Recent:
        return self._window.start()

    def advance(self, state: Recent, rows: Rows) -> Floats:
        """Estimates in °C, finite on every row: rows × temperatures."""
        estimates = np.empty((len(rows.time), len(self.stacks)))
        size = MOST_CELLS // (self._window.steps * self.channels) + 1
        for start in range(0, len(estimates), size):
            block = Rows(*(column[start : start + size] for column in rows))
            windows = self.scaling.encode(self._window.advance(state, block, np.arange(len(block.time))))
            for sensor, stack in enumerate(self.stacks):
                estimates[start : start + size, sensor] = stack.predict(_features(windows, sensor))[:, 0]
        return estimates * self.scaling.span[: len(self.stacks)] + self.scaling.low[: len(self.stacks)]

    @property
    def _window(self) -> Window:
        return Window(self.settings.lags + 1, self.period_s)


class Learnt(NamedTuple):
    sensors: NarxSensors
    residuals: list[Floats]  # for each temperature: readings less estimates, on healthy rows that no learner trained on


def fit_narx(
    logs: Sequence[Rows], roles: Roles, settings: Narx, *, seed: int = 0, progress: Progress = silent
) -> Learnt:
    period_s = usual_period_s(logs)
    windows, readings = _sampled(logs, roles, Window(settings.lags + 1, period_s))
    scaling = Encoder.fit(readings[: int(VALIDATED * len(readings))], np.zeros(len(roles.channels), bool))
    if unread := [name for number, name in enumerate(roles.temperatures) if number not in scaling.source]:
        raise InputError(f"{unread[0]} has readings only at the end of the healthy logs. Give logs that hold more.")
    if len(scaling.source) < 2:
        raise InputError(
            f"The {settings.learner} learner estimates a sensor from the other channels, and there are none. "
            "Name an input or a second temperature, or use the default learner."
        )
    stacks, residuals = [], []
    for sensor, samples in enumerate(_samples(windows, readings, scaling, len(roles.temperatures))):
        trained, validated = (int(share * len(samples.targets)) for share in (TRAINED, VALIDATED))
        training, validation = samples.rows(slice(trained)), samples.rows(slice(trained, validated))
        stacks.append(settings.train(training, validation, seed, for_sensor(progress, roles, sensor)))
        residuals.append(_misses(stacks[-1], samples.rows(slice(validated, None))) * scaling.span[sensor])
    return Learnt(NarxSensors(settings, period_s, len(roles.channels), scaling, tuple(stacks)), residuals)


def reweight(sensors: NarxSensors, logs: Sequence[Rows], roles: Roles) -> Learnt:
    """Move to another unit as the paper does: the learners stay as they are, and are weighed again on its logs."""
    windows, readings = _sampled(logs, roles, sensors._window)
    stacks, residuals = [], []
    for sensor, samples in enumerate(_samples(windows, readings, sensors.scaling, len(sensors.stacks))):
        stacks.append(sensors.stacks[sensor].reweighted(*samples, sensors.settings.stacking_penalty))
        residuals.append(_misses(stacks[-1], samples) * sensors.scaling.span[sensor])
    return Learnt(replace(sensors, stacks=tuple(stacks)), residuals)


def for_sensor(progress: Progress, roles: Roles, sensor: int) -> Progress:
    count = len(roles.temperatures)
    return lambda task, done: progress(f"{roles.temperatures[sensor]} ({sensor + 1} of {count}): {task}", done)


def _sampled(logs: Sequence[Rows], roles: Roles, window: Window) -> tuple[Floats, Floats]:
    """The windows, and the readings, of rows spread over the history."""
    most = min(MOST_ROWS, MOST_CELLS // (window.steps * len(roles.channels)))
    picks = list(zip(logs, spread_origins([len(rows.time) for rows in logs], most), strict=True))
    readings = np.concatenate([rows.values[origins] for rows, origins in picks])
    for name, column in zip(roles.temperatures, readings.T, strict=False):
        if (count := np.isfinite(column).sum()) < LEAST_ROWS:
            raise InputError(
                f"{name} has {count} readings, and the converter paper's learners need {LEAST_ROWS}. Give a longer log."
            )
    return np.concatenate([window.advance(window.start(), rows, origins) for rows, origins in picks]), readings


def _samples(windows: Floats, readings: Floats, scaling: Encoder, temperatures: int) -> Iterator[Samples]:
    windows, scaled = scaling.encode(windows), scaling.encode(readings)
    for sensor in range(temperatures):
        yield Samples(_features(windows, sensor), scaled[:, sensor, None]).rows(np.isfinite(readings[:, sensor]))


def _features(windows: Floats, sensor: int) -> Floats:
    """Lags n to 1 of the other channels. The present row is left out: the paper predicts one step ahead."""
    return np.delete(windows[:, :-1], sensor, axis=2).reshape(len(windows), -1)


def _misses(stack: Stack, samples: Samples) -> Floats:
    return (samples.targets - stack.predict(samples.features))[:, 0]
