"""What is normal: the limits of every sign and score, measured by running their kernels over the healthy logs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats, expect
from thermotwin.core.roles import Roles
from thermotwin.diagnosis import scores, signs
from thermotwin.diagnosis.healthy import Healthy
from thermotwin.diagnosis.records import Records, table
from thermotwin.diagnosis.wiring import sign_weights
from thermotwin.models.signals import LAG_TICKS
from thermotwin.models.timescale import Timescale
from thermotwin.models.virtual_sensors import VirtualSensors, linear


class Margins(NamedTuple):
    """A limit is the largest of these, as measured on six real machines' logs split in twenty-six ways."""

    rms: float  # times the statistic's healthy RMS
    peak: float  # times its healthy peak
    floor_c: float


SENSOR, GROUP = Margins(5.3, 1.4, 2.5), Margins(3.2, 1.15, 4.0)  # a group needs two witnesses, so each may be fainter
FLOOR_SPREAD = 0.35  # of a temperature's standard deviation
WATCHED_RMS = 7.5
LEAST_SAMPLES = 200  # at a spacing of rows, for its peaks to be believed as they are
FIRST_ERRORS = 6.0  # a first residual of up to this many times a view's error may be heat from before the log
UNSETTLED = 2.5  # logs that all end while a part still warms are far more like each other than like the next one
CLIMB_MARGIN = 3.0  # a harder run climbs faster
LEAST_FAR_C = 30.0


@dataclass(frozen=True)
class Normal:
    channels: Records  # signs.CHANNEL
    peaks: Records  # signs.PEAKS: (with the estimates, without any) × spacings × channels
    views: Records  # scores.VIEW, with no channel lost

    def __post_init__(self) -> None:
        if (self.channels.dtype, self.peaks.dtype, self.views.dtype) != (signs.CHANNEL, signs.PEAKS, scores.VIEW):
            raise ValueError("the limits have other fields than expected")
        expect(self.channels["peer"], None, below=len(self.channels))
        expect(self.peaks, 2, signs.SPACINGS, len(self.channels))
        if not (self.views["limit"] > 0).all():
            raise ValueError("a limit is not positive")

    def joined(self, earlier: "Normal") -> "Normal":
        """Normal on these logs or on earlier ones of the same machine."""
        channels, peaks = self.channels.copy(), self.peaks.copy()
        for name, widest in (("low", np.minimum), ("high", np.maximum), ("far", np.maximum), ("silent_s", np.maximum)):
            channels[name] = widest(channels[name], earlier.channels[name])
        table(peaks)[:] = np.maximum(table(peaks), table(earlier.peaks))
        views = self.views.copy()
        for name, widest in (
            ("limit", np.maximum),
            ("baseline", np.maximum),
            ("low", np.minimum),
            ("chilly", np.minimum),
            ("climb", np.minimum),
        ):
            views[name] = widest(views[name], earlier.views[name])
        return replace(self, channels=channels, peaks=peaks, views=views)


def calibrate(healthy: Healthy, sensors: VirtualSensors, held_out: Floats, climb: Floats) -> tuple[Normal, Floats]:
    """The limits, and each temperature's cross-validated residuals. `held_out` has each view's weights by fold.

    `climb` is as `Healthy.climb`, but over all the logs that the virtual sensors have learnt from.
    """
    roles, (_, step_s, values), scale = healthy.roles, healthy.rows, healthy.timescale
    count, temperatures = len(roles.channels), len(roles.temperatures)
    channels, views = _channels(healthy, sensors), _views(roles, sensors)
    values = np.where(healthy.usable[:, None], values, np.nan)
    signs_seen, witnesses = (
        _SignPeaks(values, step_s, channels, scale),
        sign_weights(sensors, np.zeros((count, count), bool)),
    )
    outputs = np.zeros((len(views), scores.OUTPUTS, held_out.shape[-1]))
    states, groups, machine = scores.start(views)
    scales, lags_s = scores.timing(scale, learning=True), LAG_TICKS * scale.tick_s
    residuals = np.empty((len(values), temperatures))
    for fold, block, features in healthy.features(sensors.signals):
        residuals[block] = values[block, :temperatures] - linear(held_out[:temperatures, fold])(features)
        # Errors on new logs lie between those of training and those of a model that lacks a tenth of it.
        outputs[:, 0] = (sensors.weights[:, 0] + held_out[:, fold]) / 2
        witnesses[:, 0] = outputs[:count, 0]
        signs_seen.add(block, linear(witnesses)(features).reshape(len(features), count, -1))
        familiar = np.zeros((len(features), 2))
        scores.advance_scores(
            values[block], step_s[block], linear(outputs)(features), familiar, views, states, groups, machine, scales,
            lags_s, familiar[:0],
        )  # fmt: skip
    _set_limits(views, states, healthy, sensors, UNSETTLED if climb.any() else 1.0)
    climb, span = climb[sensors.target], (channels["high"] - channels["low"])[sensors.target]
    views["climb"], views["most_climb"] = CLIMB_MARGIN * climb * (sensors.group >= 0), 2 * span
    views["most_first"] = np.maximum(FIRST_ERRORS * sensors.errors, span * (climb > 0)) * (
        sensors.target < temperatures
    )
    views["low"][:temperatures] = channels["low"][:temperatures]
    views["chilly"][:temperatures] = np.nanquantile(values[:, :temperatures], 0.02, axis=0)
    return Normal(channels, signs_seen.completed(), views), residuals


