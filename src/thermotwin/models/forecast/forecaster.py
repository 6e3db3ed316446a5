"""A predictor with all that a forecast needs: intervals, known loads, stand-in readings and following a fault."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints, expect
from thermotwin.core.errors import InputError
from thermotwin.core.forecast import Forecast
from thermotwin.core.rows import Rows
from thermotwin.models.forecast.excess import EXCESS, OFFSET, READING, STRANGENESS, SUBSTITUTED, UNSETTLED, Tracker
from thermotwin.models.forecast.intervals import Intervals, Misses
from thermotwin.models.forecast.loading import Loading
from thermotwin.models.forecast.memory import Running
from thermotwin.models.forecast.methods import AnyPredictor
from thermotwin.models.forecast.predictor import BLOCK_ROWS, GAP_STEPS, read_at
from thermotwin.models.forecast.response import LoadResponse

TICKS = 50  # in a span
RECALLED, RECALLED_HORIZONS = 16, 8  # moments kept in each horizon, and for how long, to know the recent errors
SIGMAS = 1.645  # half of a normal 90% interval
UNREAD = 0.1  # time constants, after which a load that has no reading may be anything
ROUNDING = 1e-6  # of a tick: rows that come once a tick must not slip between ticks


class Moments(NamedTuple):
    """All that a forecast needs, at some rows."""

    time: Floats
    elapsed_s: Floats
    features: Floats  # the predictor's
    loads: Floats  # the load response's
    tracks: Floats

    def at(self, which: Any) -> "Moments":
        return Moments(*(part[which] for part in self))


Watch = Callable[[Moments], None]


@dataclass
class State:
    predictor: Any
    loads: Running
    tracks: Floats
    read_s: Floats  # when each load was last read,
    blind_s: float = -np.inf  # and when one had last been unread for too long
    elapsed_s: float = 0.0  # at the last row that was worked through
    waited_s: float = 0.0  # since then
    waiting: list[list[Any]] = field(default_factory=list)  # the parts of `Rows`, and what was substituted
    recalled: Moments | None = None
    latest: Moments | None = None
    made: dict[float, Floats] = field(default_factory=dict)  # predictions at recalled moments, by their elapsed time


@dataclass(frozen=True, eq=False)
class Forecaster:
    names: tuple[str, ...]
    predictor: AnyPredictor
    response: LoadResponse
    tracker: Tracker
    loading: Loading
    intervals: Intervals
    stand_in_error_c: Floats  # RMS, of the estimate that replaces each faulty sensor
    headroom_c: Floats  # leads × temperatures: the most that the predictor can be expected to add to `Loading.usual`

    def __post_init__(self) -> None:
        count = len(self.names)
        expect(self.intervals.usual_c, len(self.predictor.leads), count)
        expect(self.headroom_c, len(self.predictor.leads), count)
        expect(self.loading.slopes, self.response.memory.width + 1, len(self.predictor.leads), count)
        for array in (self.response.intercept, self.tracker.jump_c, self.stand_in_error_c):
            expect(array, count)

    @cached_property
    def horizon_s(self) -> float:
        return float(self.predictor.leads[-1])

    @cached_property
    def span_s(self) -> float:
        """The time in which the outlook can change altogether."""
        return min(self.horizon_s, self.tracker.timescale.time_constant_s)

    @cached_property
    def tick_s(self) -> float:
        """How often a `Watch` is shown the machine."""
        return max(self.span_s / TICKS, self.tracker.timescale.period_s)

    @cached_property
    def _load_columns(self) -> Ints:
        signals, used = self.response.memory.signals, self.response.memory.used
        return np.unique(signals.channel[used[~signals.thermal[used]]])

    def start(self) -> State:
        read_s = np.full(len(self._load_columns), -np.inf)
        return State(self.predictor.start(), self.response.memory.start(), self.tracker.start(), read_s)

    def advance(self, state: State, rows: Rows, substituted: Bools, watch: Watch | None = None) -> None:
        """Take in validated rows. Those short of the next tick only wait, which makes most live rows nearly free."""
        for first in range(0, len(rows.time), BLOCK_ROWS):
            block = slice(first, first + BLOCK_ROWS)
            state.waiting.append([part[block].copy() for part in (*rows, substituted)])
            state.waited_s += float(rows.step_s[block].sum())
            if state.waited_s >= self.tick_s * (1 - (state.elapsed_s / self.tick_s + ROUNDING) % 1 - ROUNDING):
                self._catch_up(state, watch)

    def predict(self, state: State, future: Rows | None = None) -> Forecast:
        """From the last row, in °C. The times of `future` are seconds from then; NaN in it keeps a load as it is."""
        self._catch_up(state, None)
        if state.latest is None:
            raise InputError("There is nothing to forecast from yet. Give at least one row of readings.")
        return self.forecast_at(state, state.latest, future)

    def peaks(self, moments: Moments, above_c: Floats) -> Floats:
        """origins × temperatures: the top of each forecast, or of its interval where a fault is being followed.

        The predictor is costly, so a peak that is sure to stay below `above_c` is only bounded from above.
        """
        readings, following = moments.tracks[..., READING], self.tracker.following(moments.tracks)[:, None]
        faulty = self.loading.usual(moments.loads)
        bounds = np.maximum(faulty + self.headroom_c, 0)
        if (few := following.any(axis=(1, 2))).any():
            _, likely, most = self.tracker.growth(moments.tracks[few], self.predictor.leads)
            faulty[few] = _no_relief(faulty[few]) + _mix(likely, most, following[few] == 1)
            bounds[few] = _mix(bounds[few], faulty[few], following[few])
        peaks = readings + bounds.max(axis=1)
        if (near := ((peaks >= above_c) & (following[:, 0] < 1)).any(axis=1)).any():
            changes = _mix(self._changes(moments.at(near)), faulty[near], following[near])
            peaks[near] = readings[near] + changes.max(axis=1)
        return np.maximum(peaks, readings)

    def forecast_at(self, state: State, moment: Moments, future: Rows | None = None) -> Forecast:
        """From the last row, or from one moment that a `Watch` is being shown."""
        leads, tracks = self.predictor.leads, moment.tracks[0]
        half = self.intervals.half_width(self._misses(state, moment), moment.elapsed_s[0])
        change = state.made[moment.elapsed_s[0]] - _without_jumps(tracks)
        usual = self.loading.usual(moment.loads)[0]
        if future is None:
            by_loads, unknown_load = _no_relief(usual), self.loading.reach_c
            change = change * self.tracker.moving(tracks)
            withheld = change * (1 - self.intervals.trust)
        else:
            planned, withheld = self.response.under(state.loads, future, leads), np.zeros_like(change)
            by_loads = planned - self.response.explain(moment.loads)
            unknown_load = np.abs(planned - self.response.under(state.loads, future, leads, within_range=True)) / 2
            change = self.loading.planned(by_loads, usual, change, tracks[:, EXCESS])
            half = np.hypot(self.loading.plan_reach_c * np.maximum(half / self.intervals.reach_c, 1), unknown_load)
        half = self.intervals.doubted(half, change)

        following, growth = self.tracker.following(tracks), self.tracker.growth(moment.tracks, leads)[:, 0]
        change = _mix(change, by_loads + growth[1], following)
        unsure = np.hypot(unknown_load, self.loading.plan_reach_c)
        below, above = (
            np.maximum(half, following * np.hypot(unsure, bound - growth[1]))
            for bound in (growth.min(axis=0), growth.max(axis=0))
        )
        withheld = withheld * (1 - following)  # from the curve: the interval stays where it is
        change, below, above = change - withheld, np.maximum(below - withheld, 0), np.maximum(above + withheld, 0)

        substituted = tracks[:, SUBSTITUTED] == 1
        stand_in = SIGMAS * self.stand_in_error_c * substituted
        change, below, above = (np.pad(curve, ((1, 0), (0, 0))) for curve in (change, below, above))
        mean = tracks[:, READING] + change
        curves = (mean, mean - np.hypot(below, stand_in), mean + np.hypot(above, stand_in))
        mean_of, low_of, high_of = (dict(zip(self.names, curve.T.copy(), strict=True)) for curve in curves)
        marked = self._named(substituted), self._named(following >= 0.5)
        return Forecast(float(moment.time[0]), np.append(0.0, leads), mean_of, low_of, high_of, *marked)

    def _named(self, marks: Bools) -> tuple[str, ...]:
        return tuple(self.names[sensor] for sensor in np.flatnonzero(marks))

    def _changes(self, moments: Moments) -> Floats:
        changes = self.predictor.predict(moments.features) - _without_jumps(moments.tracks)[:, None]
        return changes * self.tracker.moving(moments.tracks)[:, None, None]

    def _misses(self, state: State, moment: Moments) -> Misses:
        """How far the forecasts from the moments recalled before this one turned out to be wrong."""
        now_s, recalled = moment.elapsed_s[0], state.recalled or moment
        age_s = now_s - recalled.elapsed_s
        past = _joined(recalled.at((age_s > 0) & (age_s <= RECALLED_HORIZONS * self.horizon_s)), moment)
        readings, due = _without_jumps(past.tracks), past.elapsed_s[:, None] + self.predictor.leads
        true = np.stack([read_at(due, past.elapsed_s, column) for column in readings.T], axis=-1)
        return Misses(past.elapsed_s, np.abs(self._predicted(state, past) - true))

    def _predicted(self, state: State, moments: Moments) -> Floats:
        times = moments.elapsed_s.tolist()
        if new := [number for number, time in enumerate(times) if time not in state.made]:
            predicted = self.predictor.predict(moments.features[new])
            state.made.update(zip(moments.elapsed_s[new].tolist(), predicted, strict=True))
        state.made = {time: state.made[time] for time in times}
        return np.array(list(state.made.values()))

    def _blindness(self, state: State, values: Floats, elapsed_s: Floats) -> Floats:
        """While a load goes unread, its heat is as unknown as at the start of a log. Afterwards that fades alike."""
        period_s, tau_s = self.tracker.timescale.period_s, self.tracker.timescale.time_constant_s
        read_s = np.maximum.accumulate(np.where(np.isnan(values[:, self._load_columns]), state.read_s, elapsed_s))
        blind = (elapsed_s - read_s > max(UNREAD * tau_s, GAP_STEPS * period_s)).any(axis=1, keepdims=True)
        blind_s = np.maximum.accumulate(np.where(blind, elapsed_s, state.blind_s))
        state.read_s, state.blind_s = read_s[-1], float(blind_s[-1, 0])
        return np.exp(2 * (blind_s - elapsed_s) / tau_s)

    def _catch_up(self, state: State, watch: Watch | None) -> None:
        if not state.waiting:
            return
        time, step_s, values, substituted = map(np.concatenate, zip(*state.waiting, strict=True))
        # A new log, or a row after a long gap, lies just further on than anything is recalled.
        apart_s = (RECALLED_HORIZONS + 1) * self.horizon_s
        elapsed_s = np.cumsum(np.append(state.elapsed_s, np.minimum(step_s, apart_s + self.tick_s)))
        ticks = np.floor(elapsed_s / self.tick_s + ROUNDING)
        ticked = np.diff(ticks) > 0
        recalled = np.diff(ticks // max(round(self.horizon_s / RECALLED / self.tick_s), 1)) > 0
        origins = np.flatnonzero((ticked if watch else recalled) | (np.arange(len(time)) == len(time) - 1))

        rows = Rows(time, step_s, values)
        loads = self.response.memory.advance(state.loads, rows, np.arange(len(time)))
        tracks = self.tracker.advance(state.tracks, rows, self.response.explain(loads), substituted)
        tracks[..., UNSETTLED] = np.maximum(tracks[..., UNSETTLED], self._blindness(state, values, elapsed_s[1:, None]))
        values[:, : len(self.names)] -= tracks[..., OFFSET]
        features = self.predictor.advance(state.predictor, rows, origins)
        moments = Moments(time[origins], elapsed_s[1:][origins], features, loads[origins], tracks[origins])
        moments.tracks[..., STRANGENESS] = self.response.strangeness(moments.loads)[:, None]

        kept = state.recalled or moments.at(slice(0))
        if recalled.any():
            state.recalled = _joined(kept.at(kept.elapsed_s > state.elapsed_s - apart_s), moments.at(recalled[origins]))
        state.elapsed_s, state.waited_s, state.waiting = float(elapsed_s[-1]), 0.0, []
        state.latest = moments.at(slice(-1, None))
        if watch and ticked.any():
            watch(moments.at(ticked[origins]))


def _no_relief(usual: Floats) -> Floats:
    """A healthy machine would cool when the load next falls. One that has lost its cooling cannot count on that."""
    return np.maximum.accumulate(np.maximum(usual, 0), axis=-2)


def _without_jumps(tracks: Floats) -> Floats:
    return tracks[..., READING] - tracks[..., OFFSET]


def _joined(first: Moments, second: Moments) -> Moments:
    return Moments(*map(np.concatenate, zip(first, second, strict=True)))


def _mix(healthy: Floats, faulty: Floats, following: Floats | Bools) -> Floats:
    return healthy + following * (faulty - healthy)
