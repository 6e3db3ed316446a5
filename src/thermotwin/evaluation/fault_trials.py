"""One trial: a fault laid over a stretch of healthy log, and what the monitor made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.event import Event
from thermotwin.core.log import Log
from thermotwin.diagnosis.monitor import Monitor
from thermotwin.machines.faults import SENSOR_FAULTS, SensorFault, SensorFaultKind, inject

# Real heat: under one sensor, under a group, and under a group whose first sensor sticks as it begins.
Kind = SensorFaultKind | Literal["hotspot", "overheat", "masked"]
Answer = Literal["right", "undetermined", "wrong", "missed"]

DROPOUTS = 5  # in an intermittent fault
TIME_CONSTANTS = 4  # of the extra heat, that pass while it lasts: it ends at 98% of its size


class Outcome(NamedTuple):
    answer: Answer
    delay_s: float = np.nan


@dataclass(frozen=True, eq=False)
class Stretch:
    """Healthy rows whose times rise. A fault begins at row `onset`, and lasts to the end."""

    monitor: Monitor
    log: Log
    onset: int
    seed: int

    @property
    def lasting_s(self) -> float:
        return float(self.log.time[-1] - self.log.time[self.onset - 1])

    def suits(self, kind: Kind, channels: Sequence[str], size: float) -> bool:
        """A sensor must have readings to spoil, and one that sticks at the true temperature is not in error."""
        during = [self.log[name][self.onset :] for name in channels]
        if not all(np.isfinite(readings).any() for readings in during):
            return False
        known = during[0][np.isfinite(during[0])]
        return kind != "stuck" or bool(np.abs(known - known[0]).max() >= size / 2)

    def trial(self, kind: Kind, channels: Sequence[str], size: float) -> Outcome:
        """`size` is in the log's unit."""
        events = self.monitor.diagnose(self.spoilt(kind, channels, size)).events
        time = self.log.time[self.onset :]
        witnesses = channels[1:] if kind == "masked" else channels
        faulty, clean = (in_alarm(time, naming(each, witnesses)) for each in (events, self._false_alarms))
        # A monitor that alarms anyway has found nothing, unless the fault at least doubles its time in alarm.
        if faulty.sum() <= 2 * clean.sum():
            return Outcome("missed")
        usual = {_identity(event) for event in self._false_alarms}
        new = [event for event in events if _identity(event) not in usual]
        return Outcome(_answer(kind, channels, new), float(time[np.argmax(faulty & ~clean)] - time[0]))

    def spoilt(self, kind: Kind, channels: Sequence[str], size: float) -> Log:
        onset, lasting_s = self.log.time[self.onset], self.lasting_s
        if kind in SENSOR_FAULTS:
            span_s = lasting_s / DROPOUTS if kind == "intermittent" else lasting_s
            sign = -1 if self.seed % 2 else 1
            fault = SensorFault(kind, channels[0], onset, size=sign * size, span_s=span_s)
            return inject(self.log, [fault], self.seed)
        heat = size * -np.expm1(-TIME_CONSTANTS * np.maximum(self.log.time - onset, 0) / lasting_s)
        shares = np.random.default_rng(self.seed).uniform(0.85, 1, len(channels))  # no two spots warm quite alike
        hot = {name: self.log[name] + heat * share for name, share in zip(channels, shares / shares.max(), strict=True)}
        log = replace(self.log, columns={**self.log.columns, **hot})
        return inject(log, [SensorFault("stuck", channels[0], onset)]) if kind == "masked" else log

    @cached_property
    def _false_alarms(self) -> list[Event]:
        return self.monitor.diagnose(self.log).events


def naming(events: Sequence[Event], channels: Sequence[str]) -> list[Event]:
    return [event for event in events if set(event.channels) & set(channels)]


def in_alarm(time: Floats, events: Sequence[Event]) -> Bools:
    alarmed = np.zeros(len(time), bool)
    for event in events:
        alarmed[slice(*np.searchsorted(time, [event.raised, np.inf if event.end is None else event.end]))] = True
    return alarmed


def _identity(event: Event) -> tuple[object, ...]:
    return event.raised, event.verdict, event.channels


def _answer(kind: Kind, channels: Sequence[str], events: Sequence[Event]) -> Answer:
    """Wrong is what would mislead: an honest sensor blamed, or a broken one taken for the equipment."""
    blamed = {name for event in events if event.verdict == "sensor" for name in event.channels}
    broken = set() if kind in ("hotspot", "overheat") else {channels[0]}
    equipment = [event for event in events if event.verdict == "equipment"]
    if blamed - broken or (kind in SENSOR_FAULTS and equipment):
        return "wrong"
    return "right" if (blamed if kind in SENSOR_FAULTS else naming(equipment, channels)) else "undetermined"
