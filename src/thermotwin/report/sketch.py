"""A diagnosis's series, thinned for plots a chunk at a time in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.diagnosis.results import Diagnosis
from thermotwin.report.thinning import thin

MOST_BUCKETS = 16_000  # more than a plot shows, so that a close-up has detail too
KEPT_VALUES = 8_000_000  # shared by all channels
GAP_STEPS = 30  # a pause of this many usual steps breaks the lines


@dataclass
class Trace:
    """One channel's thinned rows. Its series are time and reading and, for a temperature, estimate and band."""

    parts: list[Floats] = field(default_factory=list)

    def add(self, series: Sequence[Floats], buckets: int) -> None:
        rows = thin(*series[1:3], buckets=max(1, buckets))
        self.parts.append(np.array([values[rows] for values in series]))

    def coarsen(self, buckets: int) -> None:
        series, self.parts = self.series(), []
        self.add([*series], buckets)

    def series(self, start: float = -np.inf, end: float = np.inf) -> Floats:
        whole = np.hstack(self.parts)
        return whole[:, (whole[0] >= start) & (whole[0] <= end)]


@dataclass
class Sketch:
    """Every channel's trace, and the stretches of unfamiliar conditions."""

    traces: dict[str, Trace] = field(default_factory=dict)
    unfamiliar: Trace = field(default_factory=Trace)
    rows: int = 0
    width: int = 1  # rows a bucket. It doubles as the log grows.
    last_time: float = np.nan

    def add(self, chunk: Diagnosis) -> None:
        log = chunk.log
        self._widen(len(log), len(log.columns))
        steps = np.diff(log.time, prepend=self.last_time)
        usual = np.median(steps[steps > 0]) if (steps > 0).any() else np.inf
        breaks = np.flatnonzero((steps < 0) | (steps > GAP_STEPS * usual))

        time = np.insert(log.time, breaks, log.time[breaks])

        def add_to(trace: Trace, *values: Floats) -> None:
            broken = (np.insert(each, breaks, np.nan) if breaks.size else each for each in values)
            trace.add([time, *broken], -(-len(log) // self.width))

        for name, readings in log.columns.items():
            expected = (chunk.estimates[name], chunk.bands[name]) if name in chunk.estimates else ()
            add_to(self.traces.setdefault(name, Trace()), readings, *expected)
        add_to(self.unfamiliar, chunk.unfamiliar.astype(float))
        self.rows += len(log)
        self.last_time = log.time[-1]

    def unfamiliar_stretches(self) -> list[tuple[float, float]]:
        time, flags = self.unfamiliar.series()
        edges = np.flatnonzero(np.diff(flags == 1, prepend=False, append=False)).reshape(-1, 2)
        return [(time[first], time[last - 1]) for first, last in edges]

    def _widen(self, more_rows: int, channels: int) -> None:
        most = min(MOST_BUCKETS, KEPT_VALUES // (16 * channels))  # a bucket keeps about four rows of four series
        before = self.width
        while (self.rows + more_rows) / self.width > most:
            self.width *= 2
        if self.rows and self.width > before:
            for trace in (*self.traces.values(), self.unfamiliar):
                trace.coarsen(self.rows // self.width)
