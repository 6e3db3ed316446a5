"""Dates and times of day, as loggers and spreadsheets write them, into seconds.

Each value's own digits and punctuation give its format, and Polars then parses every value of that shape at once.
Only the order of day, month and year cannot be seen in one value: `date_order` decides it from the whole column.
"""

import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from thermotwin.core.arrays import Floats

DAY_S = 86400.0
ORDERS = ("dmy", "mdy", "ymd")
MOST_DATES = 5000  # that one block adds to the evidence
MOST_SHAPES = 24  # of stamps in one block

_MONTHS = (
    "jan|jän|ene|gen", "feb|fév|fev", "mar|mär|mrz|mrt", "apr|avr|abr", "may|mai|mei|mag", "jun|juin|giu",
    "jul|juil|lug", "aug|aoû|aou|ago", "sep|set", "oct|okt|ott|out", "nov", "dec|dez|déc|dic",
)  # fmt: skip
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-zéû]*\.?"
# Abbreviations that name one offset only. Others, such as CST and IST, are dropped, and the clock stays as written.
_ZONES = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3,
    "JST": 9, "KST": 9, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
_TIME = (
    r"(?P<hour>\d{1,2})(?P<mark>[:.h-])(?P<minute>\d{1,2})(?:[:.-](?P<second>\d{1,2})(?P<fraction>[.,:]\d+)?)?"
    r"(?P<half> ?[ap]\.? ?m\b\.?)?"
)
_ZONE = r"(?P<zone> ?(?:UTC|GMT)? ?[-+]\d{1,2}(?::?\d\d)?(?: \(?[a-z ]+\)?)?| ?(?-i:[A-Z]{1,5}))?"
_DATED = re.compile(
    r"(?P<lead>'|[a-z]{2,9}\.?,? )??"
    rf"(?P<date>(?P<a>\d{{4}}|\d\d?|{_MONTH})(?P<ab>[-/.年 ] ?)(?P<b>\d\d?|{_MONTH})(?P<bc>[-/.月, ] ?)"
    r"(?P<c>\d{4}|\d\d?))"
    rf"(?P<gap>[.日]?(?:[T_:-]|,? +(?:[-@] |at )?|,)?)(?:(?<!\d){_TIME}{_ZONE})?",
    re.I | re.ASCII,
)
_COMPACT = re.compile(
    r"(?:19|20)\d\d[01]\d[0-3]\d(?:(?P<gap>[T_ -]?)[0-2]\d(?P<mark>:?)[0-5]\d(?P<second>:?[0-5]\d)?(?P<z>Z?))?"
)
# Both Python and Polars read these.
_YEAR_LAST = r"(\d\d:\d\d:\d\d(?: [A-Z]{3,4})?) (\d{4})$"
_SPAN = (
    r"(?i)^'?(?P<sign>-)?(?:(?P<days>\d+)(?: ?d(?:ays?)?,? ?|[ .:]))??"
    r"(?P<first>\d+):(?P<second>\d\d?)(?::(?P<third>\d\d?))?"
    r"(?:[.,:](?P<fraction>\d+))? ?(?:(?P<half>[ap])\.? ?m\.?)?$"
)
_span = re.compile(_SPAN, re.ASCII).match


def _spaced(text: str) -> str:
    return re.sub(_YEAR_LAST, r"\2 \1", " ".join(text.split()))


def _dated(text: str) -> re.Match[str] | None:
    found = _DATED.fullmatch(_spaced(text))
    if found and found["a"].isdigit() and found["b"].isdigit():
        marks = found["ab"][0] + found["bc"][0]
        if marks not in ("--", "//", "..", "年月"):  # "1 234,56" is a number
            return None
    return found


def kind_of(text: str) -> str:
    """'date' for a date, 'stamp' for a date with a time, 'span' for a time of day or a duration, or ''."""
    if len(text) > 64:
        return ""
    if found := _dated(text):
        return "stamp" if found["hour"] else "date"
    return "span" if _span(text) else "" if not _COMPACT.fullmatch(text) else "stamp" if len(text) > 8 else "date"


