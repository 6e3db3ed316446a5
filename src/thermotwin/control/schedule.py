"""Set points that ramp and soak."""

import math
from collections.abc import Sequence

from thermotwin.core.heating import Segment


class Schedule:
    """Follows segments in turn, and holds the last one's set point.

    The first ramp begins at `start`, or else at the first reading. A soak is timed from when the reading has come
    within `band` of its set point.
    """

    def __init__(self, segments: Sequence[Segment], band: float, start: float | None = None) -> None:
        self.segments, self._band = list(segments), band  # those still to come, the present one first
        self._setpoint = start
        self._soaked_s: float | None = None

    @property
    def target(self) -> float:
        return self.segments[0].setpoint

    @property
    def setpoint(self) -> float:
        return self.target if self._setpoint is None else self._setpoint

    def restart(self) -> None:
        """After a pause, ramp from wherever the zone has cooled to."""
        self._setpoint = None

    def advance(self, dt_s: float, reading: float) -> None:
        if self._soaked_s is not None:
            self._soaked_s += dt_s
            if self._soaked_s >= self.segments[0].soak_s and len(self.segments) > 1:
                self.segments, self._soaked_s = self.segments[1:], None
        if self._setpoint is None:
            if not math.isfinite(reading):
                return
            self._setpoint, dt_s = reading, 0.0
        self._setpoint = self.ahead(dt_s)
        if self._soaked_s is None and self._setpoint == self.target and abs(reading - self.target) <= self._band:
            self._soaked_s = 0.0

    def ahead(self, seconds: float) -> float:
        """Where the present ramp will have the set point."""
        rate, gap = self.segments[0].ramp_per_min, self.target - self.setpoint
        if rate is None or abs(gap) <= rate * seconds / 60:
            return self.target
        return self.setpoint + math.copysign(rate * seconds / 60, gap)
