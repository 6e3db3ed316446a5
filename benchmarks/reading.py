"""Reading a log. thermotwin is told nothing; its peers are told the separator, the decimal mark and the date format."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Work, called, table

SIZES, CHANNELS = (5000, 1_000_000), 10


class Form(NamedTuple):
    dates: str | None = None
    separator: str = ","
    decimal: str = "."


FORMS = {
    "Elapsed seconds": Form(),
    "ISO dates": Form("%Y-%m-%d %H:%M:%S"),
    "Day first, decimal comma": Form("%d.%m.%Y %H:%M:%S", ";", ","),
}


def write(path: Path, rows: int, form: Form) -> None:
    import numpy as np
    import polars as pl

    seconds = pl.Series("time", np.arange(rows))
    times = pl.from_epoch(seconds + 1_704_067_200).dt.to_string(form.dates) if form.dates else seconds
    values = np.random.default_rng(0).normal(60, 10, (rows, CHANNELS)).round(2)
    frame = pl.DataFrame(values, [f"t{i}" for i in range(CHANNELS)]).insert_column(0, times)
    frame.write_csv(path, separator=form.separator, decimal_comma=form.decimal == ",")


def ours(path: Path, _: Form) -> Work:
    from thermotwin import read

    return partial(read, path)


def pandas(path: Path, form: Form) -> Work:
    import pandas as pd

    dates = {"parse_dates": ["time"], "date_format": form.dates} if form.dates else {}
    return partial(pd.read_csv, path, sep=form.separator, decimal=form.decimal, **dates)


def polars(path: Path, form: Form) -> Work:
    import polars as pl

    time = pl.col("time").str.to_datetime(form.dates, cache=False) if form.dates else pl.col("time")
    return lambda: pl.read_csv(path, separator=form.separator, decimal_comma=form.decimal == ",").with_columns(time)


def rows() -> Iterator[list[object]]:
    path = Path("read.csv")
    for name, count in [("ISO dates", SIZES[0]), *((name, SIZES[1]) for name in FORMS)]:
        write(path, count, FORMS[name])
        yield [name, f"{count:,}", *(called(reader, path, FORMS[name]) for reader in (ours, pandas, polars))]


def main() -> None:
    table([f"CSV of {CHANNELS} channels", "Rows", "`tt.read`", "pandas", "Polars"], rows())
