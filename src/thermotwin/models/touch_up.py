"""Small boosted trees that correct a dead sensor's stand-in for what no linear model can follow, such as a thermostat.

They are used only while their sensor is broken, so a healthy machine never pays for them.
"""

from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Bools, Floats, expect
from thermotwin.core.progress import Progress
from thermotwin.learners.forest import Forest
from thermotwin.models.virtual_sensors import VirtualSensors

MOST_ROWS = 4000
CHANNELS, TREES = 10, 24
LEAST_ROWS = 300
SETTINGS = {"num_leaves": 8, "learning_rate": 0.25, "extra_trees": True, "max_bin": 31, "num_threads": 1, "verbose": -1}
# Cross-validation would undervalue them: a fan that switches once a day cannot be learnt without that hour.
SHRINKAGE = 0.75


@dataclass(frozen=True, eq=False)
class TouchUp:
    forest: Forest  # on the bank's features and then the linear estimate
    uses: Bools  # for each channel

    def __post_init__(self) -> None:
        expect(self.uses, None)
        expect(self.forest.first, 1)

    def __call__(self, features: Floats, estimates: Floats) -> Floats:
        return estimates + self.forest.predict(np.column_stack([features, estimates]))[:, 0]


def fit_touch_ups(
    sensors: VirtualSensors, features: Floats, readings: Floats, trust: float, seed: int, progress: Progress
) -> tuple[TouchUp | None, ...]:
    """One for each column of `readings`, or None where there is too little to learn from. `trust` scales them all."""
    touch_ups = []
    for sensor, reading in enumerate(readings.T):
        progress("Refining the stand-ins", sensor / readings.shape[1])
        known = np.isfinite(reading)
        touch_ups.append(_fit(sensors, sensor, features[known], reading[known], trust, seed))
    return tuple(touch_ups)


def _fit(
    sensors: VirtualSensors, sensor: int, features: Floats, reading: Floats, trust: float, seed: int
) -> TouchUp | None:
    shares = sensors.reliance[sensor]
    uses = (shares > 0) & (shares >= np.sort(shares)[-CHANNELS:][0])
    if not uses.any() or len(reading) < LEAST_ROWS:
        return None
    import lightgbm

    weights = sensors.weights[sensor, 0]
    table = np.column_stack([features, features @ weights[:-1] + weights[-1]])
    columns = np.append(np.flatnonzero(sensors.signals.features_of(uses)), features.shape[1])
    rows = lightgbm.Dataset(table[:, columns], reading - table[:, -1])
    forest = Forest.from_lightgbm(lightgbm.train(SETTINGS | {"seed": seed % 2**31}, rows, TREES))
    return TouchUp(forest.reading(columns, table.shape[1]).scaled(trust * SHRINKAGE), uses)
