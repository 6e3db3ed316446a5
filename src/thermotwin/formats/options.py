"""What a user may tell the reader, and how much it will read."""

import codecs
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from thermotwin.core.clock import TIME_UNITS
from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent
from thermotwin.core.stamps import ORDERS, offset_in

GB = 10**9
MOST_FILES = 10_000
MOST_COLUMNS = 5_000
MOST_LINE = 1_000_000  # characters
MOST_BYTES = 64 * GB  # of one file, unpacked
MOST_BYTES_WHOLE = 8 * GB  # of the files that are held in memory together
MOST_VALUES = 500_000_000  # rows × channels held in memory together: 4 GB
MOST_WORKBOOK_BYTES = GB  # unpacked; a workbook is always loaded whole
MOST_WORKBOOK_CELLS = 50_000_000  # of a sheet, blank ones included
MOST_EXPANSION = 300  # of an archive; logs shrink 5 to 100 times

SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadWarning(UserWarning):
    """The reader had to guess, or left rows out."""


def _warn(text: str) -> None:
    warnings.warn(text, ReadWarning, stacklevel=4)


@dataclass(frozen=True)
class Options:
    """Each overrides one of the reader's decisions. docs/logs.md describes them."""

    time: str | Sequence[str] = ()
    time_unit: str | None = None
    date_order: str | None = None
    utc_offset: str | None = None
    interval: float | None = None
    row_order: str | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    tag: str | Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[float] = ()
    keep_sentinels: bool = False
    remark: Callable[[str], None] = _warn
    progress: Progress = silent

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        names = [option.name for option in fields(cls)]
        if unknown := given.keys() - names:
            raise InputError(f"There is no reading option {min(unknown)!r}. There are: {', '.join(names)}.")
        options = {name: value for name, value in given.items() if value is not None}
        options |= {name: [options[name]] for name in ("time", "tag") if isinstance(options.get(name), str)}
        if "separator" in options:
            options["separator"] = SEPARATORS.get(options["separator"], options["separator"])
        return cls(**options)

    def __post_init__(self) -> None:
        choices = {
            "time_unit": (*TIME_UNITS, "serial"),
            "date_order": ORDERS,
            "row_order": ("written", "reversed", "sorted"),
            "decimal": (".", ","),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise InputError(f"{name} cannot be {getattr(self, name)!r}. Use one of: {' '.join(allowed)}")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n\0'):
            raise InputError(f"{self.separator!r} cannot be the separator. Give one character, or tab, or space.")
        if self.interval is not None and not 0 < self.interval < math.inf:
            raise InputError("The time between rows must be a positive number of seconds.")
        if self.header is not None and self.header < 0:
            raise InputError("The header row is a line number counted from 1, or 0 for none.")
        if self.utc_offset is not None and self.offset_s is None:
            raise InputError(f"{self.utc_offset!r} is not an offset from UTC. Write it like +01:00 or -08:00.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except (LookupError, UnicodeError):
            raise InputError(f"There is no text encoding {self.encoding!r}. Try utf-8, cp1252 or shift_jis.") from None

    @property
    def offset_s(self) -> float | None:
        return offset_in(self.utc_offset or "")
