"""PID settings by the usual rules, and how near each is to instability."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from thermotwin.control.pid import DERIVATIVE_FILTER, Gains
from thermotwin.physics.process import Process


def reaction(process: Process, period: float) -> tuple[float, float, float]:
    """The kp that would close an error in one dead time, the time constant, and that dead time.

    Skogestad's half rule shares the second lag between the other two. The dead time is at least a period.
    """
    slow, fast = max(process.time_constant, process.lag), min(process.time_constant, process.lag)
    time_constant, dead_time = slow + fast / 2, max(process.delay + fast / 2, period)
    return time_constant / (process.gain * dead_time), time_constant, dead_time


def simc(process: Process, period: float) -> Gains:
    """Skogestad's rule, aiming at a closed loop as slow as the dead time, to which sampling adds half a period."""
    kp, time_constant, dead_time = reaction(replace(process, delay=process.delay + period / 2), period)
    return Gains(kp / 2, min(time_constant, 8 * dead_time))


def ziegler_nichols(process: Process, period: float) -> Gains:
    kp, _, dead_time = reaction(process, period)
    return Gains(1.2 * kp, 2 * dead_time, dead_time / 2)


def paper(process: Process, period: float) -> Gains:
    """The heater paper's Eqs. 4 to 6, with the process gain that Eq. 4 leaves out."""
    kp, time_constant, dead_time = reaction(process, period)
    return Gains(1.2 * kp, time_constant / 2, 2 * dead_time)


def paper_kd(process: Process, period: float) -> Gains:
    """The same, with its table's 20 read as the derivative gain: at its kp of 9.74, that is 0.205 dead times."""
    printed = paper(process, period)
    return Gains(printed.kp, printed.ti_s, printed.td_s / 9.74)


RULES: dict[str, Callable[[Process, float], Gains]] = {
    "simc": simc,
    "ziegler-nichols": ziegler_nichols,
    "paper": paper,
    "paper-kd": paper_kd,
}


@dataclass(frozen=True)
class Margins:
    gain: float  # the factor by which the loop's gain may grow; below 1, it is unstable
    phase_deg: float
    sensitivity: float  # the most that any disturbance is amplified; up to 2 is robust

    @property
    def stable(self) -> bool:
        return self.gain > 1 and self.phase_deg > 0


def margins(process: Process, gains: Gains, period: float) -> Margins:
    """From the loop's frequency response up to the Nyquist frequency, with half a period of delay for sampling."""
    omega = np.geomspace(1e-3 / max(process.time_constant, process.dead_time_s, period), np.pi / period, 6000)
    s = 1j * omega
    controller = gains.kp * (1 + 1 / gains.ti_s / s + gains.td_s * s / (1 + gains.td_s / DERIVATIVE_FILTER * s))
    loop = controller * process.response(omega) * np.exp(-s * period / 2)
    size, phase = np.abs(loop), np.degrees(np.unwrap(np.angle(loop)))
    crossover = np.flatnonzero(size >= 1).max(initial=0)
    # A loop can pass −180° well below its crossover and come back; that limits how far its gain may fall, not grow.
    beyond = phase <= -180
    if not beyond[crossover]:
        beyond[:crossover] = False
    gain = 1 / size[beyond].max() if beyond.any() else np.inf
    return Margins(float(gain), max(float(180 + phase[crossover]), -180.0), float(1 / np.abs(1 + loop).min()))
