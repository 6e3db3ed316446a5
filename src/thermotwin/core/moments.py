"""A moment as a user types it."""

import math
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING

from thermotwin.core.errors import InputError

if TYPE_CHECKING:  # the command line imports this module, and must not wait for NumPy
    from thermotwin.core.clock import Clock


def parse_moment(text: str, clock: "Clock") -> float:
    """The time that `Clock.text` would show as `text`. A date with no zone is on the log's own clock."""
    with suppress(ValueError, OverflowError):
        if clock.dated:
            moment = datetime.fromisoformat(text.strip())
            return moment.replace(tzinfo=moment.tzinfo or timezone(timedelta(seconds=clock.offset_s or 0))).timestamp()
        if math.isfinite(seconds := float(text.strip().removesuffix("s"))):
            return seconds
    form = "has dates: write it like '2026-07-24 14:30'" if clock.dated else "counts seconds: write it like 3600"
    raise InputError(f"{text!r} is not a time in this log, which {form}.")
