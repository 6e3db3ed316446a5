"""A machine's readings over time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.names import listed, match


@dataclass(frozen=True)
class Decision:
    """Something that the reader settled about a file."""

    topic: str
    text: str
    option: str = ""  # the one that overrides it
    doubtful: bool = False  # a guess, or rows left out: said aloud whenever the file is read


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Channels of float64 readings, each in the file's own unit and NaN where there is none, against seconds."""

    time: Floats
    columns: Mapping[str, Floats]
    units: Mapping[str, str] = field(default_factory=dict)  # temperatures: "°C", "°F" or "K"
    clock: Clock = field(default_factory=Clock)
    source: str = "the log"  # how messages name it
    # A status column holds codes 0, 1, ...; these are the words that they stand for.
    states: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    decisions: tuple[Decision, ...] = ()

    def __repr__(self) -> str:
        span = f", {self.clock.text(self.time[0])} to {self.clock.text(self.time[-1])}" if len(self) else ""
        return f"<Log of {len(self):,} rows{span}: {listed(self.columns)}>"

    @property
    def channels(self) -> list[str]:
        return list(self.columns)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, name: str) -> Floats:
        return self.columns[self.channel(name)]

    def __contains__(self, name: str) -> bool:
        return bool(match([name], self.columns))

    def channel(self, name: str) -> str:
        """This log's own spelling of a channel's name."""
        if name in self.columns:
            return name
        if found := match([str(name)], self.columns):
            return found[str(name)]
        raise InputError(f"{self.source} has no channel {name!r}. It has: {listed(self.columns, 40)}.")

    def rows(self, which: Any) -> "Log":
        """The rows that a slice or a mask picks."""
        return replace(self, time=self.time[which], columns={name: v[which] for name, v in self.columns.items()})

    @classmethod
    def from_frame(cls, frame: Any, time: str | None = None, units: Mapping[str, str] | None = None) -> "Log":
        """From a pandas or Polars table, row for row.

        `time` names the time column, or a pandas index; by default it is a pandas index of times, or else the first
        column. `units` adds to the units that the names carry.
        """
        from thermotwin.core.frames import log_of

        return log_of(frame, time, units or {})
