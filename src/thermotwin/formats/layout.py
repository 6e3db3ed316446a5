"""Finding the table among a file's first rows: below titles, settings and other tables."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from thermotwin.core.cells import number_in
from thermotwin.core.errors import InputError
from thermotwin.core.names import listed
from thermotwin.core.stamps import kind_of
from thermotwin.formats.options import MOST_COLUMNS

Grid = list[list[str]]

SAMPLE_ROWS = 600  # the table must begin within these
KEY_CELLS = 40  # a row's shape is judged from these
_ONES = str.maketrans("0123456789", "1" * 10)


def cell_kind(cell: str) -> str:
    """'n' for a number, 't' for a date or time, 'w' for words and '-' for a blank."""
    return _kind(cell[:2] + cell[2:70].translate(_ONES)) if cell else "-"


@lru_cache(maxsize=8192)
def _kind(shape: str) -> str:
    return "n" if number_in(shape) else "t" if kind_of(shape) else "w"


def filled_width(row: list[str]) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1]), 0)


@dataclass(frozen=True)
class Extent:
    start: int  # the first row of readings
    width: int
    weight: int  # how much of a log it looks like


def find_table(grid: Grid, after: int | None = None) -> Extent:
    """The longest run of rows that are alike, extended upwards over notes and repeated headers.

    With `after`, the readings begin below that many rows.
    """
    if max(map(len, grid), default=0) > MOST_COLUMNS:
        raise InputError(
            f"it has more than the limit of {MOST_COLUMNS:,} columns. Export fewer, with one row for each time."
        )
    kinds = {index: "".join(map(cell_kind, row[:KEY_CELLS])) for index, row in enumerate(grid) if any(row)}
    kinds = {index: shape for index, shape in kinds.items() if index >= (after or 0)}
    runs = [(key, list(rows)) for key, rows in groupby(kinds, lambda index: _key(kinds[index]))]
    weights = [_weight(key, [kinds[index] for index in rows]) for key, rows in runs]
    if not any(weights):
        raise InputError("it holds no rows of readings. Check that this is the logger's export, as text or a workbook.")
    best = max(range(len(runs)), key=lambda run: (weights[run], run))
    key, rows = runs[best]
    width = Counter(len(grid[index]) for index in rows).most_common(1)[0][0]
    width = max(width, *(filled_width(grid[index]) for index in rows[:1]))
    start = rows[0]
    heading: list[int] = []  # the nearest row of names above `start`
    for earlier_key, earlier in reversed(runs[:best]):
        if earlier_key == key and _continues(grid, kinds, earlier, heading, rows[0]):
            start, heading = earlier[0], []
        else:
            heading += [index for index in earlier if _names_columns(kinds[index], kinds[rows[0]])]
    if after is not None:
        start = next(index for index, shape in kinds.items() if _key(shape) == key)
    return Extent(start, width, weights[best])


def is_damaged(row: list[str], reading: list[str]) -> bool:
    """Whether a row is like this row of readings but for blanks and one cell, and so is no part of the header."""
    pairs = [
        (cell_kind(mine), cell_kind(theirs)) for mine, theirs in zip(row, reading, strict=False) if mine and theirs
    ]
    return sum(mine != theirs for mine, theirs in pairs) <= 1 and any(mine == theirs != "w" for mine, theirs in pairs)


def _key(kinds: str) -> str:
    """What rows of one table share: where their time is, and what comes before it. '' for a row with no values."""
    if "t" in kinds:
        return kinds[: kinds.index("t") + 1].replace("-", "w")
    return kinds[: kinds.index("n") + 1] if "n" in kinds else ""


def _weight(key: str, rows: list[str]) -> int:
    """A table of settings may be longer than a short log, but it has no times."""
    numbers = sum(min(row.count("n"), 3) + (key.endswith("t") and len(row) > len(key)) for row in rows)
    return numbers * (20 if key.endswith("t") and len(rows) > 2 else 1)


def _names_columns(kinds: str, data: str) -> bool:
    """Words stand where the readings have their time or first number, and over most of the rest."""
    filled = [mine for mine, theirs in zip(kinds, data, strict=False) if theirs != "-" and mine != "-"]
    return "t" not in kinds and "w" in filled and len(filled) >= max(min(2, len(data)), len(data.replace("-", "")) / 2)


def _continues(grid: Grid, kinds: dict[int, str], earlier: list[int], heading: list[int], first: int) -> bool:
    """Whether rows further up belong to the same table: no header lies between, or the same one stands above both."""
    above = grid[: earlier[0]]
    if heading:
        names = grid[max(heading)]
        if names not in above and len(earlier) > 1 and names[0] and any(row[:1] == names[:1] for row in above[-4:]):
            raise InputError(
                f"its columns change on line {max(heading) + 1}, to {listed(names)}. Split the file there."
            )
        return names in above
    named = any(_names_columns(kinds[index], kinds[first]) for index in kinds if index < earlier[0])
    return named or 2 * filled_width(grid[earlier[-1]]) > filled_width(grid[first])
