"""The heaters of a live run: driven through the control period, or only watched."""

import math
from collections.abc import Sequence
from dataclasses import replace

from thermotwin.control.period import ControlPeriod
from thermotwin.control.zones import watcher_of
from thermotwin.core.alarm import Cause
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.gap import Gap
from thermotwin.core.heating import Segment
from thermotwin.devices.plant import Sample
from thermotwin.historian.status import Status, Zone
from thermotwin.runtime.annunciator import Condition
from thermotwin.safety.trip import Trip

_ALARMED_ELSEWHERE = ("no_reading", "stale_reading", "over_temperature")
TRIPPED = "Heat tripped off. "
INTERRUPTED = Trip(
    "interrupted",
    (),
    "The last run ended without warning while it was heating: it was killed, it failed, or the power went.",
    "Check the machine, then reset the trip and start the heat.",
)
UNSTOPPABLE = Trip(
    "unstoppable",
    (),
    "Nobody could have stopped the heat: the data folder is gone, read-only or not answering.",
    "Mend the folder or its disk, then restart the run.",
)


class Heat:
    """Watching only: the interlocks raise alarms, and nothing is commanded. A trip from an earlier run is kept."""

    enabled = heating = in_touch = False
    was_stopped = False  # by anyone, at any time in this run: a start that is still to come is then called off
    lost_outputs: Sequence[str] = ()  # heaters that have long confirmed no command

    def __init__(self, asset: Asset) -> None:
        self.asset = asset
        self.commands: dict[str, float] = {}
        self.asked: dict[str, tuple[Segment, ...]] = {}  # by heater
        self._interlock = watcher_of(asset)
        self._elapsed_s: float | None = None
        self._heard: dict[str, tuple[float, float]] = {}  # each channel's last answer, and when it was measured
        self._first: dict[str, Trip] = {}  # of each kind that stands
        self._channels = {*asset.heaters, *asset.heaters.values()}
        for heater in asset.heaters:
            loop = asset.channels[heater].loop
            self._channels |= {*loop.feedforward, *filter(None, [loop.voltage])}

    @property
    def trip(self) -> Cause | None:
        if (trip := self._interlock.trip) is None:
            return None
        return Cause("trip", trip.kind, trip.channels, "high", TRIPPED + trip.evidence, trip.advice)

    @property
    def setpoints(self) -> dict[str, float]:
        """By sensor, while heating."""
        return {}

    def restore(self, status: Status, before: Asset) -> None:
        """Take over from the last run's status, and the asset that it used."""
        if trip := status.trip:
            self._interlock.latch(Trip(trip.kind, trip.channels, trip.evidence.removeprefix(TRIPPED), trip.advice))
        if status.running and status.heating:
            self._interlock.latch(INTERRUPTED)
        for heater, zone in status.zones.items():
            if zone.asked is not None and heater in self.asset.heaters and _same_aim(before, self.asset, heater):
                self.asked[heater] = zone.asked

    def step(self, sample: Sample) -> None:
        dt_s = self.asset.period_s if self._elapsed_s is None else sample.elapsed_s - self._elapsed_s
        self._elapsed_s = sample.elapsed_s
        for name in self._channels:
            if (reading := sample.readings[name]).gap != Gap.SILENT:
                self._heard[name] = reading.value, sample.elapsed_s - reading.age_s
        readings = {name: value for name, (value, _) in self._heard.items()}
        self._act(dt_s, readings, {name: sample.elapsed_s - at for name, (_, at) in self._heard.items()}, sample)

    def conditions(self) -> list[Condition]:
        """The trip; and what else the interlocks see, once for each kind, since one fault warms many zones."""
        trip = self.trip
        seen = [cause for cause in self._interlock.causes if cause.kind not in _ALARMED_ELSEWHERE]
        self._first = {cause.kind: self._first.get(cause.kind, cause) for cause in reversed(seen)}
        others = [
            Condition(Cause("interlock", cause.kind, cause.channels, "high", cause.evidence, cause.advice))
            for cause in self._first.values()
            if not (trip and trip.kind == cause.kind)
        ]
        return [Condition(trip, off_delay_s=0.0), *others] if trip else others

    def zones(self) -> dict[str, Zone]:
        return {heater: self._zone(heater) for heater in self.asset.heaters}

    def latch(self, trip: Trip) -> None:
        self._interlock.latch(trip)

    def reset(self) -> None:
        self._interlock.reset()

    def stop(self) -> None:
        raise self._not_enabled()

    def start(self) -> None:
        raise self._not_enabled()

    def aim(self, segments: Sequence[Segment], zone: str | None) -> None:
        raise self._not_enabled()

    def _not_enabled(self) -> InputError:
        return InputError("This run drives no heater. Start it with --enable-heaters.")

    def _act(self, dt_s: float, readings: dict[str, float], ages_s: dict[str, float], sample: Sample) -> None:
        observed = {heater: sample.readings[heater].value for heater in self.asset.heaters}
        self._interlock.check(dt_s, readings, observed, None, ages_s)

    def _zone(self, heater: str) -> Zone:
        rules = self._interlock.rules[heater]
        low, high = self.asset.channels[heater].setpoint_range or (-math.inf, math.inf)
        bounds = max(low, rules.lowest), min(high, rules.limit, 1e6)
        return Zone(rules.sensor, bounds, self.commands.get(heater), asked=self.asked.get(heater))


