"""The heater paper's detectors as they are stored and run: one verdict for each minute's mean readings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints, expect
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.forest import Forest
from thermotwin.learners.network import Network
from thermotwin.models.heaters.ticks import Ticker

MINUTE_S, LONGEST_STEP_S = 60.0, 300.0
CUTOFF = 0.25  # the paper's, on a probability


class Minutes(NamedTuple):
    row: Ints  # that completed each
    means: Floats  # minutes × columns
    changes: Floats  # since the minute before; NaN after a gap


class Averager:
    """One-minute means of each heater's sensor."""

    def __init__(self, roles: Roles) -> None:
        self.columns = [roles.channels.index(sensor) for sensor in roles.heaters.values()]
        self.ticker = Ticker(MINUTE_S, np.zeros(len(self.columns), bool), LONGEST_STEP_S)
        self.last = np.full((1, len(self.columns)), np.nan)

    def advance(self, rows: Rows) -> Minutes:
        row, means, spacing = self.ticker.advance(rows.step_s, rows.values[:, self.columns])
        history = np.concatenate([self.last, means])
        self.last = history[-1:]
        return Minutes(row, means, np.where(np.isinf(spacing)[:, None], np.nan, np.diff(history, axis=0)))


def mostly(step_s: Floats, states: Bools) -> Bools:
    """Minutes × columns: which states held for at least half of each minute."""
    ticker = Ticker(MINUTE_S, np.ones(states.shape[1], bool), LONGEST_STEP_S)
    return ticker.advance(step_s, states.astype(float)).values > 0.5 - 1e-9


def by_output(states: Bools, output_of: Ints) -> Bools:
    """From a column for each heater to one for each output: whether any of its heaters is in that state."""
    return states @ (output_of[:, None] == np.arange(output_of.max() + 1))


@dataclass(frozen=True, eq=False)
class Classifier:
    learner: Network | Forest
    centre: Floats
    scale: Floats
    logits: bool  # what the learner gives; else probabilities
    changes: bool  # what it takes; else means

    def probabilities(self, minutes: Minutes) -> Floats:
        """Minutes × outputs; NaN where a reading is missing."""
        features = ((minutes.changes if self.changes else minutes.means) - self.centre) / self.scale
        scores = self.learner.predict(np.nan_to_num(features).astype(np.float32).astype(np.float64))
        scores = (1 + np.tanh(scores / 2)) / 2 if self.logits else scores
        return np.where(np.isnan(features).any(axis=1, keepdims=True), np.nan, scores)


@dataclass(frozen=True, eq=False)
class MinuteDetector:
    name: str
    output_of: Ints  # for each heater
    threshold_c: float
    classifier: Classifier | None = None  # with none, it is the rule

    def __post_init__(self) -> None:
        heaters = len(self.output_of)
        expect(self.output_of, heaters, below=heaters)
        if self.classifier:
            expect(self.classifier.centre, heaters)
            expect(self.classifier.scale, heaters)
            expect(self.classifier.learner.predict(np.zeros((1, heaters))), 1, self.output_of.max() + 1)

    @property
    def cutoff(self) -> float:
        return CUTOFF if self.classifier else self.threshold_c

    def scores(self, minutes: Minutes) -> Floats:
        """Minutes × heaters: a probability, or for the rule the largest change among the output's sensors."""
        if self.classifier:
            return self.classifier.probabilities(minutes)[:, self.output_of]
        together = self.output_of[:, None] == self.output_of
        return (np.nan_to_num(np.abs(minutes.changes))[:, None, :] * together).max(axis=2)

    def verdicts(self, minutes: Minutes) -> Bools:
        """Minutes × heaters: which are called open."""
        return self.scores(minutes) > self.cutoff
