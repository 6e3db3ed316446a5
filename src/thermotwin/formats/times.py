"""Which of a table's columns tell the time."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from thermotwin.core.arrays import Floats
from thermotwin.core.cells import Cells
from thermotwin.core.clock import TIME_UNITS, Clock, number_scale
from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision
from thermotwin.core.names import is_temperature, listed, match, split_unit, words
from thermotwin.core.stamps import DAY_S
from thermotwin.core.timeline import Timeline, span_seconds, time_kind
from thermotwin.formats.header import TIME_NAME
from thermotwin.formats.options import Options
from thermotwin.formats.table import Table, filled

_CALENDAR = (
    "year|yyyy|yr|jahr",
    "month|mo|monat",
    "day|dd|tag",
    "hour|hh|hr|stunde",
    "minute|min",
    "second|sec|ss|sekunde",
)
_MILLISECONDS = re.compile("ms|msec|milli ?(?:tm|sec(?:ond)?s?)")
_INTERVAL = re.compile(
    r"(?:interval\w*|period|sampling|sample time|delta.?[xt])\D{0,20}?(\d+:\d\d:\d\d|\d+(?:[.,]\d+)?) ?([a-z]*)", re.I
)
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass
class Times:
    """Reads the blocks of one table, in order."""

    columns: list[str]
    seconds: Callable[[pl.DataFrame], Floats]
    clock: Clock = field(default_factory=Clock)
    decisions: list[Decision] = field(default_factory=list)
    timeline: Timeline | None = None


def find_times(table: Table, cells: dict[str, Cells], options: Options) -> Times:
    sample = table.sample
    if options.interval:
        return _counted(options.interval, Decision("time", f"rows are {options.interval:g} s apart", "--row-interval"))
    names = list(match(options.time, sample.columns).values())
    if len(names) < len(options.time) or len(names) > 2:
        raise InputError(
            f"--time takes one or two of its columns, not {listed(options.time)}. It has: {listed(sample.columns, 40)}."
        )
    if not names and (calendar := _calendar(sample)):
        return calendar
    names = names or _best_columns(table, cells)
    if not names:
        return _untimed(table)
    times = from_columns(table, names, options)
    if time_kind(sample[names[0]]):
        return _with_halves(_with_milliseconds(times, sample), sample)
    if not (options.time or times.clock.dated or _named_time(table, names[0])):
        if _stated_interval(table):
            return _untimed(table)
        text = f"no column is named as the time: took {names[0]!r} as {options.time_unit or 'seconds'}"
        times.decisions.append(Decision("time", text, "--time or --row-interval", doubtful=not options.time_unit))
    return times


def _with_milliseconds(times: Times, sample: pl.DataFrame) -> Times:
    name = next((name for name in sample.columns if _MILLISECONDS.fullmatch(words(name))), None)
    if name is None or name in times.columns or not np.fmax.reduce(Cells().numbers(sample[name])) < 1000:
        return times

    def seconds(frame: pl.DataFrame) -> Floats:
        return times.seconds(frame) + np.nan_to_num(Cells().numbers(frame[name])) / 1000

    return replace(times, columns=[*times.columns, name], seconds=seconds)


def _with_halves(times: Times, sample: pl.DataFrame) -> Times:
    """AM or PM, in a column of its own after the time."""
    clock = times.columns[-1]
    name = [*sample.columns, clock][sample.columns.index(clock) + 1]
    if sample[name].dtype != pl.String or not sample[name].str.contains("(?i)^[ap]m$").any():
        return times

    def seconds(frame: pl.DataFrame) -> Floats:
        return times.seconds(frame.with_columns(frame[clock] + " " + frame[name].str.strip_chars()))

    return replace(times, columns=[*times.columns, name], seconds=seconds)


def from_columns(table: Table, names: list[str], options: Options) -> Times:
    """From one column, or from a date and a time of day."""
    names = sorted(names, key=lambda name: time_kind(table.sample[name]) == "span")
    first = table.sample[names[0]]
    line = Timeline.like(first, options.time_unit or table.units.get(first.name, ""), options.offset_s)
    line.cells.decimal = options.decimal or line.cells.decimal or table.decimal
    line.settle_order(
        first, lambda: (block[first.name] for block in table.blocks(())), options.date_order, len(names) > 1
    )
    times = Times(list(names), lambda frame: line.seconds(frame[first.name]), line.clock, timeline=line)
    if len(names) > 1:
        times.seconds = _DateAndTime(line, names[1], not time_kind(table.sample[names[1]]))
    text = f"{line.form} in {' and '.join(map(repr, names))}"
    times.decisions.append(Decision("time", text, "--time" if line.kind else "--time, --time-unit"))
    if line.order:
        text = _ORDERS[line.order.order]
        if not line.order.sure:
            text = f"dates such as {first.drop_nulls()[0]} fit more than one order, and were read {text}"
        times.decisions.append(Decision("dates", text, "--date-order", not line.order.sure))
    if line.clock.dated:
        offset = line.clock.offset_s
        zone = "none stated, so times stay as written" if offset is None else f"UTC{offset / 3600:+g} h"
        times.decisions.append(Decision("zone", zone, "--utc-offset"))
    return times


@dataclass
class _DateAndTime:
    dates: Timeline
    column: str
    in_days: bool  # a spreadsheet's time of day, shown as a number
    latest: str | None = None

    def __call__(self, frame: pl.DataFrame) -> Floats:
        dates, times = frame[self.dates.column], frame[self.column]
        if dates.dtype == pl.String and dates.null_count():  # people write the date only when it changes
            dates = dates.fill_null(strategy="forward").fill_null(pl.lit(self.latest, pl.String))
        self.latest = dates[-1] if dates.dtype == pl.String else None
        of_day = (DAY_S * Cells().numbers(times)).round(3) if self.in_days else span_seconds(times)
        return self.dates.clock.possible(self.dates.seconds(dates) + of_day)


def _best_columns(table: Table, cells: dict[str, Cells]) -> list[str]:
    """Dates and times come first, unless they stand still while a column of seconds runs."""
    stamps = _stamp_columns(table.sample)
    if stamps and table.sample.select(stamps).n_unique() > 2:
        return stamps
    numbers = _number_columns(table, cells)
    return numbers if numbers and (not stamps or _runs(table, numbers[0], stamps)) else stamps


def _runs(table: Table, name: str, stamps: list[str]) -> bool:
    finer = table.sample[name].n_unique() > 2 * table.sample.select(stamps).n_unique()
    return finer and _named_time(table, name) and not _MILLISECONDS.fullmatch(words(name))


def _stamp_columns(sample: pl.DataFrame) -> list[str]:
    """Of several, the one that tells most rows apart."""
    kinds = {column.name: time_kind(column) for column in sample}
    ranked = sorted(filter(kinds.get, kinds), key=lambda name: -round(4 * sample[name].n_unique() / len(sample)))
    spans = [name for name in ranked if kinds[name] == "span"]
    dated = [name for name in ranked if kinds[name] != "span"]
    if not dated:
        return spans[:1]
    head = sample[dated[0]].drop_nulls().head(50).cast(pl.String)
    if spans and (kinds[dated[0]] == "date" or head.str.contains(r" 00:00:00(?:\.0*)?$").all()):
        return [dated[0], min(spans, key=lambda name: abs(list(kinds).index(name) - list(kinds).index(dated[0]) - 0.6))]
    return dated[:1]


def _named_time(table: Table, name: str) -> bool:
    unit = table.units.get(name, "")
    in_time_units = unit.lower() in (*TIME_UNITS, "sec") and name == table.sample.columns[0]
    return in_time_units or name in TIME_UNITS or bool(TIME_NAME.search(words(split_unit(name)[0])) and name != "T")


def _number_columns(table: Table, cells: dict[str, Cells]) -> list[str]:
    """The first that is named like a time and moves; failing that, a first column that rises steadily."""
    numeric = [name for name, plan in cells.items() if plan.kind == "number"]
    found = {
        name: cells[name].numbers(table.sample[name])
        for name in numeric
        if name == numeric[0] or _named_time(table, name)
    }
    values = {name: numbers[np.isfinite(numbers)] for name, numbers in found.items() if np.isfinite(numbers).any()}
    named = [name for name in values if _named_time(table, name)]
    if len(named) > 1 and _serial_and_fraction(named[0], values[named[0]], values[named[1]]):
        return named[:2]
    if moving := [name for name in named if np.ptp(values[name])]:
        return moving[:1]
    first = next(iter(values), "")
    if not named and len(cells) > 1 and first == next(iter(cells)) and _steady(values[first]):
        return [] if is_temperature(first, table.units.get(first, "")) else [first]
    return named[:1]


def _serial_and_fraction(name: str, days: Floats, fractions: Floats) -> bool:
    """A spreadsheet's date and its time of day, both shown as numbers."""
    return bool(not (days % 1).any() and number_scale(days, name)[3] and fractions.max() <= 1)