class DrivenHeat(Heat):
    enabled = True

    def __init__(self, asset: Asset) -> None:
        super().__init__(asset)
        self.period = ControlPeriod(asset)
        self._interlock = self.period.interlock
        self.commands = dict(self._interlock.off)
        self._silent = sorted(asset.heaters.values())

    @property
    def heating(self) -> bool:  # type: ignore[override]
        return self.period.heating

    @property
    def setpoints(self) -> dict[str, float]:
        return {self.asset.heaters[heater]: value for heater, value in self.period.setpoints.items() if self.heating}

    @property
    def in_touch(self) -> bool:  # type: ignore[override]
        """Every zone's sensor and heater answered in the last period."""
        return not self._silent

    def restore(self, status: Status, before: Asset) -> None:
        super().restore(status, before)
        for heater, segments in self.asked.items():
            try:
                self.period.set_profile(segments, heater)
            except InputError:  # it is out of today's bounds; the asset's own may be hotter than anyone wants now
                self.period.set_profile((), heater)

    def reset(self) -> None:
        self.period.reset()

    def stop(self) -> None:
        self.period.stop()
        self.was_stopped = True
        self.commands = dict(self._interlock.off)

    def start(self) -> None:
        if not any(zone.schedule or zone.manual is not None for zone in self.period.zones.values()):
            raise InputError("No zone has a set point. Give one first.")
        if self._silent and not self.period.trip:
            raise InputError(f"The heat cannot start: there is no word from {', '.join(self._silent)}.")
        self.period.start()

    def aim(self, segments: Sequence[Segment], zone: str | None) -> None:
        self.period.set_profile(segments, zone)
        self.asked |= {heater: tuple(segments) for heater in heaters_named(self.asset, zone)}

    def _act(self, dt_s: float, readings: dict[str, float], ages_s: dict[str, float], sample: Sample) -> None:
        commands = self.period.step(dt_s, readings, ages_s)
        rules = self._interlock.rules
        self.lost_outputs = [heater for heater in rules if ages_s.get(heater, math.inf) > rules[heater].stale_s]
        if self.heating and self.lost_outputs:
            heater = self.lost_outputs[0]
            evidence = f"{heater} has not confirmed a command for more than {rules[heater].stale_s:g} s."
            self.latch(Trip("output_lost", (heater,), evidence, "Check its device and the cable."))
        zones = (*self.asset.heaters.values(), *self.asset.heaters)
        self._silent = [name for name in zones if sample.readings[name].gap == Gap.SILENT]
        # A missed poll or two does not trip, but nothing is heated blind meanwhile.
        self.commands = commands if self.heating and not self._silent else dict(self._interlock.off)

    def _zone(self, heater: str) -> Zone:
        zone, schedule = super()._zone(heater), self.period.zones[heater].schedule
        if schedule is None:
            return zone
        return replace(zone, target=schedule.target, setpoint=schedule.setpoint, profile=tuple(schedule.segments))


def heaters_named(asset: Asset, zone: str | None) -> list[str]:
    return [heater for heater, sensor in asset.heaters.items() if zone in (None, heater, sensor)]


def _same_aim(before: Asset, now: Asset, heater: str) -> bool:
    """Whether the asset file still asks the same of a zone. If it was edited, the edit is the later wish."""

    def aim(asset: Asset) -> object:
        sensor = asset.channels[asset.heaters[heater]]
        return asset.control.setpoint, asset.control.profile, asset.channels[heater].setpoint, sensor.unit

    return heater in before.heaters and aim(before) == aim(now)
