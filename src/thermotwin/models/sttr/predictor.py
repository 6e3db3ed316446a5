"""A trained STTr, which runs without torch."""

from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect
from thermotwin.core.names import listed
from thermotwin.core.rows import Rows
from thermotwin.learners.network import Network
from thermotwin.learners.preparation import Encoder
from thermotwin.models.forecast.window import Recent, Window
from thermotwin.models.sttr.recipe import Settings


@dataclass(frozen=True, eq=False)
class Framing:
    """How windows of features become a network's inputs, and its outputs become degrees."""

    window: Window
    ahead: int  # steps that are forecast
    encoder: Encoder  # its first features are the forecast temperatures
    typical_c: Floats  # each temperature's RMS change over those steps, the unit in which a network predicts

    def __post_init__(self) -> None:
        expect(self.typical_c, self.typical_c.size)

    @property
    def sensors(self) -> int:
        return len(self.typical_c)

    @property
    def leads(self) -> Floats:
        return self.window.step_s * np.arange(1.0, self.ahead + 1)

    def shortened(self, steps: int) -> "Framing":
        return replace(self, window=replace(self.window, steps=steps))

    def inputs(self, features: Floats) -> Floats:
        """The features, and how each temperature got to its last value, which min-max scaling leaves too faint."""
        features = features[:, -self.window.steps :]
        own = features[..., : self.sensors]
        courses = (own - own[:, -1:]) * self.encoder.span[: self.sensors] / self.typical_c
        return np.concatenate([features, courses], axis=2)

    def targets(self, changes_c: Floats) -> Floats:
        return (changes_c / self.typical_c).reshape(len(changes_c), -1)

    def changes_c(self, outputs: Floats) -> Floats:
        return outputs.reshape(len(outputs), self.ahead, self.sensors) * self.typical_c


@dataclass(frozen=True)
class Ranked:
    """One line of the ranking of channels."""

    channel: str
    importance: float  # its share of the forest's impurity reduction
    kept: bool
    reason: str


@dataclass(frozen=True)
class Trial:
    settings: Settings
    validation_mse: float  # over all leads, in units of each temperature's typical change


@dataclass(frozen=True, eq=False)
class SttrPredictor:
    """Forecasts each temperature's change, as a weighted sum of one or two networks (the paper's Eq. 2)."""

    framing: Framing
    networks: tuple[Network, ...]
    weights: tuple[float, ...]
    channels: int  # of a row
    ranking: tuple[Ranked, ...] = ()
    trials: tuple[Trial, ...] = ()  # of the grid search, the chosen one first

    def __post_init__(self) -> None:
        framing, source = self.framing, self.framing.encoder.source
        expect(source, None, below=self.channels)
        shapes = (framing.window.steps, len(source) + framing.sensors), (framing.ahead * framing.sensors,)
        if [(network.input_shape, network.output_shape) for network in self.networks] != [shapes] * len(self.weights):
            raise ValueError("the networks do not fit their features")

    @property
    def leads(self) -> Floats:
        return self.framing.leads

    @property
    def remarks(self) -> list[str]:
        """What selection, fusion and the search chose."""
        kept = [f"{line.channel} {line.importance:.0%}" for line in self.ranking if line.kept]
        said = [f"The forecaster reads, by importance: {listed(kept)}."] if kept else []
        if len(self.weights) == 2:
            said.append("It weighs its state-space branch {:.0%} and its temporal branch {:.0%}.".format(*self.weights))
        if len(self.trials) > 1:
            said.append(f"Of {len(self.trials)} settings, this validated best: {self.trials[0].settings}.")
        return said

    def start(self) -> Recent:
        return self.framing.window.start()

    def advance(self, state: Recent, rows: Rows, origins: Ints) -> Floats:
        return self.framing.window.advance(state, rows, origins).reshape(-1, self.framing.window.steps * self.channels)

    def predict(self, features: Floats) -> Floats:
        encoder, sensors = self.framing.encoder, slice(self.framing.sensors)
        encoded = encoder.encode(features.reshape(-1, self.framing.window.steps, self.channels))
        last_c = encoded[:, -1:, sensors] * encoder.span[sensors] + encoder.low[sensors]
        return last_c + self.changes_c(encoded)

    def changes_c(self, encoded: Floats) -> Floats:
        """From windows of encoded features: samples × leads × temperatures."""
        inputs = self.framing.inputs(encoded)
        outputs = [network.predict(inputs) for network in self.networks]
        return self.framing.changes_c(np.tensordot(self.weights, outputs, axes=1))
