"""Tables in Parquet files and workbooks."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision
from thermotwin.core.names import distinct, listed, match, units_of
from thermotwin.formats.layout import SAMPLE_ROWS, find_table
from thermotwin.formats.options import MOST_COLUMNS, MOST_WORKBOOK_BYTES, MOST_WORKBOOK_CELLS, Options
from thermotwin.formats.sources import FREE_BYTES, ZIP, Source
from thermotwin.formats.table import Table

BLOCK_VALUES = 4_000_000


def _content(source: Source) -> bytes:
    pieces: list[bytes] = []
    with source.open() as file:
        while piece := file.read(FREE_BYTES):
            pieces.append(piece)
            source.check_size(sum(map(len, pieces)), MOST_WORKBOOK_BYTES)
    return b"".join(pieces)


def parquet_table(source: Source) -> Table:
    with source.path.open("rb") as file:
        content: Path | bytes = source.path.resolve() if file.read(4) == b"PAR1" else _content(source)
    scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    given = scan.collect_schema().names()
    if len(given) > MOST_COLUMNS:
        raise InputError(f"it has more than the limit of {MOST_COLUMNS:,} columns. Export fewer.")
    names, rows = distinct(name.strip() for name in given), scan.select(pl.len()).collect().item()

    def piece(start: int, length: int) -> pl.DataFrame:
        frame = scan.slice(start, length).collect()
        frame.columns = names
        return frame.cast({name: pl.String for name, kind in frame.schema.items() if kind in (pl.Categorical, pl.Enum)})

    def blocks(numeric: Collection[str]) -> Iterator[pl.DataFrame]:
        size = BLOCK_VALUES // len(names)
        return (piece(start, size) for start in range(0, rows, size))

    if not rows or not names:
        raise InputError("it is empty. Export the log again.")
    return Table(piece(0, SAMPLE_ROWS), blocks, units_of(names), [Decision("format", "Parquet")], rows=rows)


def workbook_table(source: Source, options: Options) -> Table:
    """The sheet that looks most like a log."""
    import fastexcel

    content = _content(source)
    if content.startswith(ZIP):
        _check_workbook(source, content)
    try:
        book = fastexcel.read_excel(content)
        wanted = book.sheet_names if options.sheet is None else match([options.sheet], book.sheet_names).values()
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars() for name in wanted
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"it is not a workbook that can be opened ({cause}). Save it again, with no password."
        ) from error
    if not sheets:
        raise InputError(f"it has no sheet {options.sheet!r}. It has: {listed(book.sheet_names)}.")
    tables = {}
    for name, cells in sheets.items():
        with suppress(*[InputError] * (len(sheets) > 1)):
            tables[name] = _sheet_table(cells, options)
    if not tables:
        raise InputError(f"none of its sheets ({listed(sheets)}) holds rows of readings.")
    best = max(tables, key=lambda name: tables[name][0])
    weight, table = tables[best]
    rivals = [name for name in tables if name != best and tables[name][0] > weight / 4]
    text = f"read sheet {best!r}" + (f"; {listed(rivals)} may hold readings too" if rivals else "")
    table.decisions.insert(0, Decision("sheet", text, "--sheet", doubtful=bool(rivals)))
    return table


def _sheet_table(cells: pl.DataFrame, options: Options) -> tuple[float, Table]:
    grid = [[(cell or "").strip() for cell in row] for row in cells.head(SAMPLE_ROWS + (options.header or 0)).rows()]
    extent = find_table(grid, options.header)

    def blocks(numeric: Collection[str]) -> Iterator[pl.DataFrame]:
        body = cells[table.first_line - 1 :, : table.sample.width]
        body.columns = table.sample.columns
        yield body

    table = Table.within(grid, extent, options.header, blocks)
    table.decimal = "."
    return extent.weight * len(cells) / len(grid), table


def _check_workbook(source: Source, content: bytes) -> None:
    """One stray cell in a far corner would make the sheet billions of cells."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        source.check_size(sum(member.file_size for member in archive.infolist()), MOST_WORKBOOK_BYTES)
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
            columns = sum(26**place * (letter - 64) for place, letter in enumerate(corner[1][::-1])) if corner else 0
            if corner and columns * int(corner[2]) > MOST_WORKBOOK_CELLS:
                raise InputError(
                    f"a sheet reaches cell {corner[1].decode()}{int(corner[2])}, beyond the limit of "
                    f"{MOST_WORKBOOK_CELLS:,} cells. Delete stray cells, or save the log as CSV."
                )
