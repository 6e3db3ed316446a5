"""The last word on every heater command. It knows nothing of controllers, and does not replace a hardware cut-out."""

import math
from collections.abc import Iterable, Mapping

from thermotwin.core.errors import InputError
from thermotwin.safety.rules import Rules
from thermotwin.safety.trip import Trip
from thermotwin.safety.watch import Watch

_LOST = ("no_reading", "stale_reading")


class Interlock:
    """Readings and their ages are by sensor; commands and set points are by heater."""

    def __init__(self, zones: Iterable[Rules]) -> None:
        watches = [Watch(rules) for rules in zones]
        self._peers = {
            watch: [peer for peer in watches if peer is not watch and peer.rules.group == watch.rules.group]
            for watch in watches
        }
        self.rules = {watch.rules.heater: watch.rules for watch in watches}
        self.off = {heater: rules.off for heater, rules in self.rules.items()}
        self.trip: Trip | None = None
        self.causes: list[Trip] = []  # what is wrong now, whether or not it came first
        self._now = 0.0
        self._allowed = dict(self.off)

    def guard(
        self,
        dt_s: float,
        readings: Mapping[str, float],
        asked: Mapping[str, float],
        setpoints: Mapping[str, float],
        ages_s: Mapping[str, float] | None = None,
    ) -> dict[str, float]:
        """The commands that may go out. A heater that is not in `asked` is off, and after a trip all of them are."""
        self.check(dt_s, readings, self._allowed, setpoints, ages_s)
        for cause in self.causes:
            # A lost reading harms nothing while no heat is wanted, as before a device's first answer.
            if asked or setpoints or cause.kind not in _LOST:
                self.latch(cause)
        for heater, command in asked.items():
            low, high = self.rules[heater].range
            if not low <= command <= high:  # also when it is NaN
                evidence = f"The controller asked {heater} for {command:g}, outside {low:g} to {high:g}."
                self.latch(Trip("bad_command", (heater,), evidence, "Check the controller's settings."))
        self._allowed = dict(self.off) if self.trip else self.off | dict(asked)
        return dict(self._allowed)

    def check(
        self,
        dt_s: float,
        readings: Mapping[str, float],
        acted: Mapping[str, float],
        setpoints: Mapping[str, float] | None = None,
        ages_s: Mapping[str, float] | None = None,
    ) -> list[Trip]:
        """What is wrong, after `acted` drove the heaters for `dt_s`.

        Alone, and with no `setpoints` at all, this watches heaters that others drive: only full heat must then warm.
        """
        self._now += dt_s
        found: list[Trip | None] = []
        for watch in self._peers:
            heater, sensor = watch.rules.heater, watch.rules.sensor
            watch.note_command(dt_s, acted.get(heater, math.nan))
            found.append(watch.check_reading(self._now, readings.get(sensor), (ages_s or {}).get(sensor, 0.0)))
        for (watch, peers), fault in zip(self._peers.items(), list(found), strict=True):
            if fault is None or fault.kind == "over_temperature":
                setpoint = -math.inf if setpoints is None else setpoints.get(watch.rules.heater)
                found.append(watch.check_warming(dt_s, setpoint, peers))
                found.append(watch.check_idle(self._now, peers))
        self.causes = [cause for cause in found if cause]
        return self.causes

    def assume(self, commands: Mapping[str, float]) -> None:
        """For a simulation that begins in mid-run: these commands have long been on, and have warmed their zones."""
        self._allowed |= commands
        for watch in self._peers:
            watch.has_warmed = True

    def has_warmed(self, heater: str) -> bool:
        """Since its heat came on."""
        return any(watch.has_warmed for watch in self._peers if watch.rules.heater == heater)

    def latch(self, trip: Trip) -> None:
        """Trip, also for a reason from outside. The first reason is the one that is kept."""
        self.trip = self.trip or trip

    def reset(self) -> None:
        if self.trip and self.causes:
            raise InputError(f"The trip cannot be reset while its cause stands. {self.causes[0]}")
        self.trip = None
