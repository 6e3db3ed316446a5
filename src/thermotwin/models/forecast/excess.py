"""Heat that the loads do not explain, and where it leads if it goes on.

A predictor that learnt from a healthy machine expects any excess to fade. A broken fan does not mend itself, so once
the excess or its rate passes what the healthy logs showed, the forecast carries it forward instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Bools, Floats, expect, expect_numbers
from thermotwin.core.kernels import kernel
from thermotwin.core.rows import Rows
from thermotwin.models.forecast.predictor import GAP_STEPS
from thermotwin.models.timescale import Timescale

# What is tracked for each temperature.
READING = 0  # the last validated one
OFFSET = 1  # the sum of its recent jumps, which are no heat and are kept from the predictor
EXCESS = 2  # over what the loads explain
ROUGH_RATE, RATE, SLOW_RATE = 3, 4, 5  # of the excess, in °C/s: through one lag, two, and a longer third
OWN_RATE = 6  # of the reading itself, through one lag
UNSETTLED = 7  # 1 when a log starts, and fading as the loads before it are forgotten
STANDING = 8  # the least excess since the log began, if above zero: an offset, and no heating
STIR = 9  # the fading peak of the size of its own rate
STRANGENESS = 10  # of the loads, which the caller fills in: above 1, the healthy logs had none like them
SUBSTITUTED, LAST_CHANGE, EXPLAINED, SILENT_S = 11, 12, 13, 14
FIELDS = 15

JUMP_STEPS, LEAST_JUMP_C = 4.0, 1.0  # a lone step of this many times the largest healthy ones is a jump
SMOOTHING, STIR_FADING, SLOW_SMOOTHING = 1 / 30, 1 / 20, 1 / 4  # time constants
AT_REST, MOVING = 0.03, 0.1  # of a brisk healthy rate
MARGIN = 1.3  # times the healthy peak, at which following begins
LEAST_EXCESS_C = 3.0  # and the least rate is this much in one time constant
ONE_WAY = (0.6, 0.8)  # a reading's correlation with time: above these, the logs may show, and do show, one warm-up
RANGE_SPREADS = 3.5  # standard deviations from end to end of a ramp
# The least, likely and most that a fault does. Lost cooling lengthens the time constant, and the rate varies with load.
SETTLING = np.array([0.15, 2.0, 6.0])  # time constants in which its rate dies away
PACE = np.array([0.7, 1.0, 1.8])  # times its present rate


@dataclass(frozen=True, eq=False)
class Tracker:
    timescale: Timescale
    jump_c: Floats
    spread_c: Floats  # of each temperature: how wrong the loads' explanation can be when a log starts
    usual_c: Floats  # the most excess, and the most rate of it, that count as healthy
    usual_rate: Floats
    brisk_rate: Floats  # of the reading itself: a tenth of the healthy ones were faster

    def __post_init__(self) -> None:
        for array in (self.jump_c, self.spread_c, self.usual_c, self.usual_rate, self.brisk_rate):
            expect_numbers(array)
            expect(array, len(self.jump_c))

    def start(self) -> Floats:
        return np.full((len(self.jump_c), FIELDS), np.nan)

    def advance(self, state: Floats, rows: Rows, explained: Floats, substituted: Bools) -> Floats:
        """rows × temperatures × fields."""
        period_s, tau_s = self.timescale.period_s, self.timescale.time_constant_s
        smoothing_s = max(SMOOTHING * tau_s, period_s)
        return _track(
            rows.values, rows.step_s, explained, substituted, self.jump_c, period_s, smoothing_s, tau_s, state
        )

    def following(self, tracks: Floats) -> Floats:
        """From 0 on a healthy machine to 1 on an overheating one."""
        now_c, doubt_c = tracks[..., EXCESS], 2 * self.spread_c * tracks[..., UNSETTLED]
        level, gained = (excess / (self.usual_c + doubt_c) for excess in (now_c, now_c - tracks[..., STANDING]))
        catching_up = now_c < doubt_c - self.usual_c / 2  # with what the loads explain, after a start
        rate = np.where(catching_up, 0, tracks[..., RATE] / self._rate_limit(tracks))
        # An offset or strange loads may excuse an excess. Together they would hide a fault that a log begins in.
        excused = np.maximum(gained, rate), np.maximum(level, rate) / np.fmax(tracks[..., STRANGENESS], 1)
        return np.clip(2 * (np.minimum(*excused) - 1), 0, 1)

    def moving(self, tracks: Floats) -> Floats:
        """For each origin, from 0 where every reading has come to rest, to 1."""
        stir = np.fmax.reduce(tracks[..., STIR] / self.brisk_rate, axis=-1)
        return np.clip((stir - AT_REST) / (MOVING - AT_REST), 0, 1)

    def growth(self, tracks: Floats, leads: Floats) -> Floats:
        """What the excess will add, as a first-order lag adds r·τ·(1 − exp(−t/τ)): 3 × origins × leads × temperatures.

        The three are the least, likely and most. The part of a rate that may be noise is left out.
        """
        rate = np.maximum(tracks[..., RATE], (tracks[..., RATE] + tracks[..., SLOW_RATE]) / 2)  # a lull is no cure
        rate = rate * (1 - (self._rate_limit(tracks) / np.maximum(np.abs(rate), self._rate_limit(tracks))) ** 2)
        tau_s = SETTLING[:, None, None, None] * self.timescale.time_constant_s
        return PACE[:, None, None, None] * rate[:, None] * tau_s * -np.expm1(-leads[:, None] / tau_s)

    def _rate_limit(self, tracks: Floats) -> Floats:
        return self.usual_rate + 4 * self.spread_c * tracks[..., UNSETTLED] / self.timescale.time_constant_s

    def calibrated(self, tracks: Floats, error_c: Floats, logs: Sequence[Rows]) -> "Tracker":
        """With limits above what these healthy tracks reached.

        A reading that only ever rose has not shown where it settles, so it is allowed as much again.
        """
        trends = [[_trend(rows, sensor) for sensor in range(len(error_c))] for rows in logs]
        one_way = np.interp(np.abs(np.average(trends, 0, [len(rows.time) for rows in logs])), ONE_WAY, (0, 1))
        unseen_c, tau_s = one_way * RANGE_SPREADS * self.spread_c, self.timescale.time_constant_s
        settled = 1 - tracks[..., UNSETTLED]
        excess, rate = (np.nanquantile(np.abs(tracks[..., field]) * settled, 0.998, axis=0) for field in (EXCESS, RATE))
        usual_c = np.maximum(MARGIN * np.maximum(excess, 3 * error_c), LEAST_EXCESS_C) + unseen_c
        usual_rate = np.maximum(MARGIN * rate, LEAST_EXCESS_C / tau_s) + unseen_c / tau_s
        brisk_rate = np.maximum(np.nanquantile(np.abs(tracks[..., OWN_RATE]), 0.9, axis=0), 1e-12)
        return replace(self, usual_c=usual_c, usual_rate=usual_rate, brisk_rate=brisk_rate)


def new_tracker(logs: Sequence[Rows], count: int, timescale: Timescale) -> Tracker:
    """One that can track, and is yet to be calibrated."""
    jump_c, spread_c = np.empty(count), np.empty(count)
    for sensor in range(count):
        readings = [column[np.isfinite(column)] for column in (rows.values[:, sensor] for rows in logs)]
        steps = np.abs(np.concatenate([np.diff(column) for column in readings]))
        jump_c[sensor] = max(JUMP_STEPS * np.quantile(steps, 0.999), LEAST_JUMP_C)
        spread_c[sensor] = np.concatenate(readings).std()
    return Tracker(timescale, jump_c, spread_c, *np.full((3, count), np.inf))


def _trend(rows: Rows, sensor: int) -> float:
    known = np.flatnonzero(np.isfinite(rows.values[:, sensor]))
    readings = rows.values[known, sensor]
    return float(np.corrcoef(known, readings)[0, 1]) if len(known) and np.ptp(readings) else 0.0


@kernel()
def _track(
    values: Floats,
    step_s: Floats,
    explained: Floats,
    substituted: Bools,
    jump_c: Floats,
    period_s: float,
    smoothing_s: float,
    tau_s: float,
    state: Floats,
) -> Floats:
    tracks = np.empty((len(values), *state.shape))
    for row in range(len(values)):
        for sensor in range(len(state)):
            now, reading = state[sensor], values[row, sensor]
            now[SILENT_S] += step_s[row]
            if np.isinf(step_s[row]):
                now[:] = np.nan
            if not np.isnan(reading):
                if now[SILENT_S] <= max(tau_s / 4, GAP_STEPS * period_s):
                    jump = jump_c[sensor] * max(now[SILENT_S] / period_s, 1.0) ** 0.5
                    swapped = now[SUBSTITUTED] != substituted[row, sensor]
                    _follow(now, reading, explained[row, sensor], 0.0 if swapped else jump, smoothing_s, tau_s)
                else:
                    standing = now[STANDING]  # a gap does not turn a fault's heat into an offset
                    now[:] = 0.0
                    now[EXCESS], now[UNSETTLED] = reading - explained[row, sensor], 1.0
                    now[STANDING] = max(now[EXCESS], 0.0) if np.isnan(standing) else standing
                now[READING], now[EXPLAINED] = reading, explained[row, sensor]
                now[SUBSTITUTED], now[SILENT_S] = substituted[row, sensor], 0.0
            for field in range(FIELDS):
                tracks[row, sensor, field] = now[field]
    return tracks


@kernel(inline="always")
def _follow(now: Floats, reading: float, explained: float, jump_c: float, smoothing_s: float, tau_s: float) -> None:
    """Take in a reading. A step above `jump_c` is a jump, unless it repeats the one before, as in a steep rise."""
    step_s, change = now[SILENT_S], reading - now[READING]
    gain, kept = -np.expm1(-step_s / smoothing_s), np.exp(-step_s / tau_s)
    jumped = abs(change) > jump_c and not (jump_c > 0 and change * now[LAST_CHANGE] > jump_c * abs(change))
    now[OFFSET] = now[OFFSET] * kept + change * jumped
    now[UNSETTLED] *= kept * kept
    now[EXCESS] += gain * (reading - explained - now[EXCESS])
    if not jumped:
        now[OWN_RATE] += gain * (change / step_s - now[OWN_RATE])
        now[ROUGH_RATE] += gain * ((change - explained + now[EXPLAINED]) / step_s - now[ROUGH_RATE])
        now[RATE] += gain * (now[ROUGH_RATE] - now[RATE])
        now[SLOW_RATE] -= np.expm1(-step_s / (SLOW_SMOOTHING * tau_s)) * (now[RATE] - now[SLOW_RATE])
    now[STANDING] = max(min(now[STANDING], now[EXCESS]), 0.0)
    now[STIR] = max(abs(now[OWN_RATE]), now[STIR] * kept ** (1 / STIR_FADING))
    now[LAST_CHANGE] = change
