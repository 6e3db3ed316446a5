"""A pandas or Polars table as a `Log`. Columns of plain numbers need neither library to be imported here."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock, number_scale
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import distinct, known_unit, listed, match, units_of
from thermotwin.core.sentinels import without_sentinels

SOURCE = "the table"
SAMPLE_ROWS = 1000


def log_of(frame: Any, time: str | None, given_units: Mapping[str, str]) -> Log:
    table = _columns(frame)
    seconds, clock = _times(*_take_time(frame, table, time))
    units = units_of(table) | resolve_units(given_units, list(table))
    columns, states = {}, {}
    for name, column in table.items():
        values = _plain_numbers(column)
        if values is None:
            from thermotwin.core.cells import Cells

            series = _polars(column, name)
            cells = Cells.like(series.drop_nulls().head(SAMPLE_ROWS), units.get(name, ""))
            if cells.kind == "text":
                continue
            values, units[name] = cells.numbers(series), cells.unit
            if cells.states:
                states[name] = tuple(cells.states)
        columns[name] = without_sentinels(values, name, units.get(name, ""))
    if not columns:
        raise InputError("The table has no column of readings beside its time.")
    return Log(seconds, columns, {name: units[name] for name in columns if units.get(name)}, clock, SOURCE, states)


def resolve_units(given: Mapping[str, str], names: list[str]) -> dict[str, str]:
    """Units that the user gave, under the table's own names and in their usual spelling."""
    found = match(given, names)
    if unknown := [name for name in given if name not in found]:
        raise InputError(f"A unit is given for {listed(unknown)}, but the columns are: {listed(names, 40)}.")
    return {found[name]: known_unit(unit) or unit for name, unit in given.items()}


def _columns(frame: Any) -> dict[str, Any]:
    if hasattr(frame, "get_columns"):
        columns = [(column.name, column) for column in frame.get_columns()]
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        columns = list(frame.items())
    else:
        raise InputError(f"Log.from_frame takes a pandas or Polars DataFrame, not a {type(frame).__name__}.")
    if not columns or not len(frame):
        raise InputError("The table is empty.")
    return dict(zip(distinct(str(name) for name, _ in columns), (column for _, column in columns), strict=True))


def _take_time(frame: Any, table: dict[str, Any], time: str | None) -> tuple[Any, str]:
    index = getattr(frame, "index", None)
    name = next(iter(table)) if time is None else match([str(time)], table).get(str(time))
    if index is not None and (index.dtype.kind in "Mm" if time is None else name is None and index.name == time):
        return index.to_series(), str(index.name or "index")
    if name is None:
        raise InputError(f"The table has no time column {time!r}. It has: {listed(table, 40)}.")
    return table.pop(name), name


def _plain_numbers(column: Any) -> Floats | None:
    """A copy, so that a later change to the table leaves the log alone."""
    if hasattr(column, "iloc"):
        return column.to_numpy(np.float64, copy=True, na_value=np.nan) if column.dtype.kind in "biuf" else None
    return np.array(column.cast(float).to_numpy()) if column.dtype.is_numeric() else None


def _polars(column: Any, name: str) -> Any:
    import polars as pl

    if not hasattr(column, "iloc"):
        return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
    if column.dtype.kind in "Mm":
        return pl.Series(name, column.to_numpy(f"{column.dtype.kind}8[us]"))
    cells = [None if missing else str(cell) for cell, missing in zip(column, column.isna(), strict=True)]
    return pl.Series(name, cells, pl.String)


def _times(column: Any, name: str) -> tuple[Floats, Clock]:
    if (numbers := _plain_numbers(column)) is not None:
        _, dated, factor, shift = number_scale(numbers, name)
        seconds, clock = numbers * factor + shift, Clock(dated)
    elif hasattr(column, "iloc") and column.dtype.kind == "M":
        seconds = (column.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        offset = None if np.isnan(seconds[0]) else column.iloc[0].utcoffset()
        clock = Clock(True, None if offset is None else offset.total_seconds())
    else:
        seconds, clock = _other_times(_polars(column, name))
    if len(bad := np.flatnonzero(np.isnan(clock.possible(seconds)))):
        raise InputError(
            f"Column {name!r} holds no time in {len(bad):,} of {len(seconds):,} rows; the first is row {bad[0]} "
            f"({column.to_numpy()[bad[0]]}). Drop those rows, or name another column with time=."
        )
    if np.count_nonzero(seconds[1:] < seconds[:-1]) > max(1, 0.3 * len(seconds)):
        raise InputError(f"The table is not in order of {name!r}. Sort it, oldest row first.")
    return seconds, clock


def _other_times(series: Any) -> tuple[Floats, Clock]:
    from thermotwin.core.timeline import Timeline

    timeline = Timeline.like(series)
    timeline.settle_order(series, lambda: [series])
    if timeline.order and not timeline.order.sure and len(timeline.dates) > 1:
        raise InputError(
            f"The dates in {series.name!r}, such as {series[0]}, fit both day first and month first. "
            "Convert the column to datetimes."
        )
    return timeline.seconds(series), timeline.clock