def offset_in(text: str) -> float | None:
    """Seconds from UTC in a header such as 'Date Time, GMT-08:00' or 'Time (UTC)', or in '+01:00'."""
    if found := re.search(r"(?:^ ?|UTC ?|GMT ?)([-+−])(\d\d?)(?::?(\d\d))?(?!\d)", text, re.I):
        size = 3600.0 * int(found[2]) + 60 * int(found[3] or 0)
        return (size if found[1] == "+" else -size) if size <= 15 * 3600 else None
    named = [word for word in re.findall("[A-Z]+", text.replace("utc", "UTC")) if word in _ZONES]
    return 3600.0 * _ZONES[named[0]] if named else None


def offset_of(stamp: str) -> float | None:
    """The offset from UTC that a stamp ends with."""
    found = _dated(stamp)
    return offset_in(found["zone"] or "") if found else 0.0 if stamp.endswith("Z") else None


class Order(NamedTuple):
    order: str
    sure: bool


def order_matters(stamp: str) -> bool:
    found = _dated(stamp)
    return bool(found and found["a"].isdigit() and found["b"].isdigit() and len(found["a"]) < 4)


def dates_in(text: pl.Series) -> list[tuple[int, int, int]]:
    """The three numbers of each date that does not begin with its year, once for each run of rows."""
    heads = text.str.strip_chars_start().str.head(12).rle().struct.field("value").drop_nulls()
    parts = heads.str.extract_groups(r"^'?([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4}|[0-9]{1,2})")
    runs = parts.rle().struct.field("value").struct.unnest().drop_nulls()
    return [(int(a), int(b), int(c)) for a, b, c in runs.head(MOST_DATES).rows()]


def _day(numbers: tuple[int, int, int], order: str) -> int | None:
    day, month, year = (numbers[order.index(part)] for part in "dmy")
    try:
        return date(year + 2000 * (year < 100), month, day).toordinal()
    except ValueError:
        return None


def date_order(dates: Sequence[tuple[int, int, int]], example: str) -> Order:
    """The order under which most dates exist, and the log jumps least from each to the next."""
    found = _dated(example)
    mark, twelve_hours = (found["ab"][0], found["half"]) if found else ("/", None)
    customary = ("mdy", "dmy", "ymd") if twelve_hours or mark == "/" else ORDERS
    if example.startswith("'") or (mark == "-" and all(year < 100 for _, _, year in dates)):
        customary = ("ymd", "dmy", "mdy")
    days = {order: [_day(numbers, order) for numbers in dates] for order in customary}
    steps = {order: [abs(b - a) for a, b in pairwise(filter(None, days[order]))] for order in customary}
    best = min(customary, key=lambda order: (days[order].count(None), sum(steps[order])))
    rivals = [o for o in customary if days[o].count(None) == days[best].count(None) and days[o] != days[best]]
    continuous = 1 in steps[best] and bool(found and found["hour"])
    return Order(best, all(continuous and sum(steps[rival]) > sum(steps[best]) for rival in rivals))


def _format(found: re.Match[str], order: str) -> str:
    if len(found["a"]) == 4:
        order = "ymd"
    elif not found["a"].isdigit():
        order = "mdy"
    elif not found["b"].isdigit():
        order = "dmy"
    year = "%Y" if len(found["abc"[order.index("y")]]) == 4 else "%y"
    a, b, c = ({"d": "%d", "m": "%m", "y": year}[part] for part in order)
    layout = a + found["ab"] + b + found["bc"] + c + found["gap"]
    if found["hour"]:
        layout += ("%I" if found["half"] else "%H") + found["mark"] + "%M"
        layout += found.string[found.end("minute")] + "%S" if found["second"] else ""
        layout += _fraction_format(found["fraction"]) + (" %p" if found["half"] else "")
    return layout


def _fraction_format(fraction: str | None) -> str:
    """Polars parses a fixed number of digits six times as fast as any number of them."""
    digits = len(fraction) - 1 if fraction else 0
    return f".%{digits}f" if digits in (3, 6, 9) else "%.f" if digits else ""


