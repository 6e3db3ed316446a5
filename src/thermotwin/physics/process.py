"""One heated zone: a first-order lag with dead time, and an optional second lag."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from thermotwin.core.errors import InputError
from thermotwin.core.units import Value

Law = Literal["linear", "square"]


def drive_of(command: Value, law: Law) -> Value:
    """What the heat is proportional to: the command itself, or its square when the command is a voltage."""
    return command * abs(command) if law == "square" else command


def command_for(drive: float, law: Law) -> float:
    return math.copysign(math.sqrt(abs(drive)), drive) if law == "square" else drive


@dataclass(frozen=True, kw_only=True)
class Process:
    """reading = ambient + gain · e^(−delay·s) / ((time_constant·s + 1)(lag·s + 1)) · drive

    Times are in seconds. Under the square law, `gain` is in degrees per volt squared. `noise` is the standard
    deviation of a reading, rounding included.
    """

    gain: float
    time_constant: float
    delay: float = 0.0
    lag: float = 0.0
    ambient: float = 25.0
    law: Law = "linear"
    noise: float = 0.05

    def __post_init__(self) -> None:
        if self.law not in ("linear", "square"):
            raise InputError(f"A process's law is 'linear' or 'square', not {self.law!r}.")
        for name in ("gain", "time_constant", "noise"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"A process's {name} must be a number above 0, not {getattr(self, name)}.")
        for name in ("delay", "lag"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"A process's {name} must be 0 or more seconds, not {getattr(self, name)}.")
        if not math.isfinite(self.ambient):
            raise InputError(f"A process's ambient must be a temperature, not {self.ambient}.")

    @property
    def dead_time_s(self) -> float:
        """How far the reading runs behind the heat."""
        return self.delay + self.lag

    def steady(self, command: float) -> float:
        """Where a held command ends up."""
        return self.ambient + self.gain * drive_of(command, self.law)

    def fastest_s(self, start: float, goal: float, limits: tuple[float, float], band: float = 0.0) -> float:
        """The time to come within `band` of `goal` with the heater fully on, or fully off. Infinite if out of reach."""
        if abs(goal - start) <= band:
            return 0.0
        rest = self.steady(limits[goal > start])
        edge = goal - math.copysign(band, goal - start)
        if (rest - edge) * (goal - start) <= 0:
            return math.inf
        return self.dead_time_s + self.time_constant * math.log((rest - start) / (rest - edge))

    def response(self, omega: np.ndarray) -> np.ndarray:
        """The transfer function from drive to reading, at angular frequencies in rad/s."""
        s = 1j * omega
        return self.gain * np.exp(-self.delay * s) / ((self.time_constant * s + 1) * (self.lag * s + 1))
