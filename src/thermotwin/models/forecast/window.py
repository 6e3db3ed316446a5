"""The recent past of every channel at even steps of time, whatever the rate of the rows."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from thermotwin.core.arrays import Floats, Ints
from thermotwin.core.rows import Rows


@dataclass
class Recent:
    """The rows that a window can still reach."""

    elapsed_s: Floats
    values: Floats | None = None


@dataclass(frozen=True)
class Window:
    """A missing reading is held from the one before, and the time before a log's first row repeats that row."""

    steps: int
    step_s: float

    def __post_init__(self) -> None:
        if not (self.steps > 0 and 0 < self.step_s < np.inf):
            raise ValueError(f"a window cannot have {self.steps} steps of {self.step_s} s")

    def start(self) -> Recent:
        return Recent(np.empty(0))

    def advance(self, state: Recent, rows: Rows, origins: Ints) -> Floats:
        """Take in the rows, and return origins × steps × channels, oldest step first."""
        windows = np.empty((len(origins), self.steps, rows.values.shape[1]))
        edges = np.unique([0, *np.flatnonzero(np.isinf(rows.step_s)), len(rows.time)])
        for first, end in pairwise(edges):
            elapsed_s, values = _extended(state, rows.step_s[first:end], rows.values[first:end])
            inside = (first <= origins) & (origins < end)
            windows[inside] = self._sample(elapsed_s, values, origins[inside] + len(values) - end)
            oldest = max(np.searchsorted(elapsed_s, elapsed_s[-1] - self.steps * self.step_s) - 1, 0)
            state.elapsed_s, state.values = elapsed_s[oldest:], values[oldest:]
        return windows

    def _sample(self, elapsed_s: Floats, values: Floats, origins: Ints) -> Floats:
        due_s = np.maximum(elapsed_s[origins, None] - self.step_s * np.arange(self.steps)[::-1], elapsed_s[0])
        after = np.searchsorted(elapsed_s, due_s)
        before = np.maximum(after - 1, 0)
        early = (elapsed_s[after] - due_s) / np.where(after > 0, elapsed_s[after] - elapsed_s[before], 1)
        return np.where(early[..., None] < 0.5, values[after], values[before])  # the nearest row keeps a state whole


def _extended(state: Recent, step_s: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The remembered rows, then new ones of the same log."""
    if state.values is None or np.isinf(step_s[0]):
        return np.cumsum([0.0, *step_s[1:]]), _held(values)
    elapsed_s = np.cumsum([state.elapsed_s[-1], *step_s])[1:]
    values = _held(np.vstack([state.values[-1:], values]))[1:]
    return np.concatenate([state.elapsed_s, elapsed_s]), np.vstack([state.values, values])


def _held(values: Floats) -> Floats:
    latest = np.maximum.accumulate(np.where(np.isfinite(values), np.arange(len(values))[:, None], 0), axis=0)
    return np.take_along_axis(values, latest, axis=0)
