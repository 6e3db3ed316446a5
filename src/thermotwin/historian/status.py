"""The present state of a run, which it rewrites several times a second."""

import time
from dataclasses import dataclass, field
from typing import Any

from thermotwin.core.alarm import Cause
from thermotwin.core.heating import Segment

SILENT_AFTER_S = 5.0  # a live run writes its status at least once a second


@dataclass(frozen=True)
class Latest:
    """One channel on the last row. None where there is no such value."""

    reading: float | None = None
    quality: int = 0  # a `Quality`
    gap: int = 0  # a `Gap`: why there is no reading
    estimate: float | None = None
    band: float | None = None
    validated: float | None = None


@dataclass(frozen=True)
class Zone:
    sensor: str
    bounds: tuple[float, float]  # of the set points that are accepted
    command: float | None  # None unless the run drives it
    target: float | None = None  # the set point that was asked for
    setpoint: float | None = None  # the one in force, which differs on a ramp or a profile
    profile: tuple[Segment, ...] = ()  # the segments still to come
    asked: tuple[Segment, ...] | None = None  # what a person put in place of the asset file's set point


@dataclass(frozen=True)
class Fault:
    description: str
    on: bool


@dataclass(frozen=True)
class Status:
    written: float  # on the computer's clock
    time: float | None = None  # of the last row
    running: bool = True  # False once the run has ended in good order; after a crash it stays True
    channels: dict[str, Latest] = field(default_factory=dict)
    devices: dict[str, str | None] = field(default_factory=dict)  # each one's problem, if it has one
    heaters_enabled: bool = False
    heating: bool = False
    trip: Cause | None = None
    controller: str = ""
    zones: dict[str, Zone] = field(default_factory=dict)  # by heater
    forecast: dict[str, Any] | None = None  # as `Forecast.to_dict` gives it
    unfamiliar: bool = False
    periods: int = 0
    overruns: int = 0  # periods that were missed
    faults: dict[str, Fault] = field(default_factory=dict)  # that a simulated machine can be given

    @property
    def live(self) -> bool:
        """A run is behind this status now."""
        return self.running and abs(time.time() - self.written) < SILENT_AFTER_S
