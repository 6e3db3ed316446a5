"""How hot it will get, and how long is left until a limit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock, duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.names import ByName, match
from thermotwin.core.units import scale_of

COVERAGE = 0.9  # the share of outcomes that lie between `low` and `high`


class TimeToLimit(NamedTuple):
    """Seconds until the top of the interval, the forecast and the bottom of it reach a limit; infinite if never."""

    earliest_s: float
    expected_s: float
    latest_s: float

    def __str__(self) -> str:
        if self.expected_s == 0:
            return "now"
        if math.isinf(self.earliest_s):
            return "not within the forecast"
        earliest = duration_text(self.earliest_s)
        if math.isinf(self.expected_s):
            return f"not expected, but possible in {earliest}"
        expected = duration_text(self.expected_s)
        if math.isinf(self.latest_s):
            return f"in about {expected} ({earliest} at the soonest)"
        return f"in about {expected} ({earliest} to {duration_text(self.latest_s)})"


def first_crossing(leads: Floats, curve: Floats, limit: float) -> float:
    """When a curve of straight pieces first reaches the limit."""
    above = np.flatnonzero(curve >= limit)
    if not above.size:
        return math.inf
    piece = slice(max(above[0] - 1, 0), above[0] + 1)
    return float(np.interp(limit, curve[piece], leads[piece]))


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each temperature's curve and its 90% interval. Lead 0 is the last validated reading."""

    origin: float  # the time of the last row
    leads: Floats  # seconds ahead
    mean: dict[str, Floats]
    low: dict[str, Floats]
    high: dict[str, Floats]
    substituted: tuple[str, ...] = ()  # sensors whose estimate stands in for the reading
    overheating: tuple[str, ...] = ()  # sensors whose forecast follows heat that the load does not explain
    limits: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    clock: Clock = field(default_factory=Clock)

    def time_to_limit(self, name: str, limit: float | None = None) -> TimeToLimit:
        """For this limit, or the one that the model keeps."""
        if limit is None and not match([name], self.limits):
            raise InputError(f"The model keeps no limit for {name!r}. Give one, as in time_to_limit({name!r}, 65).")
        level = ByName(self.limits)[name] if limit is None else limit
        curves = (self.high[name], self.mean[name], self.low[name])
        return TimeToLimit(*(first_crossing(self.leads, curve, level) for curve in curves))

    def in_units(self, units: Mapping[str, str], clock: Clock) -> "Forecast":
        """A forecast and limits in °C, as a log with these units and this clock would show them."""
        scales = {name: scale_of(units.get(name, "")) for name in self.mean}

        def convert(celsius: dict[str, Any]) -> dict[str, Any]:
            return ByName({name: scales[name].from_celsius(celsius[name]) for name in scales if name in celsius})

        return replace(
            self,
            mean=convert(self.mean),
            low=convert(self.low),
            high=convert(self.high),
            limits=convert(self.limits),
            units={name: scale.symbol for name, scale in scales.items()},
            clock=clock,
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain numbers and lists. A limit that is not reached has None for its time."""
        sensors: dict[str, dict[str, Any]] = {}
        for name in self.mean:
            sensors[name] = {
                "unit": self.units.get(name, ""),
                "mean": self.mean[name].tolist(),
                "low": self.low[name].tolist(),
                "high": self.high[name].tolist(),
                "substituted": name in self.substituted,
                "overheating": name in self.overheating,
                "limit": self.limits.get(name),
                "time_to_limit": None,
            }
            if name in self.limits:
                times = self.time_to_limit(name)._asdict().items()
                sensors[name]["time_to_limit"] = {key: None if math.isinf(time) else time for key, time in times}
        return {"origin": self.origin, "leads": self.leads.tolist(), "sensors": sensors}
