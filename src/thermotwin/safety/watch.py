"""The checks on one zone."""

import math
from collections import deque
from collections.abc import Sequence

from thermotwin.safety.rules import Rules
from thermotwin.safety.trip import Trip

# Shares of the command's range.
OFF, DRIVEN, FULL = 0.01, 0.3, 0.9


class Watch:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.reading = math.nan  # the last one that was a number
        self._read_at = self._moved_at = 0.0
        self._level = 0.0  # the share of full heat, smoothed so that a chattering command does not restart the window
        self._effort_s, self._coldest = 0.0, math.inf
        self.has_warmed = False  # since the heat came on
        self._off_s = 0.0
        self._idle: deque[tuple[float, float]] = deque()  # (time, reading), rising: the first is the window's lowest

    def check_reading(self, now: float, reading: float | None, age_s: float) -> Trip | None:
        rules, sensor = self.rules, (self.rules.sensor,)
        mend = "Check the sensor, its cable and its device."
        if reading is None or not math.isfinite(reading):
            return Trip("no_reading", sensor, f"{rules.sensor} gives no reading.", mend)
        if not age_s <= rules.stale_s:
            evidence = f"The last reading of {rules.sensor} is {age_s:.1f} s old; {rules.stale_s:g} s is allowed."
            return Trip("stale_reading", sensor, evidence, mend)
        change, elapsed_s = reading - self.reading, max(now - age_s - self._read_at, 0.0)
        self.reading, self._read_at = reading, now - age_s
        if change != 0:
            self._moved_at = self._read_at

        reads = f"{rules.sensor} reads {rules.degrees(reading)}"
        if reading >= rules.limit:
            evidence = f"{reads}, and its limit is {rules.degrees(rules.limit)}."
            return Trip("over_temperature", sensor, evidence, "If it goes on rising, cut the heater's power.")
        if reading < rules.lowest:
            return Trip("impossible_reading", sensor, f"{reads}, below {rules.degrees(rules.lowest)}.", mend)
        if abs(change) > rules.band + rules.fastest_per_s * elapsed_s:
            evidence = f"{reads}: it moved {rules.degrees(abs(change))} in {elapsed_s:.1f} s, faster than heat can."
            return Trip("impossible_reading", sensor, evidence, mend)
        return None

    def note_command(self, dt_s: float, command: float) -> None:
        """The command that acted for the last `dt_s`. One that is unknown (NaN) counts as neither driven nor off."""
        share = self.rules.share(command) if math.isfinite(command) else (OFF + DRIVEN) / 2
        self._off_s = self._off_s + dt_s if share <= OFF else 0.0
        self._level += (share - self._level) * min(dt_s / (0.05 * self.rules.window_s), 1.0)

    def check_warming(self, dt_s: float, setpoint: float | None, peers: Sequence["Watch"]) -> Trip | None:
        """Driven but not warming. With no set point a steady command is meant to level off, once it has warmed."""
        rules = self.rules
        self.has_warmed &= self._off_s == 0
        if setpoint is None:
            must_warm = self._level > OFF and self._off_s == 0 and not self.has_warmed
        else:
            cold = self._level >= DRIVEN and self.reading < setpoint - rules.band
            must_warm = cold or (self._level >= FULL and not self._vouched_for(peers))
        self._coldest = min(self._coldest, self.reading)
        rise = self.reading - self._coldest
        if rise >= rules.least_rise or not must_warm:
            self.has_warmed |= rise >= rules.least_rise
            self._effort_s, self._coldest = 0.0, self.reading
            return None
        self._effort_s += self._level * dt_s
        if self._effort_s < rules.window_s:
            return None
        return Trip(
            "not_warming",
            (rules.heater, rules.sensor),
            f"{rules.heater} has given {self._effort_s:.0f} s of full heat, but {rules.sensor} rose "
            f"{rules.degrees(rise)}, to {rules.degrees(self.reading)}; it must rise {rules.degrees(rules.least_rise)}.",
            "Check that the sensor sits in its zone and the heater has power. If this zone is only slow, "
            "`thermotwin tune` suggests its window_s.",
        )

    def check_idle(self, now: float, peers: Sequence["Watch"]) -> Trip | None:
        """Warming while off."""
        rules, idle = self.rules, self._idle
        if not self._is_idle or self._warmed_by(peers):
            idle.clear()
            return None
        while idle and idle[-1][1] >= self.reading:
            idle.pop()
        idle.append((now, self.reading))
        while idle[0][0] < now - rules.idle_window_s:
            idle.popleft()
        since, lowest = idle[0]
        if self.reading - lowest < rules.idle_rise:
            return None
        return Trip(
            "warming_while_off",
            (rules.heater, rules.sensor),
            f"{rules.heater} has been off for {self._off_s:.0f} s, but {rules.sensor} rose "
            f"{rules.degrees(self.reading - lowest)} in {now - since:.0f} s, to {rules.degrees(self.reading)}.",
            "A switch may be shorted, and then software cannot turn it off: cut the heaters' power.",
        )

    @property
    def _is_idle(self) -> bool:
        return self._off_s > self.rules.coast_s

    def _lead_of(self, peer: "Watch") -> float:
        """How much hotter a peer is, in this zone's unit."""
        return self.rules.scale.from_celsius(peer.rules.scale.to_celsius(peer.reading)) - self.reading

    def _vouched_for(self, peers: Sequence["Watch"]) -> bool:
        """A coupled zone that reads the same, with heat to spare, shows that no heat is going unseen.

        Its reading must still move, or a frozen input module would vouch for itself.
        """
        return self.rules.group is not None and any(
            peer._level < FULL
            and abs(self._lead_of(peer)) <= self.rules.band
            and self._read_at - peer._moved_at < self.rules.window_s
            for peer in peers
        )

    def _warmed_by(self, peers: Sequence["Watch"]) -> bool:
        """Heat comes only from a zone that is hotter, or that is driven and nearly as hot."""
        margin = self.rules.idle_rise
        return any(self._lead_of(peer) > (margin if peer._is_idle else -margin) for peer in peers)
