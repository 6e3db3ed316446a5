"""The early warning: an event that stands while the forecast reaches a limit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints
from thermotwin.core.clock import duration_text
from thermotwin.core.event import Event, Ledger, Verdict
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale
from thermotwin.models.forecast.excess import OWN_RATE, READING, SUBSTITUTED
from thermotwin.models.forecast.forecaster import Forecaster, Moments, State

KIND = "limit_ahead"
NONE, UNDETERMINED, EQUIPMENT = 0, 1, 2  # a sensor's warning

# How long the forecast must say so, as shares of `Forecaster.span_s`. While a fault stands, its forecast swings with
# the load, and a warning that followed each swing would chatter.
ON_DELAY, OFF_DELAY, OFF_DELAY_IN_FAULT = 0.03, 0.25, 2.0
LEAST_TICKS = 2
DEADBAND_C = 1.0


@dataclass
class Watching:
    forecast: State
    standing: Ints
    ticks: Ints  # for which each sensor's forecast has called for a graver warning; negative, for none


class EarlyWarning:
    """It advances the forecaster, whose state is `Watching.forecast`."""

    def __init__(self, forecaster: Forecaster, limits_c: Mapping[str, float], scales: Mapping[str, Scale]) -> None:
        self.forecaster, self.scales = forecaster, scales
        self.limits_c = np.array([limits_c.get(name, np.inf) for name in forecaster.names])
        self._limited = bool(np.isfinite(self.limits_c).any())
        delays = np.array([ON_DELAY, OFF_DELAY, OFF_DELAY_IN_FAULT]) * forecaster.span_s / forecaster.tick_s
        self._on_ticks, *self._off_ticks = np.maximum(delays.round(), LEAST_TICKS)

    def start(self) -> Watching:
        return Watching(self.forecaster.start(), *np.zeros((2, len(self.limits_c)), np.int64))

    def advance(self, state: Watching, rows: Rows, substituted: Bools, ledger: Ledger) -> None:
        watch = partial(self._watch, state, ledger) if self._limited else None
        self.forecaster.advance(state.forecast, rows, substituted, watch)

    def _watch(self, state: Watching, ledger: Ledger, moments: Moments) -> None:
        margins = self.limits_c - self.forecaster.peaks(moments, self.limits_c - DEADBAND_C)
        if not (state.standing.any() or (margins <= 0).any()):
            state.ticks[:] = 0
            return
        overheating = self.forecaster.tracker.following(moments.tracks) > 0
        due = self._due(moments.tracks, overheating) * (margins <= 0)
        off_ticks = np.take(self._off_ticks, overheating)
        for tick, margin in enumerate(margins):
            # With no reading the margin is NaN, which neither raises a warning nor clears one.
            raising, clearing = due[tick] > state.standing, (state.standing > NONE) & (margin > DEADBAND_C)
            state.ticks = (np.maximum(state.ticks, 0) + 1) * raising + (np.minimum(state.ticks, 0) - 1) * clearing
            for sensor in np.flatnonzero((state.ticks >= self._on_ticks) | (-state.ticks >= off_ticks[tick])).tolist():
                key, warning = (KIND, self.forecaster.names[sensor]), due[tick, sensor]
                if warning:
                    ledger.raise_(key, self._event(state.forecast, moments.at([tick]), sensor, warning))
                else:
                    ledger.end(key, moments.time[tick])
                state.standing[sensor], state.ticks[sensor] = warning, 0

    def _due(self, tracks: Floats, overheating: Bools) -> Ints:
        """The warning that each sensor gets if its forecast reaches the limit.

        Unexplained heat needs a second witness, as a lone one may be drifting. It also needs the reading to rise:
        a frozen one runs hotter than the loads explain whenever they fall. Past the limit, the limit alarm speaks.
        """
        witnesses = (overheating & (tracks[..., SUBSTITUTED] == 0)).sum(axis=1, keepdims=True)
        rising = tracks[..., OWN_RATE] > self.forecaster.tracker.usual_rate
        warning = np.where(overheating, rising * np.where(witnesses > 1, EQUIPMENT, UNDETERMINED), EQUIPMENT)
        return warning * (tracks[..., READING] < self.limits_c)

    def _event(self, state: State, moment: Moments, sensor: int, warning: int) -> Event:
        name, limit_c, track = self.forecaster.names[sensor], self.limits_c[sensor], moment.tracks[0, sensor]
        forecast, scale = self.forecaster.forecast_at(state, moment), self.scales[name]
        left, limit = forecast.time_to_limit(name, limit_c), f"its {scale.level(limit_c)} limit"
        if np.isfinite(left.expected_s):
            outlook = f"reaches {limit} {left}"
        else:
            outlook = f"may reach {limit} in as little as {duration_text(min(left.earliest_s, forecast.leads[-1]))}"
        reads = "is estimated at" if track[SUBSTITUTED] else "reads"
        evidence, advice = f"{name} {reads} {scale.level(track[READING])}, and {outlook}.", "Reduce the load"
        if self.forecaster.tracker.following(moment.tracks)[0, sensor]:
            cause = "this load explains" if self.forecaster.response.memory.width else "the healthy logs showed"
            evidence += f" It is heating more than {cause}."
            advice += ", and check the cooling: fans, flow, filters and radiators"
        if warning == UNDETERMINED:
            advice += ". No other sensor confirms it: a hand-held thermometer at that spot will"
        verdict: Verdict = "equipment" if warning == EQUIPMENT else "undetermined"
        return Event(forecast.origin, verdict, KIND, (name,), evidence, f"{advice}.")
