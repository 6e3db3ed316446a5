"""PID control."""

import math
from dataclasses import dataclass

from thermotwin.control.controller import Controller
from thermotwin.core.errors import InputError
from thermotwin.physics.process import Law, drive_of

DERIVATIVE_FILTER = 8.0  # the derivative is smoothed over td_s divided by this


@dataclass(frozen=True)
class Gains:
    """drive = kp · (error + ∫error dt / ti_s − td_s · d reading/dt)"""

    kp: float
    ti_s: float = math.inf
    td_s: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.kp < math.inf and self.ti_s > 0 and 0 <= self.td_s < math.inf):
            raise InputError(f"PID gains need kp and ti_s above 0, and td_s of 0 or more: {self}.")


class Pid(Controller):
    """The derivative acts on the filtered reading, so a new set point gives no kick.

    The integral stands still while the command is at a limit that the error pushes against, and while the heat is off.
    """

    def __init__(self, gains: Gains, *, period: float, limits: tuple[float, float], law: Law = "linear") -> None:
        super().__init__(period, limits, law)
        self.gains = gains
        self.integral = self._clip(0.0)
        self._reading, self._slope, self._error = math.nan, 0.0, 0.0
        self._handed_over: float | None = None

    def retune(self, gains: Gains) -> None:
        """Change the gains without a bump in the command."""
        before = self._feedback()
        self.gains = gains
        self._settle_integral(self.integral + before - self._feedback())

    def assume(self, command: float) -> None:
        self._settle_integral(drive_of(command, self.law))

    def _feedback(self) -> float:
        return self.gains.kp * (self._error - self.gains.td_s * self._slope)

    def _settle_integral(self, value: float) -> None:
        if self.gains.ti_s < math.inf:
            span = self.most - self.least
            self.integral = min(max(value, self.least - span), self.most)

    def _differentiate(self, reading: float, dt_s: float) -> None:
        change, self._reading = reading - self._reading, reading
        if math.isfinite(change):
            self._slope += (change - self._slope * dt_s) / (self.gains.td_s / DERIVATIVE_FILTER + dt_s)

    def _decide(self, setpoint: float, reading: float, dt_s: float, feedforward: float) -> float:
        self._differentiate(reading, dt_s)
        self._error = setpoint - reading
        others = self._feedback() + feedforward
        if self._handed_over is not None:
            self._settle_integral(self._handed_over - others)
            self._handed_over = None
        growth = self.gains.kp * self._error * dt_s / self.gains.ti_s
        room_up, room_down = self.most - others - self.integral, self.least - others - self.integral
        self.integral += min(max(growth, min(room_down, 0.0)), max(room_up, 0.0))
        return self._clip(others + self.integral)

    def _follow(self, drive: float, reading: float, dt_s: float, feedforward: float) -> None:
        self._differentiate(reading, dt_s)
        self._handed_over = drive if drive > self.least else None
