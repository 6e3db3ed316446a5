"""Column names and units from the rows above a table, which may spread them over several rows."""

import re
from collections import Counter
from dataclasses import dataclass

from thermotwin.core.names import distinct, known_unit, units_of, words
from thermotwin.formats.layout import Extent, Grid, cell_kind, filled_width

MOST_ROWS = 16
TIME_NAME = re.compile(
    r"\b(?:time\w*|\w*stamp|date\w*|ts|elapsed|epoch|unix\w*|utc|clock|\w*zeit\w*|datum|temps|heure|tiempo|fecha|hora"
    r"|ora|tijd|czas|aika|tid|время|дата|x value|millis|sec(?:ond)?s?|minutes|hours)\b"
    r"|时间|時[間刻]|日[期時付]|시간|^(?:t|tempo)$"
)
_WORTH = {"w": 1.0, "n": 0.7, "t": 0.0}  # of words, numbers and times, as names
_UNIT_LABEL = re.compile(r"\b(?:units?|einheit\w*|unites?|unidad\w*|uom)\b")


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: dict[str, str]
    row: int | None  # of the names
    unnamed: set[str]


def read_header(grid: Grid, table: Extent, given_row: int | None = None) -> Header:
    """`given_row` counts from 1; 0 means that there is no header."""
    filled = [any(row[i : i + 1] not in ([], [""]) for row in grid[table.start :][:50]) for i in range(table.width)]
    above = [index for index in range(table.start) if any(grid[index])][-MOST_ROWS:]
    scores = {index: _name_score(grid[index], filled) * 1.03**place for place, index in enumerate(above)}
    row = max((index for index in above if scores[index] > 0), key=lambda i: (scores[i], i), default=None)
    if given_row is not None:
        row = given_row - 1 if given_row else None
    width = max(table.width, filled_width(grid[row]) if row is not None else 0)
    cells = {
        index: [_tidy(cell) for cell in grid[index][:width]] + [""] * (width - len(grid[index]))
        for index in {*above, row or 0}
    }
    names, stated = [""] * width, []
    if row is not None:
        below = [cells[index] for index in above if index > row]
        higher = [cells[index] for index in reversed(above) if index < row]
        stated = _unit_row(below + higher, filled)
        groups = [_spread(r, cells[row]) for r in higher[:1] if r is not stated and 2 * filled_width(r) > width]
        names = _qualified(cells[row], [r for r in below if r is not stated] + groups)
    unique = distinct(names)
    spelt = {name: known_unit(cell) or cell.strip("()[]") for name, cell in zip(unique, stated, strict=False)}
    sure = stated and (_UNIT_LABEL.search(words(stated[0])) or all(c[0] in "([" for c in stated[1:] if c))
    units = {name: unit for name, unit in spelt.items() if known_unit(unit) or (sure and re.search(r"[^\s-]", unit))}
    return Header(unique, units_of(unique) | units, row, {u for u, name in zip(unique, names, strict=True) if not name})


def _tidy(cell: str) -> str:
    """Without line breaks or control characters, a comment mark, or the apostrophe that keeps text from a formula."""
    text = " ".join("".join(c if c.isprintable() else " " for c in cell).split())
    return re.sub(r"^(?:#+ ?(?=[^\W\d])|'(?=[=+\-@]))", "", text)


def _name_score(row: list[str], filled: list[bool]) -> float:
    """Names are words, one over each column that holds something, and all different."""
    over = [cell for cell, used in zip(row, filled, strict=False) if used and cell]
    if len(over) < max(1, min(2, sum(filled) - 1), 0.4 * sum(filled)):
        return 0
    units = [cell for cell in over if len(cell) > 1 and known_unit(cell)]
    score = sum(0.3 if known_unit(cell) else _WORTH[cell_kind(cell)] for cell in set(over))
    score += 0.5 * any(TIME_NAME.search(words(cell[:80])) for cell in over[:4])
    if sum(filled) > 1 and (len(over) == 1 or any(cell[-1] in ":=" for cell in over[:2])):  # a title, or a setting
        score /= 4
    if re.match("(?i)desc|comment|beschr", over[0]):
        score /= 2
    coverage = (len(over) - len(units) + (not row[0])) / sum(filled)  # the time often has no name
    overhang = max(0, filled_width(row) - len(filled)) / len(filled)
    return score * max(min(coverage, 1), 0.1) / (1 + overhang)


def _unit_row(rows: Grid, filled: list[bool]) -> list[str]:
    def units_in(row: list[str]) -> int:
        count = sum(bool(known_unit(cell)) or bool(re.fullmatch(r"\[.+\]|\(.+\)", cell)) for cell in row)
        return count if 4 * count >= sum(map(bool, row)) and (count > 1 or row is rows[0] or sum(filled) < 3) else 0

    return max(filter(units_in, rows), key=units_in, default=[])


def _qualified(names: list[str], rows: Grid) -> list[str]:
    """Repeated and blank names, completed from the other header rows: '0005 Min' and '0005 Max'."""
    for _ in range(2):
        counts = Counter(names)
        options = [
            [
                f"{name} {cell}".strip() if counts[name] > 1 or not name else name
                for name, cell in zip(names, row, strict=True)
            ]
            for row in rows
            if sum(map(bool, row)) > 1 and "t" not in map(cell_kind, row)
        ]
        names = max([names, *options], key=lambda option: len(set(option) - {""}))
    return names


def _spread(row: list[str], names: list[str]) -> list[str]:
    """A merged cell is saved as its text and then blanks."""
    spread = row[:1]
    for index in range(1, len(row)):
        spread.append(row[index] or (spread[-1] if names[index] and index > 1 else ""))
    return spread
