"""A table's blocks of cells as chunks of a log."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from thermotwin.core.cells import number_in
from thermotwin.core.errors import InputError
from thermotwin.core.frames import resolve_units
from thermotwin.core.log import Decision, Log
from thermotwin.core.names import listed
from thermotwin.core.sentinels import without_sentinels
from thermotwin.core.timeline import time_kind
from thermotwin.formats.account import Account
from thermotwin.formats.align import align, regular
from thermotwin.formats.columns import keep_channels, plan_columns
from thermotwin.formats.history import joined
from thermotwin.formats.long import Long
from thermotwin.formats.options import MOST_VALUES, Options
from thermotwin.formats.order import in_order
from thermotwin.formats.table import Table
from thermotwin.formats.times import find_times, from_columns

SPARSE = 0.8  # a column with readings on fewer rows than this may report at its own pace


class Conversion:
    """One pass over one table. `decisions` is complete once `chunks` has ended."""

    def __init__(self, table: Table, source: str, options: Options) -> None:
        self.table, self.source, self.options = table, source, options
        self.decisions = table.decisions
        self.cells = plan_columns(table, options)
        self.times = find_times(table, self.cells, options)
        self.decisions += self.times.decisions
        self.own_times = {name: from_columns(table, [name], options) for name in self._further_times()}
        for name in (*self.times.columns, *self.own_times):
            self.cells.pop(name, None)
        self.long = Long.suspect(table, self.cells, self.times.columns, options)
        keep_channels(table, self.cells, self.long.tags if self.long else [])
        self.readings = {name: plan for name, plan in self.cells.items() if plan.kind != "status"}
        if not self.readings:
            raise InputError("it has no column of numbers beside the time. Check --separator and --header-row.")
        self.account = Account(table, self.times.columns, self.readings)

    def chunks(self) -> Iterator[Log]:
        chunks = self._rows()
        if self.long:
            log = whole(chunks)
            wide = self.long.widened(log, self.decisions)
            chunks = iter([wide]) if wide else in_order([log], self.options.row_order, self.decisions)
        elif (slow := self._slow_channels()) or self.own_times:
            chunks = iter([self._aligned(whole(chunks), slow)])
        else:
            chunks = in_order(chunks, self.options.row_order, self.decisions)
        yield from map(self._finished, chunks)
        self.decisions += self.account.decisions()
        for name, plan in self.cells.items():
            if not self.long and sum(bool(number_in(word)) for word in plan.states) > len(plan.states) / 2 > 5:
                text = f"{name!r} begins with words and was read as a status, but holds numbers further down"
                self.decisions.append(Decision("columns", text, "--unit", doubtful=True))

    def _rows(self) -> Iterator[Log]:
        for frame in self.table.blocks(self._plain()):
            self.options.progress(f"Reading {self.source}", min(self.account.counts["lines"] / self.table.rows, 0.99))
            time = self.times.seconds(frame)
            own = {name: times.seconds(frame) for name, times in self.own_times.items()}
            if own:
                own[self.times.columns[0]] = time
                time = np.fmin.reduce(list(own.values()))
            kept = self.account.kept(frame, time)
            self.account.check(finished=False)
            if not kept.all():
                frame, time, own = frame.filter(kept), time[kept], {name: its[kept] for name, its in own.items()}
            if len(time):
                columns = {name: plan.numbers(frame[name]) for name, plan in self.cells.items()}
                units = {name: plan.unit for name, plan in self.cells.items() if plan.unit}
                states = {name: tuple(plan.states) for name, plan in self.cells.items() if plan.kind == "status"}
                yield Log(time, columns | own, units, self.times.clock, self.source, states)
        self.account.check(finished=True)

    def _plain(self) -> list[str]:
        """The columns that are worth trying as bare numbers, which is the fast way."""
        plans = dict(self.readings)
        if (line := self.times.timeline) and not line.kind:
            plans[line.column] = line.cells
        return [
            name
            for name, plan in plans.items()
            if plan.kind == "number"
            and plan.decimal in (None, self.table.decimal)
            and not self.table.sample[name].cast(pl.String).str.contains(r"[^\dEe.,+-]").any()
        ]

    def _further_times(self) -> list[str]:
        """Where every channel has a time column before it, as some SCADA trends are exported."""
        stamped = [
            name for name, plan in self.cells.items() if plan.kind == "text" and time_kind(self.table.sample[name])
        ]
        paired = stamped == list(self.cells)[::2] and len(self.cells) % 2 == 0
        return stamped[1:] if paired and stamped[:1] == self.times.columns else []

    def _slow_channels(self) -> list[str]:
        """Those that are blank between their own reports. Blanks at random are a sensor's dropouts, and stay."""
        sample = self.table.sample
        reports = {name: sample[name].is_not_null().arg_true().to_numpy().astype(float) for name in self.readings}
        sparse = [name for name, rows in reports.items() if 3 < len(rows) < SPARSE * (rows[-1] - rows[0])]
        if len(sparse) > 1 and max(map(len, reports.values())) < SPARSE * len(sample):
            taking_turns = len(np.unique(np.concatenate(list(reports.values())))) > 0.95 * len(sample)
            return sparse if taking_turns else []
        return [name for name in sparse if np.diff(reports[name]).min() > 1 and regular(reports[name])]

    def _aligned(self, log: Log, slow: list[str]) -> Log:
        if self.own_times:
            names = [name for name in self.table.sample.columns if name in log.columns]
            times = {name: log[before] for before, name in pairwise(names) if name in self.readings}
            text = "each channel has a time column of its own"
        else:
            times = {name: np.where(np.isnan(log[name]) & (name in slow), np.nan, log.time) for name in log.columns}
            text = f"blank between their own reports, and held: {listed(slow)}"
        time, columns = align({name: (t[~np.isnan(t)], log[name][~np.isnan(t)]) for name, t in times.items()})
        self.decisions.append(Decision("shape", f"{text}; {len(log):,} rows became {len(time):,}"))
        return replace(log, time=time, columns=columns, states={n: s for n, s in log.states.items() if n in columns})

    def _finished(self, log: Log) -> Log:
        units = {name: unit for name, unit in log.units.items() if name in log.columns}
        units |= resolve_units(self.options.units, log.channels)
        columns = {}
        for name, values in log.columns.items():
            if self.options.keep_sentinels:
                kept = np.where(np.isinf(values), np.nan, values)
            else:
                kept = without_sentinels(values, name, units.get(name, ""))
            if self.options.missing and name not in log.states:
                kept = np.where(np.isin(kept, self.options.missing), np.nan, kept)
            if kept is not values:
                self.account.sentinels[name] += int(np.isnan(kept).sum() - np.isnan(values).sum())
            columns[name] = kept
        return replace(log, columns=columns, units=units, decisions=tuple(self.decisions))


def whole(chunks: Iterator[Log], held: int = 0) -> Log:
    """`held` is how many values are in memory already."""
    gathered = []
    for chunk in chunks:
        gathered.append(chunk)
        held += len(chunk) * (1 + len(chunk.columns))
        if held > MOST_VALUES:
            raise InputError(f"it goes beyond the limit of {MOST_VALUES:,} values in memory. Give less at a time.")
    return joined(gathered)
