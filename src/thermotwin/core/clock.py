"""Times and durations as people read them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.names import words

TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_SPELLINGS = {
    "ns": "ns|nanos?(?:econds?)?",
    "us": "[uμ]s|μ s|micros?(?:econds?)?",
    "ms": "ms|msec|millis?(?:econds?)?",
    "s": "s|se[ck](?:s|onds?|unden)?",
    "min": "min(?:s|ut[eo][sn]?)?",
    "h": "h|hrs?|hours?|std|stunden",
    "d": "d|days?|tage",
}
_UNIX_S = (6e8, 4.1e9)  # 1989 to 2099: no log has run for that long, so such a number is a date
_SINCE_1904_S = (3.3e9, 4.1e9)  # as Unix time, after 2074; as LabVIEW counts, 2008 to 2033
_SECONDS_1904_TO_1970 = 2_082_844_800.0
_SERIALS = (32874, 73050)  # the same years, as a spreadsheet's day numbers
_SERIAL_OF_1970 = 25569
_LATEST_S = 2.5e11  # Python's dates end in the year 9999


@dataclass(frozen=True)
class Clock:
    """How a log wrote its times, so that they are shown the same way."""

    dated: bool = False  # Unix time, and not seconds since the log began
    offset_s: float | None = None  # from UTC; None when the log named no zone

    def datetime(self, time: float) -> datetime:
        zone = timezone(timedelta(seconds=self.offset_s or 0))
        moment = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)).astimezone(zone)
        return moment.replace(tzinfo=None) if self.offset_s is None else moment

    def possible(self, time: Floats) -> Floats:
        """The times, with NaN for any that no clock could show."""
        return np.where((time > -_LATEST_S / 5) & (time < _LATEST_S), time, np.nan)

    def text(self, time: float) -> str:
        if self.dated:
            return self.datetime(time).isoformat(sep=" ", timespec="seconds")
        return f"{time:.1f}".removesuffix(".0") + " s"


def duration_text(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1 if seconds < 10 * size else None):g} {unit}"
    return f"{seconds:.3g} s"


def number_scale(values: Floats, name: str, unit: str = "") -> tuple[str, bool, float, float]:
    """What a column of numbers counts: in words, whether it is dated, and the factor and shift that give seconds.

    `unit` is a unit of time, or "serial" for a spreadsheet's day numbers; without it, the name may give one.
    """
    said = words(unit or name)
    stated = next((key for key, spelt in _SPELLINGS.items() if re.search(rf"\b(?:{spelt})\b", said)), None)
    values = values[:200][np.isfinite(values[:200])]
    first = float(values[0]) if len(values) else 0.0
    if _SINCE_1904_S[0] < first < _SINCE_1904_S[1] and not stated:
        return "seconds since 1904", True, 1.0, -_SECONDS_1904_TO_1970
    for key in [stated] if stated else ["s", "ms", "us", "ns"]:
        if _UNIX_S[0] < first * TIME_UNITS[key] < _UNIX_S[1]:
            return f"Unix time in {key}", True, TIME_UNITS[key], 0.0
    # Seconds since midnight reach these numbers too, but they do not advance by ten-thousandths.
    step = np.ptp(values) / (len(values) - 1) if len(values) > 1 else 1.0
    like_days = (
        stated == "d"
        or "date" in said
        or (stated is None and step < 0.05 and not np.allclose(values, values.round(3), 0, 1e-9))
    )
    if unit == "serial" or (_SERIALS[0] < first < _SERIALS[1] and like_days):
        return "spreadsheet day numbers", True, TIME_UNITS["d"], -_SERIAL_OF_1970 * TIME_UNITS["d"]
    return f"elapsed time in {stated or 's'}", False, TIME_UNITS[stated or "s"], 0.0
