"""A column's cells as numbers: decimal commas, units after the number, words for "no reading", and status words."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from thermotwin.core.arrays import Floats
from thermotwin.core.names import factor_between, is_temperature, known_unit

MOST_STATES = 200  # a column with more words than this is free text

# Both Python and Polars read these patterns.
_DIGITS = r"[-+−–]? ?(?:\d+(?:[.,'’ ]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = rf"^['=]?\"?(?P<number>{_DIGITS}-?|\({_DIGITS}\))\"?\s*(?P<unit>[^\d\s.,:/+-][^\s]{{0,9}}(?: [CF])?)?$"
_GROUPED = {".": r"^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?$", ",": r"^[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?$"}
_quantity = re.compile(_QUANTITY, re.ASCII | re.DOTALL).match

_NO_READING = re.compile(
    r"[\W_]*|#.*|[-+]?(?:nan|inf(?:inity)?|over\w*|under\w*|o\.?l\.?)|n/?a|n\.a\.|null|none|nil|undefined|missing"
    r"|unknown|unavailable|invalid|bad(?: input)?|err(?:or)?|burn ?out|open(?: ?tc)?|otc"
    r"|no ?(?:data|value|reading|sensor|probe)",
    re.I,
)
_SWITCH = dict.fromkeys(("on", "true", "yes", "ein", "wahr", "vrai", "running", "run"), "1") | dict.fromkeys(
    ("off", "false", "no", "aus", "falsch", "faux", "stopped", "stop"), "0"
)


def number_in(cell: str) -> tuple[str, str] | None:
    """The digits and the unit of a cell such as '23,5' or '23.5 °C'; None if it holds no number."""
    found = _quantity(unicodedata.normalize("NFKC", cell.replace("º", "°")))
    if not found or (found["unit"] and not known_unit(found["unit"])):
        return None
    return found["number"], found["unit"] or ""


def decimal_mark(numbers: list[str]) -> str | None:
    """The mark that these numbers prove. '1,234' and '1.234' prove nothing: either could be a thousand."""
    votes: Counter[str] = Counter()
    for number in numbers:
        if "," in number or "." in number:
            last = max(".,", key=number.rfind)
            other = "," if last == "." else "."
            if number.count(last) > 1:
                votes[other] += 1
            elif not re.match(_GROUPED[other], number):
                votes[last] += 1
    return votes.most_common(1)[0][0] if votes else None


@dataclass
class Cells:
    """How one column's cells become numbers. It remembers the words that it has met from one block to the next."""

    kind: Literal["number", "switch", "status", "text"] = "number"
    unit: str = ""
    decimal: str | None = None  # None: either mark is a decimal mark
    most_states: int = MOST_STATES
    states: dict[str, int] = field(default_factory=dict)
    unread: Counter[str] = field(default_factory=Counter)  # words met among numbers

    @classmethod
    def like(cls, sample: pl.Series, unit: str = "") -> "Cells":
        """For a column that begins as `sample` does."""
        if sample.dtype.is_numeric() or sample.dtype in (pl.Boolean, pl.Null):
            return cls(unit=unit)
        if sample.dtype.is_temporal() or sample.dtype.is_nested() or sample.dtype in (pl.Binary, pl.Object):
            return cls("text")
        cells = [cell.strip() for cell in sample.cast(pl.String).drop_nulls().unique(maintain_order=True)]
        parsed = {cell: number_in(cell) for cell in cells}
        numbers = [number for number in parsed.values() if number]
        said = {cell.lower() for cell, number in parsed.items() if not number and not _NO_READING.fullmatch(cell)}
        if len(numbers) >= len(said) or is_temperature(sample.name, unit):
            suffix = next((known_unit(suffix) for _, suffix in numbers if suffix), "")
            return cls("number", suffix or unit, decimal_mark([digits for digits, _ in numbers]))
        if said <= _SWITCH.keys():
            return cls("switch")
        return cls("status" if len(said) <= MOST_STATES // 4 else "text")

    def numbers(self, cells: pl.Series) -> Floats:
        """NaN where there is no reading."""
        if self.kind == "status":
            return self._codes(cells.cast(pl.String).str.strip_chars())
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return cells.cast(pl.Float64).to_numpy()
        text = cells.cast(pl.String).str.strip_chars()
        if self.kind == "switch":
            text = text.str.to_lowercase().replace_strict(_SWITCH, default=text)
        plain = self._plain(text)
        odd = (plain.is_null() & (text != "")).fill_null(False).arg_true()
        if len(odd):
            plain = plain.scatter(odd, self._written_out(text.gather(odd)))
        return plain.to_numpy()

    def _plain(self, text: pl.Series) -> pl.Series:
        if self.decimal == ",":
            text = text.set(text.str.contains(".", literal=True).fill_null(False), None)
        if self.decimal != ".":
            text = text.str.replace(",", ".", literal=True)
        return text.cast(pl.Float64, strict=False)

    def _written_out(self, text: pl.Series) -> pl.Series:
        """The slow path, for cells with grouped thousands, an unusual minus or a unit."""
        parts = text.str.replace("º", "°").str.normalize("NFKC").str.extract_groups(_QUANTITY).struct.unnest()
        digits = pl.col("number").str.replace("[−–]", "-").str.replace_all("['’ ]", "")
        digits = digits.str.replace(r"^\((.*)\)$|^(.*\d)-$", "-${1}${2}")
        for decimal, pattern in _GROUPED.items():
            group = "," if decimal == "." else "."
            grouped = digits.str.contains(pattern) & (
                digits.str.contains(decimal, literal=True) | (self.decimal == decimal)
            )
            digits = pl.when(grouped).then(digits.str.replace_all(group, "", literal=True)).otherwise(digits)
        suffix = parts["unit"].fill_null("")
        factors = {unit: self._factor(unit) for unit in suffix.unique()}
        values = parts.select(digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)).to_series()
        values = values * suffix.replace_strict(factors, return_dtype=pl.Float64)
        if len(self.unread) < MOST_STATES:
            self.unread.update(
                dict(text.filter(values.is_null()).rename("word").value_counts().sort("word").head(MOST_STATES).rows())
            )
        return values

    def _factor(self, suffix: str) -> float | None:
        """Dashboards export 900 W in one row and 1.2 kW in the next."""
        unit = known_unit(suffix)
        return 1.0 if not suffix or (unit and not self.unit) else factor_between(unit, self.unit)

    def _codes(self, text: pl.Series) -> Floats:
        for word in text.drop_nulls().unique(maintain_order=True).head(self.most_states + 1):
            if word and len(self.states) < self.most_states:
                self.states.setdefault(word, len(self.states))
        if not self.states:
            return np.full(len(text), np.nan)
        return text.replace_strict(self.states, default=None, return_dtype=pl.Float64).to_numpy()
