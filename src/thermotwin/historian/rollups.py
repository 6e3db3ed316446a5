"""Minimum, maximum and mean over buckets of time, kept at several widths so that any span draws from few rows."""

import math
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.historian.layout import TRENDED, Kind, Layout

WIDTHS_S = (1, 8, 64, 512, 4096, 32768)
LEAST_ROWS_IN_A_BUCKET = 8  # a finer roll-up would be as large as the readings
GAP_PERIODS = 3  # a longer silence breaks the line
LOW, HIGH, SUM, COUNT = range(4)


class Cells(NamedTuple):
    time: Floats  # of each cell's first row
    values: Floats  # cells × (LOW, HIGH, SUM, COUNT) × series


class Envelope(NamedTuple):
    low: Floats
    mean: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Trend:
    """One point a bucket, in time order. A row of NaN stands in each gap, so that a line breaks there."""

    time: Floats
    step_s: float
    series: dict[str, dict[Kind, Envelope]]  # for each channel, the kinds of value that it has


def roll_up(db: sqlite3.Connection, layouts: Mapping[int, Layout], most: int) -> int:
    """Fold in up to `most` of the rows that no roll-up holds yet, and return how many there were."""
    query = "SELECT id, layout, time, record FROM readings WHERE id > ? ORDER BY id LIMIT ?"
    rows = db.execute(query, (_rolled(db), most)).fetchall()
    for number in {row[1] for row in rows}:
        cells = _raw_cells(layouts[number], [row[2:] for row in rows if row[1] == number])
        for width in _widths(layouts[number]):
            cells = _merged([cells], width)
            _store(db, number, width, cells)
    if rows:
        db.execute("INSERT OR REPLACE INTO kept VALUES ('rolled', ?)", (rows[-1][0],))
    return len(rows)


def trend(
    db: sqlite3.Connection, layouts: Mapping[int, Layout], names: Sequence[str], start: float, end: float, points: int
) -> Trend:
    asked = [(kind, name) for name in names for kind in TRENDED]
    keys = [key for key in asked if any(key in layout.trended for layout in layouts.values())]
    step = max((end - start) / points, 1e-3)
    if fitting := [width for width in WIDTHS_S if width <= 2 * step]:
        step = math.ceil(step / fitting[-1]) * fitting[-1]
    parts = [Cells(np.empty(0), np.empty((0, 4, len(keys))))]
    for number, layout in layouts.items():
        parts += _cells_between(db, number, layout, keys, start, end, step)
    time, values = _merged(parts, step)

    longest = max((layout.period_s for layout in layouts.values()), default=0.0)
    gaps = np.flatnonzero(np.diff(time) > max(GAP_PERIODS * longest, 2 * step)) + 1
    time, values = np.insert(time, gaps, time[gaps - 1] + step, 0), np.insert(values, gaps, np.nan, 0)
    mean = values[:, SUM] / np.where(values[:, COUNT] > 0, values[:, COUNT], np.nan)
    series: dict[str, dict[Kind, Envelope]] = {name: {} for name in names}
    for column, (kind, name) in enumerate(keys):
        series[name][kind] = Envelope(values[:, LOW, column], mean[:, column], values[:, HIGH, column])
    return Trend(time, step, series)


def _cells_between(
    db: sqlite3.Connection,
    number: int,
    layout: Layout,
    keys: list[tuple[Kind, str]],
    start: float,
    end: float,
    step: float,
) -> Iterator[Cells]:
    """From the widest roll-up that fits, and from the rows that it does not hold yet."""
    columns = np.array([layout.trended.get(key, -1) for key in keys], dtype=int)
    width = max((width for width in _widths(layout) if width <= step and step % width == 0), default=None)
    if width is None:
        query = "SELECT time, record FROM readings WHERE time BETWEEN ? AND ? AND layout = ?"
        parts = [_raw_cells(layout, db.execute(query, (start, end, number)).fetchall(), columns)]
    else:
        query = "SELECT time, record FROM readings WHERE id > ? AND +time BETWEEN ? AND ? AND layout = ?"
        recent = _raw_cells(layout, db.execute(query, (_rolled(db), start, end, number)).fetchall(), columns)
        rolled = _stored(db, number, width, start, end, len(layout.trended))
        parts = [recent, Cells(rolled.time, rolled.values[:, :, columns])]
    for cells in parts:
        cells.values[:, :, columns < 0] = np.array([np.nan, np.nan, 0.0, 0.0])[:, None]
        yield cells


def _widths(layout: Layout) -> list[int]:
    return [width for width in WIDTHS_S if width >= LEAST_ROWS_IN_A_BUCKET * layout.period_s]


def _rolled(db: sqlite3.Connection) -> int:
    """The last row that the roll-ups hold."""
    found = db.execute("SELECT body FROM kept WHERE key = 'rolled'").fetchone()
    return int(found[0]) if found else 0


def _raw_cells(layout: Layout, rows: list[tuple[float, bytes]], columns: np.ndarray | slice = slice(None)) -> Cells:
    table = layout.table(layout.unpack([row[1] for row in rows]))[:, columns]
    present = ~np.isnan(table)
    return Cells(np.array([row[0] for row in rows]), np.stack([table, table, np.where(present, table, 0), present], 1))


def _merged(parts: Sequence[Cells], width: float) -> Cells:
    time, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    if not len(time):
        return Cells(time, values)
    order = np.argsort(time, kind="stable")
    time, values = time[order], values[order]
    firsts = np.flatnonzero(np.diff(time // width, prepend=-np.inf))
    folds = (np.fmin, np.fmax, np.add, np.add)
    return Cells(time[firsts], np.stack([fold.reduceat(values[:, i], firsts) for i, fold in enumerate(folds)], 1))


def _stored(db: sqlite3.Connection, number: int, width: int, start: float, end: float, series: int) -> Cells:
    query = "SELECT time, cell FROM rollups WHERE layout = ? AND width = ? AND bucket BETWEEN ? AND ?"
    rows = db.execute(query, (number, width, start // width, end // width)).fetchall()
    values = np.frombuffer(b"".join(row[1] for row in rows), "<f8").reshape(len(rows), 4, series)
    return Cells(np.array([row[0] for row in rows]), values)


def _store(db: sqlite3.Connection, number: int, width: int, new: Cells) -> None:
    old = _stored(db, number, width, new.time[0], new.time[-1], new.values.shape[2])
    time, values = _merged([old, new], width)
    db.executemany(
        "INSERT OR REPLACE INTO rollups VALUES (?, ?, ?, ?, ?)",
        (
            (number, width, int(first // width), first, cell.tobytes())
            for first, cell in zip(time.tolist(), values.astype("<f8"), strict=True)
        ),
    )
