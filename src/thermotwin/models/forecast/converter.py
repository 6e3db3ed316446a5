"""The converter paper's second level: its ensemble on a temperature's own ten lags, up to five steps ahead.

A step is a fifth of the horizon, and at least a row. So a horizon of 1 s on a 5 Hz log is the paper's predictor, and
a longer one is the same predictor on a slower clock.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.ensemble import Narx
from thermotwin.learners.preparation import Encoder
from thermotwin.learners.search import Samples
from thermotwin.learners.stacking import Stack
from thermotwin.models.forecast.predictor import (
    Trained,
    backtested,
    first_part,
    outcomes,
    spread_origins,
    usable_origins,
)
from thermotwin.models.forecast.window import Recent, Window
from thermotwin.models.narx import MOST_ROWS, TRAINED, VALIDATED, for_sensor
from thermotwin.models.timescale import usual_period_s

STEPS = 5
PAPER = Narx("paper")


@dataclass(frozen=True, eq=False)
class OwnLagPredictor:
    window: Window
    scaling: Encoder  # of the temperatures
    stacks: tuple[Stack, ...]  # one for each temperature, with an output for each step

    def __post_init__(self) -> None:
        expect(self.scaling.source, len(self.stacks), below=len(self.stacks))
        for stack in self.stacks:
            stack.expect(self.window.steps, STEPS)

    @property
    def leads(self) -> Floats:
        return _leads(self.window)

    def start(self) -> Recent:
        return self.window.start()

    def advance(self, state: Recent, rows: Rows, origins: Ints) -> Floats:
        windows = self.window.advance(state, rows._replace(values=rows.values[:, : len(self.stacks)]), origins)
        return windows.reshape(len(origins), self.window.steps * len(self.stacks))

    def predict(self, features: Floats) -> Floats:
        windows = self.scaling.encode(features.reshape(len(features), self.window.steps, len(self.stacks)))
        scaled = np.stack([stack.predict(windows[..., sensor]) for sensor, stack in enumerate(self.stacks)], axis=-1)
        return scaled * self.scaling.span + self.scaling.low


def fit(
    logs: Sequence[Rows],
    roles: Roles,
    horizon_s: float,
    *,
    seed: int = 0,
    progress: Progress = silent,
    settings: Narx = PAPER,
) -> Trained:
    count = len(roles.temperatures)
    window = Window(settings.lags, max(horizon_s / STEPS, usual_period_s(logs)))
    seen = [rows._replace(values=rows.values[:, :count]) for rows in first_part(logs, VALIDATED)]
    picks = list(zip(seen, spread_origins([len(rows.time) for rows in seen], MOST_ROWS), strict=True))
    past = np.concatenate([window.advance(window.start(), rows, origins) for rows, origins in picks])
    future = np.concatenate([outcomes(rows, origins, _leads(window), count) for rows, origins in picks])
    usable = np.isfinite(past).all(axis=1) & np.isfinite(future).all(axis=1)
    origins = [usable_origins(mine, name, horizon_s) for name, mine in zip(roles.temperatures, usable.T, strict=True)]

    scaling = Encoder.fit(past[:, -1], np.zeros(count, bool))
    past, future, stacks = scaling.encode(past), scaling.encode(future), []
    for sensor in range(count):
        samples = Samples(past[..., sensor], future[..., sensor]).rows(origins[sensor])
        cut = int(len(samples.targets) * TRAINED / VALIDATED)
        training, validation = samples.rows(slice(cut)), samples.rows(slice(cut, None))
        stacks.append(settings.train(training, validation, seed, for_sensor(progress, roles, sensor)))
    return backtested(OwnLagPredictor(window, scaling, tuple(stacks)), logs, VALIDATED)


def _leads(window: Window) -> Floats:
    return window.step_s * np.arange(1, STEPS + 1, dtype=np.float64)
