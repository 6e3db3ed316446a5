"""A file's table before its cells mean anything: names, a sample, and blocks of rows."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from thermotwin.core.arrays import Bools
from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision
from thermotwin.formats.header import read_header
from thermotwin.formats.layout import Extent, Grid, is_damaged

SPARE = "\0spare"  # the column for whatever a row holds beyond the table's width

Blocks = Callable[[Collection[str]], Iterator[pl.DataFrame]]
"""Every row, from the top. It is given the columns that are likely to hold plain numbers, which it may parse."""


@dataclass
class Table:
    sample: pl.DataFrame
    blocks: Blocks
    units: dict[str, str]
    decisions: list[Decision]
    unnamed: set[str] = field(default_factory=set)
    above: Grid = field(default_factory=list)  # the preamble and the header
    heading: list[str] = field(default_factory=list)  # the row of names, as written
    first_line: int = 1
    decimal: str | None = None  # the mark to assume where the numbers prove neither
    rows: float = 1  # about how many, for progress

    @classmethod
    def within(cls, grid: Grid, extent: Extent, given_header: int | None, blocks: Blocks) -> "Table":
        header = read_header(grid, extent, given_header)
        start = extent.start
        while header.row is not None and start - 1 > header.row and is_damaged(grid[start - 1], grid[extent.start]):
            start -= 1
        heading = [] if header.row is None else grid[header.row]
        rows = [row for row in grid[start:] if any(row) and row != heading]
        if not rows:
            raise InputError("it holds no rows of readings. Check --header-row.")
        columns = {
            name: [row[i] or None if i < len(row) else None for row in rows] for i, name in enumerate(header.names)
        }
        sample = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
        names = "no names" if header.row is None else f"names on line {header.row + 1}"
        decision = Decision("table", f"{names}, readings from line {start + 1}", "--header-row")
        return cls(sample, blocks, header.units, [decision], header.unnamed, grid[:start], heading, start + 1)


def filled(frame: pl.DataFrame, names: Collection[str] = ()) -> Bools:
    """The rows that hold something: in any of these columns, or else in any at all."""
    return np.any([frame[name].is_not_null().to_numpy() for name in names or frame.columns], axis=0)
