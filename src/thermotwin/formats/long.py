"""Long tables, in which a tag on each row says whose reading it is."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from thermotwin.core.arrays import Bools, Ints
from thermotwin.core.cells import Cells
from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision, Log
from thermotwin.core.names import distinct, known_unit, listed, match, split_unit, units_of, words
from thermotwin.formats.align import align
from thermotwin.formats.options import MOST_COLUMNS, Options
from thermotwin.formats.table import Table

_TAG = re.compile(
    r"(?:tag|entity|field|metric|series|sensor|channel|kanal|variable|var|param(?:eter)?|(?:data ?)?point|signal|item"
    r"|key|topic|device|probe|measurement|messstelle|location)? ?(?:name|id|index|no|path)?"
)
_VALUE = re.compile(
    r"(?:(?:var|tag|sensor|raw|numeric|measure|double|float) )?(?:value|val|reading|state|(?:mess)?wert|valeur|valor)"
)
_QUALITY = re.compile(r"\b(?:quality|status|validity|flags?|alarm|comment|remarks?|notes?|message|state|mode)\b")
_BAD = re.compile(r"bad|invalid|fail|error|fault|comm", re.I)


@dataclass(frozen=True)
class Long:
    """What a table's sample suggests. Only the whole table can confirm it: one sorted by tag begins with just one."""

    tags: list[str]
    values: list[str]
    given: bool

    @classmethod
    def suspect(cls, table: Table, cells: dict[str, Cells], times: list[str], options: Options) -> "Long | None":
        """If the table may be long, its tag and value columns are set to be read as such."""
        if list(options.tag) == ["none"] or not times:
            return None
        said = {name: words(split_unit(name)[0]) for name in cells}
        value = [name for name in cells if _VALUE.fullmatch(said[name])]
        value = [name for name in value if cells[name].kind == "number"][:1] or value[:1]
        named = [
            name
            for name in cells
            if said[name] and _TAG.fullmatch(said[name]) and _repeats(table.sample[name], cells[name])
        ]
        texts = [name for name in cells if cells[name].kind in ("status", "text") and not _QUALITY.search(said[name])]
        numbers = [name for name in cells if cells[name].kind == "number" and name not in named]
        shared = table.sample.select(times).n_unique() < 0.7 * len(table.sample)
        tags = [name for name in dict.fromkeys(named + texts * shared) if name not in value]
        tags = [name for name in tags if table.sample[name].dtype.is_numeric() or table.sample[name].dtype == pl.String]
        if options.tag:
            tags = list(match(options.tag, cells).values())
            if len(tags) < len(options.tag):
                raise InputError(f"it has no column {listed(options.tag)}. It has: {listed(cells, 40)}.")
        elif not tags or not (value or _vary(table, tags)):
            return None
        value = [name for name in value if name not in tags]
        values = value or [name for name in numbers if name not in tags]
        for name in tags:
            cells[name] = Cells("status", most_states=MOST_COLUMNS + 1)
        for name in value:
            cells[name] = replace(cells[name], kind="switch")
        return cls(tags, values, bool(options.tag)) if values else None

    def widened(self, log: Log, decisions: list[Decision]) -> Log | None:
        """One channel for each tag; None if the tags turn out not to be channels."""
        tags, codes = self._telling(log)
        changes = np.diff(codes) != 0
        interleaved = changes.mean() > 0.5 if len(changes) else False
        restarts = (
            np.any(changes & (np.diff(log.time) * np.sign(np.median(np.diff(log.time))) <= 0))
            if changes.any()
            else False
        )
        lone = not changes.any() and _VALUE.fullmatch(words(split_unit(self.values[0])[0]))
        if not (self.given or lone or restarts or (interleaved and codes.max() < len(codes) / 3)):
            return None
        if (codes.max() + 1) * len(self.values) > MOST_COLUMNS:
            raise InputError(f"{listed(tags)} names more than the limit of {MOST_COLUMNS:,} channels. Export fewer.")
        order = np.argsort(codes, kind="stable")
        groups = sorted(np.split(order, np.flatnonzero(np.diff(codes[order])) + 1), key=lambda rows: rows[0])
        bad = self._bad(log)
        found = [
            (
                self._name(log, tags, rows[0], value),
                self._unit(log, rows[0], value),
                log.time[rows],
                np.where(bad[rows], np.nan, log[value][rows]),
            )
            for rows in groups
            for value in self.values
        ]
        names = distinct(name for name, *_ in found)
        time, columns = align({name: (time, values) for name, (_, _, time, values) in zip(names, found, strict=True)})
        units = units_of(names) | {name: unit for name, (_, unit, *_) in zip(names, found, strict=True) if unit}
        text = f"a long table, with a channel for each {' and '.join(tags)}: {len(log):,} rows became {len(time):,}"
        decisions.append(Decision("shape", text, "--tag-column"))
        return replace(log, time=time, columns=columns, units=units, states={})

    def _telling(self, log: Log) -> tuple[list[str], Ints]:
        """The tag columns that tell more rows apart than those before them, and each row's channel."""
        tags: list[str] = []
        codes = np.zeros(len(log), np.int64)
        for name in self.tags:
            finer = np.unique(codes * (MOST_COLUMNS + 3) + np.nan_to_num(log[name], nan=-1), return_inverse=True)[1]
            if self.given or finer.max() > codes.max():
                tags, codes = [*tags, name], finer
        return tags or self.tags[:1], codes

    def _name(self, log: Log, tags: list[str], row: int, value: str) -> str:
        parts = [_word(log, tag, row) for tag in tags]
        if len(self.values) > 1 or not (_VALUE.fullmatch(words(split_unit(value)[0])) or value.startswith("column ")):
            parts.append(value)
        return " ".join(filter(None, parts))

    def _unit(self, log: Log, row: int, value: str) -> str:
        stated = (
            known_unit(_word(log, name, row)) for name in log.states if re.search("unit|uom|einheit", words(name))
        )
        return log.units.get(value) or next(stated, "")

    def _bad(self, log: Log) -> Bools:
        """The rows that a quality column disowns."""
        bad = np.zeros(len(log), bool)
        for name, states in log.states.items():
            if re.search("quality|status|validity", words(name)):
                bad |= np.isin(log[name], [code for code, word in enumerate(states) if _BAD.search(word)])
        return bad


def _word(log: Log, column: str, row: int) -> str:
    code = log[column][row]
    return "" if np.isnan(code) else log.states[column][int(code)]


def _repeats(sample: pl.Series, cells: Cells) -> bool:
    """Tags are words, or a few whole numbers."""
    if cells.kind != "number":
        return True
    numbers = cells.numbers(sample)
    return bool(np.isfinite(numbers).all() and not (numbers % 1).any() and 1 < sample.n_unique() <= len(sample) / 3)


def _vary(table: Table, tags: list[str]) -> bool:
    first = table.sample.select(tags).head(1).cast(pl.String)
    return any(
        pl.concat([first, block.select(tags).drop_nulls().cast(pl.String)]).n_unique() > 1 for block in table.blocks(())
    )
