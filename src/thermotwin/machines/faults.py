"""Sensor faults, laid over a whole log or over a running machine's readings."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log

SensorFaultKind = Literal["bias", "drift", "open", "intermittent", "noise", "stuck"]
SENSOR_FAULTS: tuple[SensorFaultKind, ...] = get_args(SensorFaultKind)

LOOSE_SHARE = 0.1  # of each span, a loose contact is open for this much


@dataclass(frozen=True)
class SensorFault:
    """From `onset` until `end`, a sensor that should read x reads:

    bias          x + size
    drift         x + size × (time since the onset) / span_s
    open          0
    intermittent  0 for the first tenth of every span_s, and otherwise x
    noise         x + Laplace noise whose standard deviation is size
    stuck         its first reading
    """

    kind: SensorFaultKind
    channel: str
    onset: float
    end: float = math.inf
    size: float = 5.0
    span_s: float = 600.0

    def __post_init__(self) -> None:
        if self.kind not in SENSOR_FAULTS:
            raise InputError(f"There is no sensor fault {self.kind!r}. Choose from: {', '.join(SENSOR_FAULTS)}.")
        if not (self.onset < self.end and self.span_s > 0 and math.isfinite(self.size)):
            raise InputError(f"The {self.kind} fault needs an end after its onset, a positive span and a finite size.")

    def active(self, time: Floats) -> Bools:
        return (time >= self.onset) & (time < self.end)

    def start(self, seed: int = 0) -> "FaultySensor":
        return FaultySensor(self, np.random.default_rng(seed))


@dataclass
class FaultySensor:
    """A fault as it runs. A whole log and one row at a time give the same readings."""

    fault: SensorFault
    random: np.random.Generator
    held: float = math.nan

    def read(self, time: Floats, healthy: Floats) -> Floats:
        """What the sensor reads at these times, in place of the `healthy` readings."""
        active = self.fault.active(time)
        readings = np.array(healthy, dtype=float)
        readings[active] = self._distort(time[active] - self.fault.onset, readings[active])
        return readings

    def _distort(self, age_s: Floats, healthy: Floats) -> Floats | float:
        size, spans = self.fault.size, age_s / self.fault.span_s
        match self.fault.kind:
            case "bias":
                return healthy + size
            case "drift":
                return healthy + size * spans
            case "open":
                return 0.0
            case "intermittent":
                return np.where(spans % 1 < LOOSE_SHARE, 0.0, healthy)
            case "noise":
                return healthy + self.random.laplace(0, abs(size) / math.sqrt(2), len(healthy))
            case "stuck":
                if math.isnan(self.held):
                    self.held = next(iter(healthy[np.isfinite(healthy)]), math.nan)
                return self.held


def inject(log: Log, faults: Iterable[SensorFault], seed: int = 0) -> Log:
    """A copy of the log, as faulty sensors would have written it."""
    columns = dict(log.columns)
    for index, fault in enumerate(faults):
        name = log.channel(fault.channel)
        columns[name] = fault.start(seed + index).read(log.time, columns[name])
    return replace(log, columns=columns)
