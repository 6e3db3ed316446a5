"""The default controller: a predictor that learns the plant's gain, dead time and load while it runs.

One Kalman filter runs for each candidate dead time. Each works out where the reading will be once the heat that is
under way has arrived, and asks for the drive that closes what is left. Their answers are weighed by likelihood.
"""

import math

import numpy as np

from thermotwin.control.controller import Controller
from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.kernels import kernel
from thermotwin.physics.process import Process, drive_of

STRETCHES = np.arange(3, 21) / 10  # candidate dead times, as multiples of the model's
STRETCH_DOUBT, GAIN_DOUBT = 0.4, 0.4  # standard deviations of the priors
OTHER_SHAPE = -2.0  # the log prior of a dead time that is split otherwise between delay and lag
LEAST_GAIN, MOST_GAIN = 0.3, 3.0
CAUTION = 1.0  # standard deviations of the gain
TEMPERING = 0.3  # errors are not independent when no candidate is exact, so each counts for less
STIRRED = 8.0  # an error of this many times the noise is worth learning from
MOST_PERIODS_OF_DELAY = 100_000

# In units of the loop's pace (see `_pace_s`), so that one set of numbers serves a soldering tip and a kiln.
CLOSING = 0.4  # the time constant with which the predicted error closes
LOAD_BANDWIDTH = 1.1
GAIN_DRIFT = 2e-7  # the variance that the gain takes on
MEMORY = 500.0  # of the likelihoods
ATTENTION = 6.0  # how long learning goes on after the last such error
NOISE_ALLOWANCE = 0.012

# A candidate's state: time_constant · d rise/dt = gain · heat + load − rise
RISE, LOAD, GAIN = range(3)
_LOOP = np.dtype(
    [(name, "f8") for name in ("time_constant", "pace", "variance", "load_drift", "now", "stirred", "heat", "unlagged")]
    + [("count", "i8")]
)
_CANDIDATE = np.dtype(
    [(name, "f8") for name in ("delay", "lag", "prior", "evidence", "delayed", "lagged")]
    + [("cursor", "i8"), ("state", "f8", 3), ("covariance", "f8", (3, 3))]
)


def _pace_s(process: Process, period: float, span: float) -> float:
    """The loop's time scale: its dead time, unless sampling or the sensor's noise allows only a slower one."""
    full_rate = process.gain * span / process.time_constant
    for_noise = (process.noise * math.sqrt(period) / (NOISE_ALLOWANCE * full_rate)) ** (2 / 3)
    return max(process.dead_time_s, 4 * period, for_noise)


def _candidates(process: Process, pace: float) -> np.ndarray:
    # A model with next to no dead time may have missed some, so the longer candidates reach at least to the pace.
    dead_time = STRETCHES * process.dead_time_s + np.maximum(STRETCHES - 1, 0) * max(pace - 2 * process.dead_time_s, 0)
    as_lag = process.lag / (process.dead_time_s or 1)
    shapes = np.array([[as_lag], [0.75 if as_lag < 0.4 else 0.0]])
    bank = np.zeros(2 * len(STRETCHES), _CANDIDATE)
    bank["delay"], bank["lag"] = (dead_time * (1 - shapes)).ravel(), (dead_time * shapes).ravel()
    bank["prior"] = (-0.5 * ((STRETCHES - 1) / STRETCH_DOUBT) ** 2 + [[0], [OTHER_SHAPE]]).ravel()
    bank["state"][:, GAIN] = 1
    return bank


class Predictor(Controller):
    def __init__(self, process: Process, *, period: float, limits: tuple[float, float]) -> None:
        super().__init__(period, limits, process.law)
        self.process = process
        pace = _pace_s(process, period, self.most - self.least)
        if pace > MOST_PERIODS_OF_DELAY * period:
            raise InputError(f"This process takes over {MOST_PERIODS_OF_DELAY:,} periods to answer. Use longer ones.")
        self.lead_s = process.dead_time_s + CLOSING * pace
        bandwidth = LOAD_BANDWIDTH / pace
        load_drift = process.noise**2 * period * bandwidth**2 * (1 + (bandwidth * process.time_constant) ** 2)

        self._loop = np.array([(process.time_constant, pace, process.noise**2, load_drift, 0, 0, 0, 0, 0)], _LOOP)
        self._bank = bank = _candidates(process, pace)
        bank["covariance"] = np.diag([1e8 * process.noise**2, load_drift * pace, GAIN_DOUBT**2])
        # The model's rise without dead time, against time. Twice the room allows for periods that come early.
        self._history = np.zeros((2 * math.ceil(bank["delay"].max() / period) + 4, 2))
        self.assume(self.limits[0])
        # Compile now, and not once a heater is on.
        _advance(self._loop.copy(), bank.copy(), self._history.copy(), 0.0, 0.0, self.period)

    @property
    def learnt(self) -> tuple[float, float]:
        """What the readings so far suggest: the heating rate as a multiple of the model's, and the dead time."""
        bank = self._bank
        score = bank["prior"] + bank["evidence"]
        found = [bank["state"][:, GAIN], bank["delay"] + bank["lag"]]
        rate, dead_time_s = np.average(found, axis=1, weights=np.exp(score - score.max()))
        return float(rate), float(dead_time_s)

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


