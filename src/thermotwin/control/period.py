"""One control period, for live runs and scenarios alike: set point, then controller, then interlock."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from thermotwin.control.controller import Controller
from thermotwin.control.schedule import Schedule
from thermotwin.control.sharing import TOLERANCE_C, Sharing, may_fight
from thermotwin.control.voltage import VoltageLoop
from thermotwin.control.zones import controller_of, rules_of
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.heating import LoopSettings, Segment
from thermotwin.physics.process import drive_of
from thermotwin.safety.interlock import Interlock
from thermotwin.safety.rules import Rules
from thermotwin.safety.trip import Trip

SOAK_BAND_C = 1.0


@dataclass
class Zone:
    rules: Rules
    loop: LoopSettings
    controller: Controller | None
    voltage: VoltageLoop | None
    schedule: Schedule | None = None
    manual: float | None = None


class ControlPeriod:
    """All of an asset's heaters, in the asset's own units. It begins stopped, with the asset's set points.

    Where a method takes `zone`, that is a heater or its sensor, or None for every zone.
    """

    def __init__(self, asset: Asset) -> None:
        self.asset = asset
        self.interlock = Interlock(rules_of(asset, heater) for heater in asset.heaters)
        self.zones: dict[str, Zone] = {}
        self._started = False
        self._sharing = Sharing()
        self._sharers = {heater for heater in asset.heaters if may_fight(asset.channels[heater].process)}
        for heater, rules in self.interlock.rules.items():
            channel = asset.channels[heater]
            voltage = VoltageLoop(channel.loop.full_volts) if channel.loop.full_volts else None
            self.zones[heater] = Zone(rules, channel.loop, controller_of(asset, heater, rules.range), voltage)
            if channel.setpoint is not None:
                self.set_setpoint(channel.setpoint, heater)
            elif asset.control.profile:
                self.set_profile(asset.control.profile, heater)
            elif asset.control.setpoint is not None:
                self.set_setpoint(asset.control.setpoint, heater)

    @property
    def trip(self) -> Trip | None:
        return self.interlock.trip

    @property
    def heating(self) -> bool:
        return self._started and self.trip is None

    @property
    def setpoints(self) -> dict[str, float]:
        """By heater: where each set point is now, which on a ramp is short of its target."""
        return {heater: zone.schedule.setpoint for heater, zone in self.zones.items() if zone.schedule}

    @property
    def profiles(self) -> dict[str, tuple[Segment, ...]]:
        """By heater: the segments still to come. A plain set point is one segment."""
        return {heater: tuple(zone.schedule.segments) for heater, zone in self.zones.items() if zone.schedule}

    def start(self) -> None:
        if self.trip:
            raise InputError(f"The heat is tripped: reset it first. {self.trip}")
        for zone in self.zones.values():
            if zone.schedule and not self._started:
                zone.schedule.restart()
        self._started = True

    def assume(self, commands: Mapping[str, float]) -> None:
        """For a simulation that begins in mid-run: these commands have held the zones where they are."""
        self.interlock.assume(commands)
        for heater, command in commands.items():
            if controller := self.zones[heater].controller:
                controller.assume(command)

    def stop(self) -> None:
        self._started = False

    def latch(self, trip: Trip) -> None:
        """Trip for a reason from outside, such as a lost output device or a trip from before a restart."""
        self.interlock.latch(trip)

    def reset(self) -> None:
        """Clear a trip whose cause is gone. The heat stays off until `start`."""
        if self.trip:
            self.interlock.reset()
            self.stop()
            for heater, zone in self.zones.items():
                if zone.controller:  # what it learnt during the fault is wrong
                    zone.controller = controller_of(self.asset, heater, zone.rules.range)

    def check_setpoint(self, value: float, zone: str | None = None) -> None:
        for each in self._named(zone):
            self._check_setpoint(each, value)

    def set_setpoint(self, value: float, zone: str | None = None) -> None:
        self.check_setpoint(value, zone)
        self.set_profile([Segment(setpoint=float(value), ramp_per_min=self.asset.control.ramp_per_min)], zone)

    def set_profile(self, segments: Sequence[Segment], zone: str | None = None) -> None:
        """With no segments, the zone has no set point, and stays off."""
        for segment in segments:
            self.check_setpoint(segment.setpoint, zone)
        for each in self._named(zone):
            start = each.schedule.setpoint if each.schedule and self.heating else None
            band = SOAK_BAND_C * each.rules.scale.per_celsius
            each.schedule, each.manual = Schedule(segments, band, start) if segments else None, None

    def set_manual(self, command: float, zone: str | None = None) -> None:
        """Hold a command in place of a set point, still under the interlocks."""
        chosen = self._named(zone)
        for each in chosen:
            low, high = each.rules.range
            if not low <= command <= high:
                raise InputError(f"{each.rules.heater} takes commands from {low:g} to {high:g}, not {command:g}.")
        for each in chosen:
            each.schedule, each.manual = None, command

    def step(
        self, dt_s: float, readings: Mapping[str, float], ages_s: Mapping[str, float] | None = None
    ) -> dict[str, float]:
        """Every heater's command, `dt_s` after the last call. Give real readings only, never estimates.

        A reading that is NaN or absent trips at once. After a missed poll, give the last reading with its age.
        """
        asked: dict[str, float] = {}
        try:
            if self.trip is None:
                asked = self._control(dt_s, readings)
        except Exception as error:  # whatever a controller does, the interlock must run and the heat go off
            self.latch(Trip("controller_failed", tuple(self.zones), f"The controller failed: {error!r}."))
        return self.interlock.guard(dt_s, readings, asked, self.setpoints if self.heating else {}, ages_s)

    def _control(self, dt_s: float, readings: Mapping[str, float]) -> dict[str, float]:
        asked: dict[str, float] = {}
        efforts: dict[str, tuple[Hashable, float]] = {}
        lead_s = 0.0
        for heater, zone in self.zones.items():
            controller, (low, high) = zone.controller, zone.rules.range
            reading = readings.get(zone.rules.sensor, math.nan)
            taken = (weight * readings.get(name, math.nan) for name, weight in zone.loop.feedforward.items())
            feedforward = sum(filter(math.isfinite, taken))
            command = zone.manual if self._started else None
            if self._started and zone.schedule and controller:
                zone.schedule.advance(dt_s, reading)
                setpoint = zone.schedule.ahead(controller.lead_s) + self._trim(zone)
                command = controller.step(setpoint, reading, dt_s, feedforward)
                effort = (drive_of(command, controller.law) - controller.least) / (controller.most - controller.least)
                if heater in self._sharers:
                    efforts[heater] = (zone.rules.group, zone.schedule.target), effort
                lead_s = max(lead_s, controller.lead_s)
            elif controller:
                controller.track(low if command is None else command, reading, dt_s, feedforward)
            if zone.voltage:
                share = 0.0 if command is None else zone.rules.share(command)
                duty = zone.voltage.step(share, readings.get(zone.loop.voltage or "", math.nan))
                command = None if command is None else min(low + duty * (high - low), high)
            if command is not None:
                asked[heater] = command
        self._sharing.note(dt_s, lead_s, efforts)
        return asked

    def _trim(self, zone: Zone) -> float:
        tolerance = self.asset.control.sensor_tolerance
        if tolerance is None:
            tolerance = TOLERANCE_C * zone.rules.scale.per_celsius
        return tolerance * self._sharing.trim(zone.rules.heater)

    def _named(self, name: str | None) -> list[Zone]:
        chosen = [zone for heater, zone in self.zones.items() if name in (None, heater, zone.rules.sensor)]
        if not chosen:
            raise InputError(f"There is no heated zone {name or ''!r}. The heaters are: {', '.join(self.zones)}.")
        return chosen

    def _check_setpoint(self, zone: Zone, value: float) -> None:
        rules = zone.rules
        if zone.controller is None:
            raise InputError(
                f"{rules.heater} cannot hold a set point until the asset file says how its zone responds. "
                f"Run `thermotwin tune`, and paste in the [channels.{rules.heater}.process] that it prints."
            )
        low, high = self.asset.channels[rules.heater].setpoint_range or (rules.lowest, rules.limit)
        if not (value < rules.limit and low <= value <= high):
            raise InputError(
                f"{rules.sensor} cannot be set to {rules.degrees(value)}. Choose from {low:g} to {high:g}, "
                f"and below its limit of {rules.degrees(rules.limit)}."
            )
