"""What every controller offers."""

import math
from abc import ABC, abstractmethod

from thermotwin.core.errors import InputError
from thermotwin.physics.process import Law, command_for, drive_of


class Controller(ABC):
    """Works in drive, to which heat is proportional, and answers in commands that are always within `limits`."""

    lead_s = 0.0  # how far ahead on a ramp its set point should be taken

    def __init__(self, period: float, limits: tuple[float, float], law: Law) -> None:
        low, high = limits
        if not 0 < period < math.inf:
            raise InputError(f"The period must be more than 0 seconds, not {period}.")
        if not -math.inf < low < high < math.inf:
            raise InputError(f"The limits must be (lowest, highest) command, not {limits}.")
        self.period, self.limits, self.law = float(period), (float(low), float(high)), law
        self.least, self.most = drive_of(float(low), law), drive_of(float(high), law)

    def step(self, setpoint: float, reading: float, dt_s: float | None = None, feedforward: float = 0.0) -> float:
        """The next command, `dt_s` (by default one period) after the last. With no reading, it is the lowest.

        `feedforward` is the drive that measured disturbances take.
        """
        low, high = self.limits
        if not math.isfinite(setpoint + reading + feedforward):
            self.track(low, reading, dt_s)
            return low
        drive = self._decide(float(setpoint), float(reading), float(dt_s or self.period), float(feedforward))
        return min(max(low, command_for(drive, self.law)), high)  # in this order, NaN gives `low`

    def track(self, command: float, reading: float, dt_s: float | None = None, feedforward: float = 0.0) -> None:
        """Follow a period in which the command is someone else's, so as to take over without a bump."""
        drive = self._clip(drive_of(float(command), self.law))
        self._follow(drive, float(reading), float(dt_s or self.period), float(feedforward))

    @abstractmethod
    def assume(self, command: float) -> None:
        """Before the first step: this command has been on for long. Otherwise the heat is taken to have been off."""

    def _clip(self, drive: float) -> float:
        return min(max(self.least, drive), self.most)

    @abstractmethod
    def _decide(self, setpoint: float, reading: float, dt_s: float, feedforward: float) -> float: ...

    @abstractmethod
    def _follow(self, drive: float, reading: float, dt_s: float, feedforward: float) -> None: ...
