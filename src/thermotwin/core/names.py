"""What a column's name says: its words, its unit, and which other names mean the same channel."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import TypeVar

from thermotwin.core.units import TEMPERATURE_SCALES

Value = TypeVar("Value")

# U+FFFD is what is left of a degree sign that some earlier program decoded wrongly; "Â°" is another such wreck.
_DEGREE = r"(?:Â?[°º˚∘�]|deg(?:rees?|\.)?[ _]?|grad[ _]?)"
_SCALES = {
    "°C": re.compile(rf"{_DEGREE} ?C|[o*'^?]?C|{_DEGREE}?(?:celsius|centigrade)|cel", re.I),
    "°F": re.compile(rf"{_DEGREE} ?F|[o*'^?]?F|{_DEGREE}?fahrenheit", re.I),
    "K": re.compile(rf"{_DEGREE} ?K|(?-i:K)|kelvin", re.I),
}
_OTHER_UNITS = re.compile(
    r"[mkMµμu]?(?:V|A|W|VA|VAr|Wh|Ah|Hz|Pa|bar|Ω|ohms?|Nm|N|J|g|m|s|l)|V[ad]c|A[ad]c|volts?|amps?|watts?|hPa|psi[ag]?"
    r"|% ?(?:r\.?[hf]\.?)?|pct|percent|rpm|1/min|ppm|lu?x|[gl]pm|[km]ph"
    r"|sec(?:ond)?s?|msec|min(?:ute)?s?|h|hrs?|hours?|days?"
    r"|(?:k?m|mm|l|ml|kg|m3|W)/(?:s|s2|s\^2|min|h|m2|m\^2)",
    re.I,
)
_PREFIXES = {"m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6}
_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]|\{([^{}]*)\}")
_SUFFIX = re.compile(rf"(?:\s*[,/]\s*|\s+in\s+|[\s_]+|(?=[°º]))({_DEGREE} ?[CFK]|[^\s_,/°º]+)$", re.I)
_SERIAL_NUMBER = re.compile(r"\(?\b(?:[A-Z]{2,4} )?S/N:.*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")
_TEMPERATURE = re.compile(
    r"\b(?:\w*te+mp(?:er\w*)?|temp(?!o\b|or|la)\w*|tmp|therm(?:o(?!stat)\w*|istor|al)|ntc|rtd|pt 1000?"
    r"|lampotila|teplota|sicaklik|homerseklet|suhu|темп\w*)\b|温|溫|온도"
)
_SHORT_TEMPERATURE = re.compile(r"^(?:t[cjs]? \d+|t [a-z]{2,}|tc\b|t(?:amb|in|out|oil|case|[cjs])\b|t$)|\btc \d")
_NOT_A_TEMPERATURE = re.compile(r"\b(?:alarm|status|state|id|flag|fault|error|quality|attempts?|power|time|temps)\b")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text.replace("˚", "°").replace("º", "°")).split())


def known_unit(text: str) -> str:
    """The usual spelling of a unit, or "" if the text is not one that we know."""
    text = _plain(text).strip("()[]{} ")
    for symbol, spellings in _SCALES.items():
        if spellings.fullmatch(text):
            return symbol
    return text.upper() if text in ("w", "v", "a") else text if _OTHER_UNITS.fullmatch(text) else ""


def factor_between(unit: str, wanted: str) -> float | None:
    """1000 from kW to W; None unless the units differ by a prefix at most."""
    for theirs, ours in product(_PREFIXES, repeat=2):
        base = unit.removeprefix(theirs)
        if base and (unit, wanted) == (theirs + base, ours + base):
            return _PREFIXES[theirs] / _PREFIXES[ours]
    return None


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """The name's words in lower case, without accents, between single spaces: 'ModTemp1_Avg' is 'mod temp 1 avg'."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(_WORD.findall(unicodedata.normalize("NFC", letters))).casefold()


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str]:
    """The name without its unit, and the unit: from 'T1 (degC)', 'T1 [°C]', 'T1, °C', 'T1/°C' or 'temp_c'."""
    text = _SERIAL_NUMBER.sub("", _plain(name)).strip() or _plain(name)
    for bracket in reversed(list(_BRACKETS.finditer(text))):
        stem = (text[: bracket.start()] + text[bracket.end() :]).strip()
        if (unit := known_unit(bracket[0])) and _fits(stem, unit, set_off=True):
            return stem or text, unit
    if (found := _SUFFIX.search(text)) and (unit := known_unit(found[1])):
        stem = text[: found.start()]
        if _fits(stem, unit, set_off=found[0].lstrip().startswith((",", "/", "in ")), letter=len(found[1]) == 1):
            return stem or text, unit
    return text, known_unit(text) if len(text) > 1 and known_unit(text) in TEMPERATURE_SCALES else ""


