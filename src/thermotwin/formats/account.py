"""The account of everything in a table that does not become a reading."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.cells import Cells
from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision
from thermotwin.core.names import listed
from thermotwin.formats.layout import cell_kind
from thermotwin.formats.table import SPARE, Table, filled

MOST_UNTIMED = 0.05  # share of the rows; beyond it, and beyond a footer's worth, the time column is misunderstood
FOOTER_ROWS = 50
_TEXTS = {
    "notes": "lines of notes or repeated headers, passed over: {}",
    "events": "rows that note an event between two samples and hold no reading, left out: {}",
    "untimed": "rows with numbers but no time, left out: {}; the first is {}",
    "long": "rows with more cells than the table, read without those: {}; the first is {}",
}


@dataclass
class Account:
    table: Table
    times: list[str]
    readings: dict[str, Cells]
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    sentinels: Counter[str] = field(default_factory=Counter)

    def kept(self, frame: pl.DataFrame, time: Floats) -> Bools:
        """Which of the next block's rows are readings."""
        lines = self.table.first_line + self.counts["lines"] + np.arange(len(frame))
        untimed = np.isnan(time)
        if untimed.any():
            self._untimed(frame.filter(untimed), lines[untimed])
        kept = ~untimed
        kept[~untimed] = ~self._events(frame.filter(kept) if untimed.any() else frame, time[kept])
        if SPARE in frame.columns and frame[SPARE].count():
            long = kept & (frame[SPARE].str.strip_chars() != "").fill_null(False).to_numpy()
            self._note("long", frame.filter(long), lines[long])
        self.counts.update(lines=len(frame), read=int(kept.sum()))
        return kept

    def check(self, finished: bool) -> None:
        if self.counts["untimed"] > max(FOOTER_ROWS, MOST_UNTIMED * self.counts["read"], 0 if finished else 100_000):
            first = self.examples["untimed"]
            raise InputError(f"many rows have no time in {listed(self.times)}: {first}. Check --time and --date-order.")
        if finished and not self.counts["read"]:
            raise InputError(f"no row has a time in {listed(self.times)}. Check --time and --date-order.")

    def _untimed(self, frame: pl.DataFrame, lines: np.ndarray) -> None:
        numbers = [replace(plan, unread=Counter()).numbers(frame[name]) for name, plan in self.readings.items()]
        lost = ~np.isnan(numbers).all(axis=0) & ~self._headers(frame, lines)
        self._note("untimed", frame.filter(lost), lines[lost])
        self.counts["notes"] += int((filled(frame) & ~lost).sum())

    def _headers(self, frame: pl.DataFrame, lines: np.ndarray) -> Bools:
        """Which rows repeat the header. Below one that differs, readings would fall under the wrong names."""
        heading = self.table.heading
        place = self.table.sample.columns.index(self.times[0]) if self.times else len(heading)
        if not any(heading[place : place + 1]):
            return np.zeros(len(frame), bool)
        found = (frame.to_series(place).cast(pl.String).str.strip_chars(" \ufeff") == heading[place]).fill_null(False)
        known = [list(filter(None, row)) for row in self.table.above]
        for row, line in zip(frame.filter(found).head(1000).rows(), lines[found.to_numpy()], strict=False):
            names = list(filter(None, (str(cell or "").strip(" \ufeff") for cell in row)))
            if names not in known and len(names) > 1 and all(cell_kind(name) == "w" for name in names):
                raise InputError(f"its columns change on line {line}, to {listed(names)}. Split the file there.")
        return found.to_numpy()

    def _events(self, frame: pl.DataFrame, time: Floats) -> Bools:
        """Rows that a logger adds between its samples to note an event. They are not missing readings."""
        sample = self.table.sample
        first = sample.columns[: sample.columns.index(self.times[0])] if self.times else []  # such as the row number
        usual = [name for name in self.readings if sample[name].count() > len(sample) / 2 and name not in first]
        rare = [name for name in sample.columns if sample[name].count() < len(sample) / 4]
        if not usual or not rare or len(frame) < 3 or not all(frame[name].null_count() for name in usual):
            return np.zeros(len(frame), bool)
        steps = np.diff(time)
        usual_step = np.median(steps)
        odd = np.abs(steps - usual_step) > 0.25 * abs(usual_step)
        between = np.append(odd, False) | np.append(False, odd)
        events = between & ~filled(frame, usual) & filled(frame, rare)
        self.counts["events"] += int(events.sum())
        return events

    def _note(self, what: str, rows: pl.DataFrame, lines: np.ndarray) -> None:
        if len(rows):
            self.counts[what] += len(rows)
            shown = ", ".join(str(cell) for cell in rows.row(0) if cell is not None)
            self.examples.setdefault(what, f"line {lines[0]}, {shown[:60]!r}")

    def decisions(self) -> list[Decision]:
        found = [
            Decision("rows", text.format(f"{self.counts[what]:,}", self.examples.get(what)), "", what in self.examples)
            for what, text in _TEXTS.items()
            if self.counts[what]
        ]
        if counted := [f"{name} ({count:,})" for name, count in self.sentinels.items() if count]:
            found.append(Decision("no reading", f"sentinels in {listed(counted)}", "--missing, --keep-sentinels"))
        unread = sum((plan.unread for plan in self.readings.values()), Counter[str]())
        if said := [f"{word[:30]!r} ({count:,})" for word, count in unread.most_common()]:
            found.append(Decision("no reading", f"words among the numbers: {listed(said, 6)}"))
        if numeric := [word for word in unread if word.lstrip("+-(<>")[:1].isdigit() and "#" not in word]:
            text = f"cells such as {numeric[0][:30]!r} are not plain numbers, and were taken as no reading"
            found.append(Decision("numbers", text, "--decimal", doubtful=True))
        return found