def _like(text: pl.Series, example: str, order: str) -> pl.Series:
    """Microseconds of the values that have the example's shape, and null for the rest."""
    if compact := _COMPACT.fullmatch(example):
        seconds = f"{compact['mark']}%S" if compact["second"] else ""
        of_day = f"{compact['gap']}%H{compact['mark']}%M{seconds}{compact['z']}"
        return _parsed(text, "%Y%m%d" + of_day * (len(example) > 8))
    found = _dated(example)
    assert found is not None
    if found.string != example:
        text = text.str.replace_all(r"\s+", " ").str.strip_chars().str.replace(_YEAR_LAST, "${2} ${1}")
    if found["lead"]:
        text = text.str.replace(r"^(?:'|\p{L}+\.?,? )", "")
    if not (found["a"] + found["b"]).isdigit():
        for number, month in enumerate(_MONTHS, 1):
            dot = "" if "." in found["ab"] + found["bc"] else r"\.?"
            text = text.str.replace(rf"(?i)\b(?:{month})\p{{L}}*{dot}", f"{number:02}")
    if zone := found["zone"]:
        text = text.set(~text.str.ends_with(zone).fill_null(False), None).str.strip_suffix(zone)
    if found["half"]:
        text = text.str.replace(r"(?i) ?([ap])\.? ?m\.?$", " ${1}M")
    if found["fraction"] and found["fraction"][0] != ".":
        text = text.str.replace(r"([:.]\d\d?[:.]\d\d?)[,:](\d+(?: .M)?)$", "${1}.${2}")
    if found["hour"] == "24":  # the end of the day
        text = text.set(~text.str.contains(r"[ T]24:").fill_null(False), None).str.replace("([ T])24:", "${1}23:")
    shift_s = 3600 * (found["hour"] == "24") - (offset_in(zone or "") or 0)
    return _parsed(text, _format(found, order)) + int(1e6 * shift_s)


def _parsed(text: pl.Series, layout: str) -> pl.Series:
    moments = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False).cast(pl.Int64)
    year_1000 = -30_610_224_000_000_000  # "%Y" would take a two-digit year at its word
    return moments.set((moments < year_1000).fill_null(False), None)


def dated_seconds(text: pl.Series, order: str) -> Floats:
    """Unix time of each stamp, taking one with no zone as UTC; NaN where the text is no stamp."""
    seconds = np.full(len(text), np.nan)
    left = np.arange(len(text))
    for _ in range(MOST_SHAPES):
        example = next((cell for cell in text.head(1) if cell and kind_of(cell) in ("date", "stamp")), None)
        if example is None:
            shapes = text.str.replace_all("[0-9]", "0").arg_unique().head(1000)
            example = next((cell for cell in text.gather(shapes) if cell and kind_of(cell) in ("date", "stamp")), None)
        if example is None:
            break
        seconds[left] = _like(text, example, order).to_numpy() / 1e6
        failed = np.isnan(seconds[left])
        if not failed.any():
            break
        again = pl.Series(failed) & (text != example).fill_null(False)
        text, left = text.filter(again), left[again.to_numpy()]
    return seconds


def span_seconds(text: pl.Series, minutes_first: bool = False) -> Floats:
    """Seconds in times of day or durations: '14:02', '2:02:11 PM', '1d 03:00:00', and '02:11.5' (minutes first)."""
    parts = text.str.strip_chars().str.extract_groups(_SPAN).struct.unnest()
    days, first, second, third = (
        pl.col(n).cast(pl.Float64, strict=False) for n in ("days", "first", "second", "third")
    )
    half = pl.col("half").str.to_lowercase()
    hours = pl.when(half.is_null()).then(first).otherwise(first % 12 + 12 * (half == "p"))
    short = third.is_null() & (pl.col("fraction").is_not_null() | minutes_first)
    whole = pl.when(short).then(60 * first + second).otherwise(3600 * hours + 60 * second + third.fill_null(0))
    fraction = ("0." + pl.col("fraction")).cast(pl.Float64, strict=False).fill_null(0)
    sign = pl.when(pl.col("sign").is_null()).then(1).otherwise(-1)
    return parts.select(sign * (DAY_S * days.fill_null(0) + whole + fraction)).to_series().to_numpy()
