"""How a table's time column, or its date and time columns together, become seconds."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from thermotwin.core import stamps
from thermotwin.core.arrays import Floats
from thermotwin.core.cells import Cells
from thermotwin.core.clock import Clock, number_scale
from thermotwin.core.stamps import DAY_S

_SPREADSHEET_DAY_ZERO = r"^(?:1899-12-3[01]|190[04]-01-01|1970-01-01)[ T]"


def time_kind(sample: pl.Series) -> str:
    """'stamp', 'date' or 'span' (see `stamps.kind_of`), if most of the sample is; otherwise ''."""
    if sample.dtype.is_temporal():
        return "stamp" if sample.dtype == pl.Datetime else "date" if sample.dtype == pl.Date else "span"
    if sample.dtype != pl.String:
        return ""
    cells = [cell.strip() for cell in sample.drop_nulls().head(15) if cell.strip()]
    kinds = Counter(map(stamps.kind_of, cells))
    if 2 * kinds[""] >= len(cells) or (cells[0].isdigit() and not re.search("(?i)dat|time|stamp|zeit", sample.name)):
        return ""
    if kinds["stamp"] and all(re.match(r"1899-12-3[01] ", cell) for cell in cells[:2]):
        return "span"  # a spreadsheet's time of day
    return "stamp" if kinds["stamp"] else "date" if kinds["date"] > kinds["span"] else "span"


@dataclass
class Timeline:
    """Reads the blocks of one table in order: it counts the midnights that a clock with no date has passed."""

    column: str
    kind: str  # as `time_kind` gives it; '' for numbers
    clock: Clock = field(default_factory=Clock)
    form: str = ""  # in words, for `inspect`
    order: stamps.Order | None = None  # None where the dates cannot be mistaken
    dates: list[tuple[int, int, int]] = field(default_factory=list)  # what the order was decided from
    example: str = ""
    scale: tuple[float, float] = (1.0, 0.0)  # seconds = scale[0] × number + scale[1]
    cells: Cells = field(default_factory=Cells)
    shift_s: float = 0.0  # for an offset that the stamps themselves do not carry
    turn_s: float = DAY_S  # when a time with no date starts again from zero
    _last: tuple[float, float] | None = None  # the latest span as written, and what has been added to it

    @classmethod
    def like(cls, sample: pl.Series, unit: str = "", offset_s: float | None = None) -> "Timeline":
        """For a column that begins as `sample` does. `offset_s` is for stamps that name no offset of their own."""
        line = cls(sample.name, time_kind(sample))
        cells = sample.drop_nulls().head(200)
        if not line.kind:
            line.cells = Cells.like(cells, unit)
            line.form, dated, *scale = number_scale(line.cells.numbers(cells), sample.name, line.cells.unit or unit)
            line.scale = (scale[0], scale[1])
            own = 0.0 if dated and not scale[1] else None
        elif line.kind == "span":
            dated, own, line.form = False, None, "times with no date"
            if sample.dtype == pl.String and _minutes_first(cells):
                line.turn_s, line.form = 3600.0, "minutes and seconds"
        else:
            dated, line.form = True, "dates and times"
            own = _own_offset(cells)
        if dated and offset_s is None:
            offset_s = stamps.offset_in(sample.name)
        line.shift_s = (offset_s or 0.0) if dated and own is None else 0.0
        line.clock = Clock(dated, (offset_s if own is None or (not line.kind) else own) if dated else None)
        return line

    def settle_order(
        self,
        sample: pl.Series,
        blocks: Callable[[], Iterable[pl.Series]],
        given: str | None = None,
        timed: bool = False,
    ) -> None:
        """Decide which of a date's numbers is the day. `blocks` is read only as far as is needed to be sure.

        `timed` says that another column holds the time of day.
        """
        cells = sample.drop_nulls().head(15).to_list() if sample.dtype == pl.String else []
        example = next((cell.strip() for cell in cells if stamps.order_matters(cell)), None)
        if example is None or given:
            self.order = stamps.Order(given, True) if given else None
            return
        self.example = example + " 00:00" * (timed and self.kind == "date")
        for block in blocks():
            self.dates += stamps.dates_in(block)
            self.order = stamps.date_order(self.dates, self.example)
            if self.order.sure and len(set(self.dates)) > 3:
                break

    def seconds(self, cells: pl.Series) -> Floats:
        """NaN where a cell holds no time."""
        if self.kind == "span":
            return self._unwrapped(span_seconds(cells, self.turn_s != DAY_S))
        if cells.dtype.is_temporal():
            seconds = cells.dt.epoch("us").to_numpy() / 1e6
        elif self.kind:
            seconds = stamps.dated_seconds(cells, self.order.order if self.order else "dmy")
        else:
            with np.errstate(over="ignore"):
                seconds = self.cells.numbers(cells) * self.scale[0] + self.scale[1]
            if self.scale[1]:
                seconds = seconds.round(3)  # a spreadsheet's day number is no finer
        return self.clock.possible(seconds - self.shift_s)

    def _unwrapped(self, spans: Floats) -> Floats:
        known = np.flatnonzero(~np.isnan(spans))
        if not len(known):
            return spans
        last, added = self._last or (spans[known[0]], 0.0)
        written = np.concatenate([[last], spans[known]])
        steps = np.diff(written)
        within = np.maximum(written[1:], written[:-1]) <= self.turn_s
        turns = (steps < -self.turn_s / 2).astype(float) - (steps > self.turn_s * 0.9)  # the latter: newest first
        offsets = added + self.turn_s * np.cumsum(turns * within)
        self._last = (written[-1], offsets[-1])
        spans = spans.copy()
        spans[known] += offsets
        return self.clock.possible(spans)


def span_seconds(cells: pl.Series, minutes_first: bool = False) -> Floats:
    """Seconds in a column of times of day or durations, typed or as text."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds().to_numpy() / 1e6
    if cells.dtype == pl.Time:
        return cells.cast(pl.Int64).to_numpy() / 1e9
    text = cells.cast(pl.String)
    seconds = stamps.span_seconds(text.str.replace(_SPREADSHEET_DAY_ZERO, ""), minutes_first)
    if (later := text.str.starts_with("1900-").fill_null(False)).any():  # a spreadsheet's duration of over a day
        seconds = np.where(later, stamps.dated_seconds(text, "ymd") + 25568 * DAY_S, seconds)
    return seconds


def _minutes_first(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^\s*(?:\d+:\d\d[.,]\d+|(?:2[5-9]|[3-5]\d):\d\d)\s*$").any())


def _own_offset(cells: pl.Series) -> float | None:
    if cells.dtype == pl.String:
        return stamps.offset_of(next(cell.strip() for cell in cells if stamps.kind_of(cell.strip())))
    if getattr(cells.dtype, "time_zone", None) and len(cells):
        first = cells.head(1)
        return float((first.dt.base_utc_offset() + first.dt.dst_offset()).dt.total_seconds()[0])
    return None
