"""The inner loop of a rig that measures its heater's voltage and switches it by PWM."""

import math

GAIN = 0.3  # the share of an error that is corrected in each period
MOST_CORRECTION = 1.5  # so that a failed voltage sensor cannot ask for much more heat than the outer loop did
LEAST_SHARE = 0.05  # of full voltage; below this, the reading says little


class VoltageLoop:
    """Integral control of the duty, so that a sagging supply is made up for before the temperature feels it."""

    def __init__(self, full_volts: float) -> None:
        self.full_volts = full_volts
        self._correction = 1.0
        self._asked, self._duty = 0.0, 0.0

    def step(self, share: float, volts: float) -> float:
        """The duty, 0 to 1, that gives this share of full voltage. `volts` is what the last duty gave."""
        if self._asked >= LEAST_SHARE and math.isfinite(volts):
            shortfall = 1 - volts / (self._asked * self.full_volts)
            if shortfall < 0 or self._duty < 1:
                self._correction = min(max(self._correction * (1 + GAIN * shortfall), 0.1), MOST_CORRECTION)
        self._asked, self._duty = share, min(share * self._correction, 1.0)
        return self._duty
