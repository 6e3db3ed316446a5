"""The healthy logs as the virtual sensors learn from them: one run of rows, without glitches, cut into folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints
from thermotwin.core.errors import InputError
from thermotwin.core.names import listed
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.ridge import gram
from thermotwin.models.recall import Recall
from thermotwin.models.signals import DEPTH, Signals
from thermotwin.models.timescale import Timescale

FOLDS = 10
LEAST_ROWS = 60
BLOCK_ROWS = 4096
HELD_TICKS = 3  # a missing reading is held for this long before its rows stop counting
STILL_RISING = 0.4  # of a log's mean rate, over its last third
LEAST_HOLES = 5  # with this many, missing readings are the logger's habit and not a fault


@dataclass(frozen=True)
class Healthy:
    rows: Rows
    roles: Roles
    timescale: Timescale

    @classmethod
    def join(cls, logs: Sequence[Rows], columns: Ints, roles: Roles, timescale: Timescale) -> "Healthy":
        time, step_s, values = (np.concatenate(part) for part in zip(*logs, strict=True))
        return cls(Rows(time, step_s, np.ascontiguousarray(values[:, columns])), roles, timescale)

    @cached_property
    def _rows_since_reading(self) -> Ints:
        number = np.arange(len(self.rows.time))[:, None]
        return number - np.maximum.accumulate(np.where(np.isnan(self.rows.values), -len(number), number))

    @cached_property
    def usual_silence_s(self) -> Floats:
        """For each channel, how long it may go without a reading: a slower channel in a shared table, say."""
        since = self._rows_since_reading
        holes = [column[:-1][(column[:-1] > 0) & (column[1:] == 0)] for column in since.T]
        rows = [2 * np.quantile(lengths, 0.9) + 0.5 if len(lengths) >= LEAST_HOLES else 0 for lengths in holes]
        return np.minimum(rows, len(since) / 20) * self.timescale.period_s

    @cached_property
    def usable(self) -> Bools:
        """Rows on which every channel has a recent reading."""
        held_s = np.maximum(self.usual_silence_s, HELD_TICKS * self.timescale.tick_s)
        fresh = self._rows_since_reading * self.timescale.period_s <= held_s
        usable = np.asarray(fresh.all(axis=1))
        if usable.sum() < LEAST_ROWS:
            worst = [self.roles.channels[n] for n in np.argsort(fresh.mean(axis=0))[:3] if not fresh[:, n].all()]
            raise InputError(
                f"Only {usable.sum()} healthy rows have a reading of every channel, and learning needs {LEAST_ROWS}. "
                f"Most are missing from {listed(worst)}: leave that out, or give logs in which it works."
            )
        return usable

    @cached_property
    def fold(self) -> Ints:
        """Each row's fold: its log when there are four or more of like size, and else a tenth of the time."""
        log = np.cumsum(np.isinf(self.rows.step_s)) - 1
        sizes = np.bincount(log, self.usable)
        if 4 <= len(sizes) <= FOLDS and sizes.min() > sizes.max() / 5:
            return log
        return np.maximum(np.cumsum(self.usable) - 1, 0) * FOLDS // self.usable.sum()

    @cached_property
    def climb(self) -> Floats:
        """°C/s at which each temperature was still rising as every log ended; 0 for one that was seen to settle."""
        rates, usual = [], np.nanmedian(self.rows.values, axis=0)
        for log in np.split(self.rows.values, np.flatnonzero(np.isinf(self.rows.step_s))[1:]):
            if len(log) >= LEAST_ROWS:
                parts = np.array_split(np.where(np.isnan(log), usual, log), 6)
                rises = np.diff([part.mean(axis=0) for part in parts], axis=0)
                last = rises[-2:].mean(axis=0)
                steady = (rises > 0).all(axis=0) & (last > STILL_RISING * rises.mean(axis=0))
                rates.append(steady * last / (len(parts[0]) * self.timescale.period_s))
        climb = np.min(rates, axis=0) if rates else np.zeros(len(self.roles.channels))
        return climb * np.isin(self.roles.channels, self.roles.temperatures)

    def features(self, signals: Signals) -> Iterator[tuple[int, slice, Floats]]:
        """The lag bank's features a block at a time, with each block's fold and rows."""
        glitches, recall = signals.start(), Recall.start(signals, self.roles, self.timescale)
        count = len(self.fold)
        starts = np.flatnonzero(np.isinf(self.rows.step_s) | (np.diff(self.fold, prepend=0) > 0))
        edges = np.unique([*range(0, count, BLOCK_ROWS), *starts, count])
        for block in map(slice, edges, edges[1:]):
            scaled = signals.advance(glitches, self.rows.values[block])
            yield self.fold[block.start], block, recall.advance(scaled, self.rows.step_s[block])

    def grams(self, signals: Signals) -> Floats:
        width = len(signals) * DEPTH + 1
        grams = np.zeros((self.fold[-1] + 1, width, width))
        for fold, block, features in self.features(signals):
            grams[fold] += gram(features[self.usable[block]])
        return grams
