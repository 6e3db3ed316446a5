"""When each device was out, and which of the monitor's events say no more than that."""

from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from thermotwin.core.asset import Asset
from thermotwin.core.event import Event
from thermotwin.devices.plant import Sample

UNSTEADY_OUTAGES, UNSTEADY_S = 5, 600.0  # each may be too short for an alarm of its own
NO_READING = ("open", "intermittent")  # the monitor's kinds of event for that


@dataclass
class _Outage:
    began_s: float  # elapsed
    first: float  # the times of its first and its last row
    last: float


def identity_of(event: Event) -> Hashable:
    return event.raised, event.number


class Outages:
    def __init__(self, asset: Asset) -> None:
        self._devices = {name: channel.device for name, channel in asset.channels.items()}
        self._recent: dict[str | None, deque[_Outage]] = {}
        self._out: set[str] = set()
        self._explained: dict[Hashable, bool] = {}

    def note(self, sample: Sample) -> None:
        for device in sample.problems:
            recent = self._recent.setdefault(device, deque(maxlen=UNSTEADY_OUTAGES))
            if device not in self._out:
                recent.append(_Outage(sample.elapsed_s, sample.time, sample.time))
            recent[-1].last = sample.time
        self._out = set(sample.problems)

    def unsteady(self, sample: Sample) -> list[str]:
        full = {str(device): recent for device, recent in self._recent.items() if len(recent) == UNSTEADY_OUTAGES}
        return [device for device, recent in full.items() if sample.elapsed_s - recent[0].began_s < UNSTEADY_S]

    def unexplained(self, events: Sequence[Event], sample: Sample) -> list[Event]:
        """To the monitor a lost device is many dead sensors, even for a while after it is back."""
        self._explained = {identity_of(event): self._explains(event, sample) for event in events}
        return [event for event in events if not self._explained[identity_of(event)]]

    def _explains(self, event: Event, sample: Sample) -> bool:
        channels = [name for name in event.channels if name in self._devices]
        dead_anyway = any(sample.readings[name].gap and self._devices[name] not in self._out for name in channels)
        if event.kind not in NO_READING or dead_anyway:
            return False
        outages = (outage for name in channels for outage in self._recent.get(self._devices[name], ()))
        return self._explained.get(identity_of(event), any(each.first <= event.raised <= each.last for each in outages))