def _fits(stem: str, unit: str, set_off: bool, letter: bool = False) -> bool:
    """'temp_f' and 'Time (min)' end in a unit; 'Phase C', 'Temp (B)' and 'Temp Min' end in a label."""
    said = words(stem)
    thermal = bool(_TEMPERATURE.search(said) or _SHORT_TEMPERATURE.search(said) or "ambient" in said)
    if re.fullmatch("min|sec|s|h|hr|day", unit.lower()):
        return bool(re.search("time|zeit|temps|tiempo|elapsed|duration|^t?$", said)) or (
            set_off and unit.lower() != "min"
        )
    if unit not in TEMPERATURE_SCALES and thermal:
        return set_off and (len(unit) > 1 or unit in "V%Ω")
    if set_off or not (letter and unit != "%"):
        return True
    if re.search(r"\b(?:phase|zone|channel|ch|probe|sensor|type|side|cell|winding)$", said):
        return False
    return thermal or bool(
        re.search({"w": "power|loss|load", "v": "volt", "a": "current"}.get(unit.lower(), "$^"), said)
    )


def units_of(names: Iterable[str]) -> dict[str, str]:
    """The units that these names carry. Beside 'Temp_A' and 'Temp_B', 'Temp_C' and 'Temp_F' are labels."""
    names = list(names)
    lettered = {name[:-1].casefold() for name in names if re.search(r"[ _][abdeABDE]$", name)}
    return {name: unit for name in names if (unit := split_unit(name)[1]) and name[:-1].casefold() not in lettered}


@lru_cache(maxsize=4096)
def is_temperature(name: str, unit: str = "") -> bool:
    """Whether the unit, or failing that the name, is a temperature's."""
    if unit:
        return unit in TEMPERATURE_SCALES
    said = words(name)
    return bool(_TEMPERATURE.search(said) or _SHORT_TEMPERATURE.search(said)) and not _NOT_A_TEMPERATURE.search(said)


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_.]|(?<=\w)-(?=\w)", "", _plain(name).casefold())


def _bare(name: str) -> str:
    return _squeezed(split_unit(name)[0])


def match(wanted: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """For each wanted name that has a counterpart, the available name: despite letter case, spaces and unit suffix.

    Exact names are paired first, no name is used twice, and a name that would fit two counterparts gets neither.
    """
    wanted, free = list(wanted), dict.fromkeys(available)
    found = {name: name for name in wanted if name in free}
    for keys in ((_squeezed, _squeezed), (_squeezed, _bare), (_bare, _squeezed), (_bare, _bare)):
        if len(found) == len(wanted):
            break
        groups: dict[str, tuple[list[str], list[str]]] = {}
        for side, names in enumerate((set(wanted) - set(found), free.keys() - set(found.values()))):
            for name in names:
                groups.setdefault(keys[side](name), ([], []))[side].append(name)
        found |= {a[0]: b[0] for a, b in groups.values() if len(a) == len(b) == 1 and _same_quantity(a[0], b[0])}
    return {name: found[name] for name in wanted if name in found}


def _same_quantity(one: str, other: str) -> bool:
    """Temperatures are converted, but nothing else is: 'Power (kW)' must not stand in for 'Power (W)'."""
    units = {split_unit(name)[1] for name in (one, other)} - {""}
    return len({unit.casefold() for unit in units}) < 2 or units <= TEMPERATURE_SCALES.keys()


class ByName(dict[str, Value]):
    """Values by channel. `["t_out"]` finds "t_out (°C)", as it does in a log."""

    def __missing__(self, name: str) -> Value:
        if found := match([str(name)], self):
            return self[found[str(name)]]
        raise KeyError(f"{name!r} is not among {listed(self) or 'these channels, of which there are none'}")


def distinct(names: Iterable[str]) -> list[str]:
    """The names with blanks filled in and repeats numbered, so that each is a column's own."""
    taken: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for position, given in enumerate(names, 1):
        pattern = re.fullmatch(r"\*|\^.*\$", given, re.S)  # Polars would select other columns by such a name
        name = base = f"({given})" if pattern else given or f"column {position}"
        while name in taken:
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base} #{repeats[base]}"
        taken[name] = None
    return list(taken)


def listed(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
