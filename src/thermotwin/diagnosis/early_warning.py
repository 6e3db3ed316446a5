"""The early warning: an event that stands while the forecast reaches a limit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.event import Event, Ledger
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale
from thermotwin.models.forecast.excess import READING, SUBSTITUTED
from thermotwin.models.forecast.forecaster import Forecaster, Moments, State

KIND = "limit_ahead"
ON_TICKS, OFF_TICKS = 3, 30  # the forecast must say so for this long: a warning is quick to come and slow to go
DEADBAND_C = 1.0
NEAR_RISES = 1.5  # a healthy sensor is not forecast while its limit is more than this many of its largest rises away


@dataclass
class Watching:
    forecast: State
    standing: Bools
    ticks: Floats  # for which each sensor's forecast has disagreed with `standing`


class EarlyWarning:
    """It advances the forecaster, whose state is `Watching.forecast`."""

    def __init__(self, forecaster: Forecaster, limits_c: Mapping[str, float], scales: Mapping[str, Scale]) -> None:
        self.forecaster, self.scales = forecaster, scales
        self.limits_c = np.array([limits_c.get(name, np.inf) for name in forecaster.names])
        self._limited = bool(np.isfinite(self.limits_c).any())

    def start(self) -> Watching:
        return Watching(self.forecaster.start(), np.zeros(len(self.limits_c), bool), np.zeros(len(self.limits_c)))

    def advance(self, state: Watching, rows: Rows, substituted: Bools, ledger: Ledger) -> None:
        watch = partial(self._watch, state, ledger) if self._limited else None
        self.forecaster.advance(state.forecast, rows, substituted, watch)

    def _watch(self, state: Watching, ledger: Ledger, moments: Moments) -> None:
        margins = self._margins(moments)
        if not (state.standing.any() or (margins <= 0).any()):
            state.ticks[:] = 0
            return
        below_limit = moments.tracks[..., READING] < self.limits_c
        for tick, margin in enumerate(margins):
            # With no reading the margin is NaN, which neither raises a warning nor clears one.
            disagrees = np.where(state.standing, margin > DEADBAND_C, (margin <= 0) & below_limit[tick])
            state.ticks = (state.ticks + 1) * disagrees
            for sensor in np.flatnonzero(state.ticks >= np.where(state.standing, OFF_TICKS, ON_TICKS)).tolist():
                key = KIND, self.forecaster.names[sensor]
                if state.standing[sensor]:
                    ledger.end(key, moments.time[tick])
                else:
                    ledger.raise_(key, self._event(state.forecast, moments.at([tick]), sensor))
                state.standing[sensor], state.ticks[sensor] = not state.standing[sensor], 0

    def _margins(self, moments: Moments) -> Floats:
        """How far each forecast stays below its limit."""
        margins = self.limits_c - moments.tracks[..., READING]
        overheating = (self.forecaster.tracker.following(moments.tracks) > 0) & np.isfinite(margins)
        near = ((margins < NEAR_RISES * self.forecaster.largest_rise_c) | overheating).any(axis=1)
        if near.any():
            margins[near] = np.minimum(
                margins[near], self.limits_c - self.forecaster.means(moments.at(near)).max(axis=1)
            )
        return margins

    def _event(self, state: State, moment: Moments, sensor: int) -> Event:
        name, limit_c, track = self.forecaster.names[sensor], self.limits_c[sensor], moment.tracks[0, sensor]
        forecast, scale = self.forecaster.forecast_at(state, moment), self.scales[name]
        reads = "is estimated at" if track[SUBSTITUTED] else "reads"
        evidence = f"{name} {reads} {scale.level(track[READING])}, and reaches its {scale.level(limit_c)} limit "
        evidence += f"{forecast.time_to_limit(name, limit_c)}."
        event = Event(forecast.origin, "equipment", KIND, (name,), evidence, "Reduce the load, or add cooling.")
        if name not in forecast.overheating:
            return event
        cause = "this load explains" if self.forecaster.response.memory.width else "the healthy logs showed"
        advice = "Reduce the load, and check the cooling: fans, flow, filters and radiators."
        return replace(event, evidence=f"{evidence} It is heating more than {cause}.", advice=advice)
