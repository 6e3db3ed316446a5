"""How each of a table's columns is to be read."""

import re
from collections import Counter

import polars as pl

from thermotwin.core.cells import Cells
from thermotwin.core.log import Decision
from thermotwin.core.names import known_unit, listed, match
from thermotwin.core.timeline import time_kind
from thermotwin.formats.options import Options
from thermotwin.formats.table import Table

JUDGED_ROWS = 200


def plan_columns(table: Table, options: Options) -> dict[str, Cells]:
    """Columns that are blank and have no name are left out."""
    sample = table.sample.gather_every(1 + len(table.sample) // JUDGED_ROWS)
    measured = match(options.units, sample.columns).values()
    cells = {}
    for column in table.sample:
        sparse = column.null_count() > len(column) / 2
        some = column.drop_nulls().head(JUDGED_ROWS) if sparse else sample[column.name]
        if time_kind(column):
            cells[column.name] = Cells("text")
        elif column.name not in table.unnamed or column.count():
            cells[column.name] = Cells.like(some, table.units.get(column.name, ""))
            if column.name in measured:
                cells[column.name].kind = "number"
    _settle_decimal(table, cells, options.decimal)
    return cells


def _settle_decimal(table: Table, cells: dict[str, Cells], given: str | None) -> None:
    """A column's own numbers decide; where they fit either mark, the other columns do, and then the separator."""
    proven = Counter(plan.decimal for plan in cells.values() if plan.decimal)
    mark = given or next(iter(dict(proven.most_common(1))), None)
    texts = [
        table.sample[name]
        for name, plan in cells.items()
        if plan.kind == "number" and table.sample[name].dtype == pl.String
    ]
    if mark is None:
        # No number proves it. A mark on nearly every row is a decimal mark: few quantities stay in the thousands.
        commas = next((column.filter(has)[0] for column in texts if (has := column.str.contains(r"\d,\d")).any()), None)
        points = any(column.str.contains(r"\d\.\d").any() for column in texts)
        mark = (table.decimal or ".") if commas and points else "," if commas else "." if points else None
        if commas and (points or table.decimal == "."):
            text = f"{commas!r} could have a decimal comma or a thousands comma; took {mark!r} as the decimal mark"
            table.decisions.append(Decision("numbers", text, "--decimal", doubtful=True))
    for plan in cells.values():
        plan.decimal = given or plan.decimal or mark
    table.decimal = mark
    if texts and not any(decision.topic == "numbers" for decision in table.decisions):
        table.decisions.append(Decision("numbers", "decimal comma" if mark == "," else "decimal point", "--decimal"))


def keep_channels(table: Table, cells: dict[str, Cells], tags: list[str]) -> None:
    """Leave out free text, and columns that only give the unit of the numbers before them, or else after them."""
    names = list(cells)
    for place, name in enumerate(names):
        said = table.sample[name].drop_nulls().unique().to_list() if table.sample[name].dtype == pl.String else []
        if name not in tags and len(said) == 1 and (unit := known_unit(said[0])):
            beside = names[place - 1 : place] + names[place + 1 : place + 2] * bool(re.search("(?i)unit|einheit", name))
            if owner := next((cells[n] for n in beside if n in cells and cells[n].kind == "number"), None):
                owner.unit = unit
                del cells[name]
    if table.heading and (extra := [name for name in names[-1:] if name in table.unnamed and name in cells]):
        text = (
            f"its rows have more cells than its header has names, as when decimal commas split a number: see {extra[0]}"
        )
        table.decisions.append(Decision("columns", text, doubtful=True))
    if texts := [name for name, plan in cells.items() if plan.kind == "text"]:
        table.decisions.append(Decision("columns", f"left out as text: {listed(texts)}"))
    for name in texts:
        del cells[name]
