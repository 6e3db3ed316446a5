"""One machine at one moment, in the terms that pages, the API and the metrics share."""

import math
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from thermotwin.core.alarm import Alarm
from thermotwin.core.asset import Asset, Channel
from thermotwin.core.clock import Clock, duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.event import Quality
from thermotwin.core.forecast import TimeToLimit
from thermotwin.historian.history import History
from thermotwin.historian.status import Latest, Status, Zone


@dataclass(frozen=True)
class Snapshot:
    key: str  # how addresses name the machine
    asset: Asset | None = None
    status: Status = field(default_factory=lambda: Status(written=0.0, running=False))
    alarms: list[Alarm] = field(default_factory=list)  # all that are not over, most pressing first
    clock: Clock = field(default_factory=Clock)
    problem: str | None = None  # why its folder cannot be read

    @classmethod
    def read(cls, key: str, folder: Path) -> "Snapshot":
        """One damaged folder must not take the other machines off the screen."""
        try:
            with History(folder) as history:
                status = history.status() or cls(key).status
                return cls(key, history.asset(), status, history.open_alarms(), history.clock())
        except InputError as error:
            return cls(key, problem=str(error))

    @property
    def name(self) -> str:
        return self.asset.name if self.asset and "name" in self.asset.model_fields_set else self.key

    @property
    def channels(self) -> dict[str, Channel]:
        return self.asset.channels if self.asset else {}

    @property
    def heaters(self) -> dict[str, str]:
        return self.asset.heaters if self.asset else {}

    @cached_property
    def stale(self) -> str | None:
        """Why the values are not current, and what to do; None while they are."""
        if self.status.live:
            return None
        if self.problem or not self.status.written:
            return self.problem or "No run has reported to this folder yet. Start `thermotwin run` on it."
        age = duration_text(round(abs(time.time() - self.status.written)))
        if self.status.running:
            return f"Its run has been silent for {age}. Check the machine itself, then the `thermotwin run` process."
        return f"Its run ended {age} ago, and nothing watches the machine. Start `thermotwin run` again."

    @property
    def state(self) -> str:
        if self.stale:
            return "no live data"
        if self.status.trip:
            return "tripped"
        if not self.status.heaters_enabled:
            return "monitoring"
        return "heating" if self.status.heating else "heat off"

    def latest(self, channel: str) -> Latest:
        return self.status.channels.get(channel, Latest(quality=Quality.MISSING))

    def zone_of(self, sensor: str) -> Zone | None:
        return next((zone for zone in self.status.zones.values() if zone.sensor == sensor), None)

    def related(self, channel: str) -> list[str]:
        """The channel, and what belongs on its trend: a heater's sensor, or the causes of a temperature."""
        if channel in self.heaters:
            return [self.heaters[channel], channel]
        heaters = [heater for heater, sensor in self.heaters.items() if sensor == channel]
        is_temperature = channel in self.channels and self.channels[channel].role == "temperature"
        return [channel, *(heaters or (self.asset.named("input")[:2] if self.asset and is_temperature else ()))]

    def alarm_on(self, channel: str) -> Alarm | None:
        """The most pressing that sounds for a channel or its heater."""
        standing = (alarm for alarm in self.alarms if alarm.sounding)
        return next((a for a in standing if any(channel in (c, self.heaters.get(c)) for c in a.cause.channels)), None)

    @cached_property
    def times_to_limit(self) -> dict[str, TimeToLimit]:
        """For the sensors that have both a forecast and a limit."""
        sensors = self.status.forecast["sensors"] if self.status.forecast else {}
        return {
            name: TimeToLimit(**{key: math.inf if value is None else value for key, value in times.items()})
            for name, sensor in sensors.items()
            if (times := sensor["time_to_limit"])
        }

    @property
    def nearest_in_time(self) -> tuple[str, TimeToLimit] | None:
        """The sensor that may reach its limit first, if any may within the forecast."""
        possible = [item for item in self.times_to_limit.items() if math.isfinite(item[1].earliest_s)]
        return min(possible, key=lambda item: (item[1].expected_s, item[1].earliest_s), default=None)

    @property
    def pressing(self) -> list[Alarm]:
        """Those that sound, and those that came and went unseen."""
        return [alarm for alarm in self.alarms if alarm.sounding or alarm.state == "returned"]