class _SignPeaks:
    """The peaks of the signs' statistics on every row, every second row, every fourth and so on."""

    def __init__(self, values: Floats, step_s: Floats, channels: Records, timescale: Timescale) -> None:
        self.values, self.channels, self.timescale = values, channels, timescale
        self.elapsed_s = np.cumsum(np.minimum(step_s, timescale.period_s * 2**signs.SPACINGS))
        shape = 2, signs.SPACINGS, len(channels)
        self.peaks, self.states = np.zeros(shape, signs.PEAKS), np.zeros(shape, signs.STATE)
        self.unlimited = self.peaks[0].copy()
        table(self.unlimited)[:] = np.inf

    def add(self, block: slice, estimates: Floats) -> None:
        for spacing in range(signs.SPACINGS):
            rows = np.arange(block.start + -block.start % 2**spacing, block.stop, 2**spacing)
            apart_s = np.where(rows, self.elapsed_s[rows] - self.elapsed_s[np.maximum(rows - 2**spacing, 0)], np.inf)
            for blind, seen in enumerate((estimates[rows - block.start], np.zeros((len(rows), *estimates.shape[1:])))):
                signs.advance_signs(
                    self.values[rows], apart_s, seen, np.zeros((0, 2)), self.channels, self.unlimited,
                    self.states[blind, spacing], self.peaks[blind], self.timescale.period_s, self.timescale.pace_s,
                )  # fmt: skip

    def completed(self) -> Records:
        """Peaks that grow with the spacing, also where the logs were too short to show it."""
        peaks = table(self.peaks)
        for spacing in range(1, signs.SPACINGS):
            growth = 1.0 if len(self.values) >> spacing >= LEAST_SAMPLES else np.sqrt(2)
            peaks[:, spacing] = np.maximum(peaks[:, spacing], peaks[:, spacing - 1] * growth)
        peaks[:, -1] = np.inf  # anything can happen in a longer gap
        return self.peaks


def _channels(healthy: Healthy, sensors: VirtualSensors) -> Records:
    roles, values = healthy.roles, healthy.rows.values
    count = len(roles.channels)
    channels, thermal = np.zeros(count, signs.CHANNEL), sensors.signals.thermal[:count]
    kinds = [np.isin(roles.channels, roles.temperatures), thermal, np.isin(roles.channels, roles.inputs)]
    channels["role"] = np.select(kinds, [signs.SENSOR, signs.AMBIENT, signs.LOAD], signs.OTHER)
    channels["low"], channels["high"] = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    span = channels["high"] - channels["low"]
    channels["far"] = np.where(thermal, np.maximum(span / 2, LEAST_FAR_C), 5 * np.maximum(span, abs(channels["high"])))
    channels["error"], channels["silent_s"] = sensors.errors[:count], healthy.usual_silence_s
    channels["peer"] = sensors.reliance.argmax(axis=1)
    steps = np.abs(np.diff(values[:: 1 + len(values) // 50_000], axis=0))
    channels["resolution"] = np.nan_to_num(np.where(steps > 1e-9, steps, np.inf).min(axis=0), posinf=0)
    channels["rest"] = np.where(thermal, np.nan, 0.0)
    return channels


def _views(roles: Roles, sensors: VirtualSensors) -> Records:
    views = np.zeros(len(sensors.target), scores.VIEW)
    names = np.array(roles.channels)[sensors.target]
    is_sensor, is_watched = np.isin(names, roles.temperatures), np.isin(names, roles.watched)
    views["channel"], views["group"], views["active"] = sensors.target, sensors.group, is_sensor | is_watched
    views["raise_paces"] = np.where(is_watched, 1, scores.RAISE_PACES)
    views["limit"], views["baseline"], views["low"] = np.inf, np.inf, np.nan
    return views


def _set_limits(views: Records, states: Records, healthy: Healthy, sensors: VirtualSensors, margin: float) -> None:
    """The kernel's last statistic is the baseline itself, whose reach is bounded so that it cannot absorb a fault."""
    count, has_causes = len(healthy.roles.temperatures), bool(healthy.roles.causes)
    rms, peaks = np.sqrt(states["squares"] / len(healthy.usable)), states["peaks"]
    times_rms, times_peak, floor = np.where(views["group"][:, None] >= 0, GROUP, SENSOR).T[..., None]
    spread = np.nanstd(healthy.rows.values, axis=0)[views["channel"], None]
    floor = np.maximum(floor, FLOOR_SPREAD * spread) * (1 if has_causes else 2)
    chances = (count / 5) ** 0.15  # more sensors have more chances of a false alarm
    views["limit"] = np.maximum(margin * chances * np.maximum(times_rms * rms, times_peak * peaks), floor)[:, :-1]
    views["baseline"] = np.maximum(peaks[:, -1], floor[:, 0] / 2)
    others = views["channel"] >= count
    least = 1e-3 * np.abs(sensors.usual[sensors.target[others]]) + 1e-9
    views["limit"][others] = np.inf
    views["limit"][others, 0] = np.maximum(WATCHED_RMS * rms[others, 0], least)
