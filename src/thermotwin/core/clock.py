"""Times and durations as people read them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone


@dataclass(frozen=True)
class Clock:
    """How a log wrote its times, so that they are shown the same way."""

    dated: bool = False  # Unix time, and not seconds since the log began
    offset_s: float | None = None  # from UTC; None when the log named no zone

    def datetime(self, time: float) -> datetime:
        zone = timezone(timedelta(seconds=self.offset_s or 0))
        moment = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)).astimezone(zone)
        return moment.replace(tzinfo=None) if self.offset_s is None else moment

    def text(self, time: float) -> str:
        if self.dated:
            return self.datetime(time).isoformat(sep=" ", timespec="seconds")
        return f"{time:.1f}".removesuffix(".0") + " s"


def duration_text(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1 if seconds < 10 * size else None):g} {unit}"
    return f"{seconds:.3g} s"