def _steady(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(len(steps) > 1 and np.mean(np.abs(steps - np.median(steps)) < 0.3 * np.median(steps)) > 0.9)


def _calendar(sample: pl.DataFrame) -> Times | None:
    """Year, month, day and so on, each in a column of its own."""
    found = [next((name for name in sample.columns if re.fullmatch(part, name.lower())), "") for part in _CALENDAR]
    if not all(found[:4]) or any(map(time_kind, sample)):
        return None

    def seconds(frame: pl.DataFrame) -> Floats:
        year, month, day, *clock = (Cells().numbers(frame[name]) if name else np.zeros(len(frame)) for name in found)
        digits = pl.Series((year + 2000 * (year < 100)) * 10_000 + month * 100 + day).cast(pl.Int64, strict=False)
        dates = digits.cast(pl.String).str.to_datetime("%Y%m%d", strict=False).dt.epoch("s").to_numpy()
        return Clock().possible(dates + 3600 * clock[0] + 60 * clock[1] + clock[2])

    used = list(filter(None, found))
    return Times(used, seconds, Clock(dated=True), [Decision("time", f"from {listed(used)}", "--time")])


def _stated_interval(table: Table) -> float | None:
    """From a line of the preamble such as 'Sampling interval, 10 s' or 'Interval: 00:05:00'."""
    for row in table.above:
        if row != table.heading and (found := _INTERVAL.search(" ".join(row)[:200])) and found[2].lower() != "hz":
            if ":" in found[1]:
                return float(np.nan_to_num(span_seconds(pl.Series([found[1]]))[0]))
            return float(found[1].replace(",", ".")) * number_scale(np.zeros(1), found[2] or found[0])[2]
    return None


def _untimed(table: Table) -> Times:
    for column in table.sample:
        first = str(next(iter(column.drop_nulls()), ""))[:60]
        if first and (_named_time(table, column.name) or re.search(r"\d:\d\d", first)):
            raise InputError(
                f"the times in {column.name!r}, such as {first!r}, are in no form that is known. "
                "Write them like 2024-05-31 14:02:11, or give --time, --separator or --row-interval."
            )
    interval = _stated_interval(table)
    basis = "as its preamble says" if interval else "which is a guess"
    text = f"no column holds the time: took the rows as {interval or 1:g} s apart, {basis}"
    return _counted(interval or 1.0, Decision("time", text, "--row-interval or --time", not interval))


def _counted(interval_s: float, decision: Decision) -> Times:
    count = 0

    def seconds(frame: pl.DataFrame) -> Floats:
        nonlocal count
        rows = filled(frame)
        numbers = count + np.cumsum(rows) - 1
        count += int(rows.sum())
        return Clock().possible(np.where(rows, numbers * interval_s, np.nan))

    return Times([], seconds, decisions=[decision])
