"""Writing tables as CSV or Parquet, whole or a chunk at a time."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import distinct, split_unit
from thermotwin.formats.atomic import replacing

Columns = Mapping[str, Any] | pl.DataFrame
"""Arrays, lists or Polars series by name."""

FORMULA = r"^(\s*[=+\-@]|[\t\r])"  # a spreadsheet would run text that begins so; a leading apostrophe stops it
ROW_GROUP = 100_000


def check_table_path(path: str | os.PathLike[str]) -> str:
    """The format that the file's name asks for. Call it before long work whose result goes there."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"Cannot write {path}: end its name with .csv or .parquet.")
    return suffix


def write_table(path: str | os.PathLike[str], columns: Columns) -> None:
    write_chunks(path, [columns])


def write_chunks(path: str | os.PathLike[str], chunks: Iterable[Columns]) -> None:
    """Write chunks with the same columns as one table, holding one at a time. NaN is written as no value."""
    suffix = check_table_path(path)
    frames = map(_frame, chunks)
    first = next(frames, None)
    if first is None:
        raise InputError(f"There are no rows to write to {path}.")
    with replacing(path) as file:
        if suffix == ".csv":
            file.writelines(_csv(chain([first], frames)))
        else:
            _parquet(file, chain([first], frames), Path(path).resolve().parent)


def write_log(path: str | os.PathLike[str], log: Log | Iterable[Log]) -> None:
    """Write a log, or its chunks, so that `read` gives it back with its units."""
    write_chunks(path, map(columns_of, [log] if isinstance(log, Log) else log))


def columns_of(log: Log) -> dict[str, Any]:
    """A log as columns to write: its time first, units in the names, and status words in place of their codes."""
    columns = [time_column(log.time, log.clock)]
    for name, values in log.columns.items():
        unit = log.units.get(name, "")
        series = pl.Series(
            f"{name} ({unit})" if unit and split_unit(name)[1].lower() != unit.lower() else name,
            values,
            nan_to_null=True,
        )
        if name in log.states:
            series = pl.Series(name, log.states[name], pl.String).gather(series.cast(pl.UInt32))
        columns.append(series)
    return dict(zip(distinct(column.name for column in columns), columns, strict=True))


def time_column(time: Floats, clock: Clock) -> pl.Series:
    """Times as the log showed them: 'time' for a clock, with its offset if it had one, or else 'time_s'."""
    if not clock.dated:
        return pl.Series("time_s", time)
    offset_s = int(clock.offset_s or 0)
    local = (
        pl.Series("time", np.round((time + offset_s) * 1e6), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
    )
    if clock.offset_s is None:
        return local
    hours, minutes = divmod(abs(offset_s) // 60, 60)
    return local.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{'-' if offset_s < 0 else '+'}{hours:02}:{minutes:02}")


def csv_bytes(logs: Iterable[Log]) -> Iterator[bytes]:
    """What `write_log` puts in a CSV file, one piece for each chunk."""
    return _csv(_frame(columns_of(log)) for log in logs)


def _frame(columns: Columns) -> pl.DataFrame:
    frame = columns if isinstance(columns, pl.DataFrame) else pl.DataFrame(dict(columns))
    return pl.DataFrame([column.fill_nan(None) if column.dtype.is_float() else column for column in frame])


def _csv(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    for index, frame in enumerate(frames):
        names = distinct(_inert(pl.Series(frame.columns)))
        safe = pl.DataFrame(dict(zip(names, map(_inert, frame), strict=True)))
        mark = index == 0 and not "".join(names).isascii()  # without it, Excel garbles a degree sign
        piece = io.BytesIO()
        safe.write_csv(piece, include_header=index == 0, include_bom=mark, datetime_format="%Y-%m-%d %H:%M:%S%.f")
        yield piece.getvalue()


def _inert(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    return column.cast(pl.String).str.replace(FORMULA, "'${1}")


def _parquet(file: BinaryIO, frames: Iterator[pl.DataFrame], folder: Path) -> None:
    """Polars cannot append to a Parquet file, so the chunks wait on disk and are then streamed into one."""
    with TemporaryDirectory(dir=folder, prefix=".parts") as waiting:
        parts = []
        for index, frame in enumerate(frames):
            parts.append(Path(waiting, f"{index}.parquet"))
            with _as_os_error():
                frame.write_parquet(parts[-1], compression="lz4", row_group_size=ROW_GROUP)
        with _as_os_error():
            pl.scan_parquet(parts, glob=False).sink_parquet(file, row_group_size=ROW_GROUP)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Polars reports a full disk as a fault in the Parquet format."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).rpartition("IO error: ")[2]) from error
