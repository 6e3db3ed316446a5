"""A machine's readings over time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Log:
    """Channels of float64 readings, each in the file's own unit and NaN where there is none, against seconds."""

    time: Floats
    columns: Mapping[str, Floats]
    units: Mapping[str, str] = field(default_factory=dict)  # temperatures: "°C", "°F" or "K"
    clock: Clock = field(default_factory=Clock)
    source: str = "the log"  # how messages name it
    # A status column holds codes 0, 1, ...; these are the words that they stand for.
    states: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def channels(self) -> list[str]:
        return list(self.columns)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, name: str) -> Floats:
        if name not in self.columns:
            raise InputError(f"{self.source} has no channel {name!r}. It has: {', '.join(self.columns)}.")
        return self.columns[name]

    def rows(self, which: Any) -> "Log":
        """The rows that a slice or a mask picks."""
        return replace(self, time=self.time[which], columns={name: v[which] for name, v in self.columns.items()})

    @classmethod
    def from_frame(cls, frame: Any, time: str) -> "Log":
        """From a pandas or Polars table."""
        stamps = frame[time].to_numpy()
        dated = stamps.dtype.kind == "M"
        seconds = stamps.astype("datetime64[us]").astype(np.int64) / 1e6 if dated else stamps.astype(float)
        columns = {name: frame[name].to_numpy().astype(float) for name in frame.columns if name != time}
        return cls(seconds, columns, clock=Clock(dated))
