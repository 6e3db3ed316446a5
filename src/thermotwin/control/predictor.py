"""The default controller: a predictor that learns the plant's gain, dead time and load while it runs.

One Kalman filter runs for each candidate dead time. Each works out where the reading will be once the heat that is
under way has arrived, and asks for the drive that closes what is left. Their answers are weighed by likelihood.
"""

import math

import numpy as np
from numba import njit

from thermotwin.control.controller import Controller
from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.physics.process import Process, drive_of

STRETCHES = np.arange(3, 21) / 10  # candidate dead times, as multiples of the model's
STRETCH_DOUBT, GAIN_DOUBT = 0.4, 0.4  # standard deviations of the priors
LEAST_GAIN, MOST_GAIN = 0.3, 3.0
TEMPERING = 0.3  # errors are not independent when no candidate is exact, so each counts for less
MOST_PERIODS_OF_DELAY = 100_000

# In units of the loop's pace (see `_pace_s`), so that one set of numbers serves a soldering tip and a kiln.
CLOSING = 0.4  # the time constant with which the predicted error closes
LOAD_BANDWIDTH = 1.1
GAIN_DRIFT = 2e-7  # variance gained
MEMORY = 500.0  # of the likelihoods
NOISE_ALLOWANCE = 0.012

_LOOP = np.dtype(
    [(name, "f8") for name in ("time_constant", "pace", "variance", "load_drift", "now", "heat", "unlagged")]
    + [("count", "i8")]
)
_CANDIDATE = np.dtype(
    [(name, "f8") for name in ("delay", "lag", "prior", "evidence", "delayed", "lagged")]
    + [("cursor", "i8"), ("state", "f8", 3), ("covariance", "f8", (3, 3))]
)
RISE, LOAD, GAIN = range(3)  # a candidate's state; the load is the rise that it alone would cause


def _pace_s(process: Process, period: float, span: float) -> float:
    """The loop's time scale: its dead time, unless sampling or the sensor's noise allows only a slower one."""
    full_rate = process.gain * span / process.time_constant
    for_noise = (process.noise * math.sqrt(period) / (NOISE_ALLOWANCE * full_rate)) ** (2 / 3)
    return max(process.dead_time_s, 4 * period, for_noise)


class Predictor(Controller):
    def __init__(self, process: Process, *, period: float, limits: tuple[float, float]) -> None:
        super().__init__(period, limits, process.law)
        if process.delay > MOST_PERIODS_OF_DELAY * period:
            raise InputError(f"The delay is over {MOST_PERIODS_OF_DELAY:,} periods. Use a longer period.")
        self.process = process
        pace = _pace_s(process, period, self.most - self.least)
        self.lead_s = process.dead_time_s + CLOSING * pace
        # A model with next to no dead time is more likely to have missed some than to be right.
        delay = max(process.delay, 0.5 * pace - process.lag)
        bandwidth = LOAD_BANDWIDTH / pace
        load_drift = process.noise**2 * period * bandwidth**2 * (1 + (bandwidth * process.time_constant) ** 2)

        self._loop = np.array([(process.time_constant, pace, process.noise**2, load_drift, 0, 0, 0, 0)], _LOOP)
        self._bank = bank = np.zeros(len(STRETCHES), _CANDIDATE)
        bank["delay"], bank["lag"] = STRETCHES * delay, STRETCHES * process.lag
        bank["prior"] = -0.5 * ((STRETCHES - 1) / STRETCH_DOUBT) ** 2
        bank["state"][:, GAIN] = 1
        bank["covariance"] = np.diag([1e8 * process.noise**2, load_drift * pace, GAIN_DOUBT**2])
        # The model's rise without dead time, against time. Twice the room allows for periods that come early.
        self._history = np.zeros((2 * math.ceil(bank["delay"].max() / period) + 4, 2))
        self.assume(self.limits[0])
        # Compile now, and not once a heater is on.
        _advance(self._loop.copy(), bank.copy(), self._history.copy(), 0.0, 0.0, self.period)

    @property
    def learnt(self) -> tuple[float, float]:
        """The gain and the dead time that the readings so far suggest."""
        bank = self._bank
        score = bank["prior"] + bank["evidence"]
        gain, dead_time_s = np.average(
            [bank["state"][:, GAIN], bank["delay"] + bank["lag"]], axis=1, weights=np.exp(score - score.max())
        )
        return float(gain * self.process.gain), float(dead_time_s)

    def assume(self, command: float) -> None:
        rise = self.process.gain * drive_of(command, self.law)
        self._loop["heat"] = self._loop["unlagged"] = self._history[:, 1] = rise
        self._bank["delayed"] = self._bank["lagged"] = self._bank["state"][:, RISE] = rise

    def _decide(self, setpoint: float, reading: float, dt_s: float, feedforward: float) -> float:
        ambient, gain = self.process.ambient, self.process.gain
        heat = _advance(self._loop, self._bank, self._history, float(setpoint - ambient), reading - ambient, dt_s)
        drive = self._clip(heat / gain + feedforward)
        self._loop["heat"] = gain * (drive - feedforward)
        return drive

    def _follow(self, drive: float, reading: float, dt_s: float, feedforward: float) -> None:
        _advance(self._loop, self._bank, self._history, 0.0, reading - self.process.ambient, dt_s)
        self._loop["heat"] = self.process.gain * (drive - feedforward)