@kernel()
def _advance(loops: np.ndarray, bank: np.ndarray, history: Floats, goal: float, rise: float, dt_s: float) -> float:
    """Take in a period and a reading, and return the heat to ask for, as the rise at which the model would settle."""
    loop = loops[0]
    kept = math.exp(-dt_s / loop.time_constant)
    loop.unlagged = kept * loop.unlagged + (1 - kept) * loop.heat
    loop.now += dt_s
    loop.count += 1
    history[loop.count % len(history), 0] = loop.now
    history[loop.count % len(history), 1] = loop.unlagged

    # At rest the command only echoes the noise, which would teach a wrong gain and dead time.
    if (goal - rise) ** 2 > STIRRED**2 * loop.variance:
        loop.stirred = loop.now
    learning = loop.now - loop.stirred < ATTENTION * loop.pace
    best, remembered = -np.inf, math.exp(-dt_s / (MEMORY * loop.pace))
    for candidate in bank:
        _propagate(loop, candidate, _arrived(loop, candidate, history, kept, dt_s), kept, dt_s)
        if math.isfinite(rise):
            likelihood = _correct(candidate, rise, loop.variance, learning)
            if learning:
                candidate.evidence = remembered * candidate.evidence + TEMPERING * likelihood
        best = max(best, candidate.prior + candidate.evidence)

    urgency = math.expm1(-dt_s / (CLOSING * loop.pace)) / math.expm1(-dt_s / loop.time_constant)
    total, weights = 0.0, 0.0
    for candidate in bank:
        odds = candidate.prior + candidate.evidence - best
        if odds > -20:
            total += math.exp(odds) * _demand(loop, candidate, goal, urgency)
            weights += math.exp(odds)
    return total / weights if weights > 0 else math.nan


@kernel()
def _demand(loop: np.record, candidate: np.record, goal: float, urgency: float) -> float:
    present, load, gain = candidate.state
    faded = math.exp(-(candidate.delay + candidate.lag) / loop.time_constant)
    unsettled = present - gain * candidate.lagged - load
    # While the gain is in doubt, act as if it were on the high side: falling short is mended sooner than overshoot.
    doubt = CAUTION * math.sqrt(max(candidate.covariance[GAIN, GAIN], 0.0))
    gain, load = gain + doubt, load - doubt * candidate.lagged
    coming = gain * loop.unlagged + load + unsettled * faded
    return (coming - load + urgency * (goal - coming)) / gain


@kernel()
def _arrived(loop: np.record, candidate: np.record, history: Floats, kept: float, dt_s: float) -> float:
    """The degrees of the model's heat that reached the sensor in this period."""
    size, then = len(history), loop.now - candidate.delay
    candidate.cursor = max(candidate.cursor, loop.count - size + 1)
    while candidate.cursor + 1 < loop.count and history[(candidate.cursor + 1) % size, 0] <= then:
        candidate.cursor += 1
    early, late = candidate.cursor % size, (candidate.cursor + 1) % size
    share = max(then - history[early, 0], 0.0) / max(history[late, 0] - history[early, 0], 1e-12)
    delayed = lagged = history[early, 1] + share * (history[late, 1] - history[early, 1])
    if candidate.lag > 0:  # exact for an input that moves in a straight line over the period
        behind = (delayed - candidate.delayed) / dt_s * candidate.lag
        lagged += (candidate.lagged - candidate.delayed + behind) * math.exp(-dt_s / candidate.lag) - behind
    arrived = lagged - kept * candidate.lagged
    candidate.delayed, candidate.lagged = delayed, lagged
    return arrived


@kernel()
def _propagate(loop: np.record, candidate: np.record, arrived: float, kept: float, dt_s: float) -> None:
    state, covariance = candidate.state, candidate.covariance
    row = (kept, 1 - kept, arrived)  # how the next rise depends on the state
    state[RISE] = _dot(row, state)
    for i in range(3):
        covariance[RISE, i] = _dot(row, covariance[:, i])
    for i in range(3):
        covariance[i, RISE] = _dot(row, covariance[i])
    covariance[LOAD, LOAD] += loop.load_drift * dt_s
    covariance[GAIN, GAIN] += GAIN_DRIFT * dt_s / loop.pace * (covariance[GAIN, GAIN] < GAIN_DOUBT**2)


@kernel(inline="always")
def _dot(row: tuple[float, float, float], values: Floats) -> float:
    return row[0] * values[0] + row[1] * values[1] + row[2] * values[2]


@kernel()
def _correct(candidate: np.record, rise: float, variance: float, learning: bool) -> float:
    """The Kalman update. Returns the reading's log-likelihood."""
    state, covariance = candidate.state, candidate.covariance
    column = (covariance[RISE, RISE], covariance[LOAD, RISE], covariance[GAIN, RISE])
    surprise, spread = rise - state[RISE], column[RISE] + variance
    gain = state[GAIN], covariance[GAIN, GAIN]
    for i in range(3):
        pull = column[i] / spread
        state[i] += pull * surprise
        for j in range(3):
            covariance[i, j] -= pull * column[j]
    if not learning:  # Schmidt's filter: the gain's doubt still counts, but the gain stands
        state[GAIN], covariance[GAIN, GAIN] = gain
    state[GAIN] = min(max(state[GAIN], LEAST_GAIN), MOST_GAIN)
    return -0.5 * (surprise**2 / spread + math.log(spread))