@njit(cache=True)
def _advance(loops: np.ndarray, bank: np.ndarray, history: Floats, goal: float, rise: float, dt_s: float) -> float:
    """Take in a period and a reading, and return the heat to ask for, as the rise at which the model would settle."""
    loop = loops[0]
    kept = math.exp(-dt_s / loop.time_constant)
    loop.unlagged = kept * loop.unlagged + (1 - kept) * loop.heat
    loop.now += dt_s
    loop.count += 1
    history[loop.count % len(history), 0] = loop.now
    history[loop.count % len(history), 1] = loop.unlagged

    best, remembered = -np.inf, math.exp(-dt_s / (MEMORY * loop.pace))
    for candidate in bank:
        _propagate(loop, candidate, history, kept, dt_s)
        if math.isfinite(rise):
            candidate.evidence = remembered * candidate.evidence + TEMPERING * _correct(candidate, rise, loop.variance)
        best = max(best, candidate.prior + candidate.evidence)

    urgency = -math.expm1(-dt_s / (CLOSING * loop.pace)) / -math.expm1(-dt_s / loop.time_constant)
    total, weights = 0.0, 0.0
    for candidate in bank:
        present, load, gain = candidate.state
        faded = math.exp(-(candidate.delay + candidate.lag) / loop.time_constant)
        coming = gain * loop.unlagged + load + (present - gain * candidate.lagged - load) * faded
        weight = math.exp(candidate.prior + candidate.evidence - best)
        total += weight * (coming - load + urgency * (goal - coming)) / gain
        weights += weight
    return total / weights


@njit(cache=True)
def _looked_back(loop: np.record, candidate: np.record, history: Floats) -> float:
    """The model's rise one delay ago."""
    size, then = len(history), loop.now - candidate.delay
    candidate.cursor = max(candidate.cursor, loop.count - size + 1)
    while candidate.cursor + 1 < loop.count and history[(candidate.cursor + 1) % size, 0] <= then:
        candidate.cursor += 1
    early, late = candidate.cursor % size, (candidate.cursor + 1) % size
    share = max(then - history[early, 0], 0.0) / max(history[late, 0] - history[early, 0], 1e-12)
    return history[early, 1] + share * (history[late, 1] - history[early, 1])


@njit(cache=True)
def _propagate(loop: np.record, candidate: np.record, history: Floats, kept: float, dt_s: float) -> None:
    delayed = lagged = _looked_back(loop, candidate, history)
    if candidate.lag > 0:  # exact for an input that moves in a straight line over the period
        behind = (delayed - candidate.delayed) / dt_s * candidate.lag
        lagged += (candidate.lagged - candidate.delayed + behind) * math.exp(-dt_s / candidate.lag) - behind
    arrived = lagged - kept * candidate.lagged
    candidate.delayed, candidate.lagged = delayed, lagged

    # rise ← kept · rise + (1 − kept) · load + arrived · gain
    state, covariance = candidate.state, candidate.covariance
    state[RISE] = kept * state[RISE] + (1 - kept) * state[LOAD] + arrived * state[GAIN]
    for i in range(3):
        covariance[RISE, i] = (
            kept * covariance[RISE, i] + (1 - kept) * covariance[LOAD, i] + arrived * covariance[GAIN, i]
        )
    for i in range(3):
        covariance[i, RISE] = (
            kept * covariance[i, RISE] + (1 - kept) * covariance[i, LOAD] + arrived * covariance[i, GAIN]
        )
    covariance[LOAD, LOAD] += loop.load_drift * dt_s
    covariance[GAIN, GAIN] = min(covariance[GAIN, GAIN] + GAIN_DRIFT * dt_s / loop.pace, GAIN_DOUBT**2)


@njit(cache=True)
def _correct(candidate: np.record, rise: float, variance: float) -> float:
    """The Kalman update. Returns the reading's log-likelihood."""
    state, covariance = candidate.state, candidate.covariance
    column = (covariance[RISE, RISE], covariance[LOAD, RISE], covariance[GAIN, RISE])
    surprise, spread = rise - state[RISE], column[RISE] + variance
    for i in range(3):
        state[i] += column[i] * surprise / spread
        for j in range(3):
            covariance[i, j] -= column[i] * column[j] / spread
    state[GAIN] = min(max(state[GAIN], LEAST_GAIN), MOST_GAIN)
    return -0.5 * (surprise**2 / spread + math.log(spread))
