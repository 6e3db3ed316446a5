"""The default diagnosis of one set of channels: rows in, estimates, qualities and events out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints, expect
from thermotwin.core.event import Ledger, Quality
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale
from thermotwin.diagnosis import scores, signs
from thermotwin.diagnosis.calibration import Normal
from thermotwin.diagnosis.narrator import Narrator
from thermotwin.diagnosis.results import Checked
from thermotwin.diagnosis.verdict import Belief, Channels, Evidence, judge
from thermotwin.diagnosis.wiring import ScoreWiring, SignWiring, wire_scores, wire_signs
from thermotwin.diagnosis.wording import Moment, Wording
from thermotwin.models.familiarity import Familiarity
from thermotwin.models.lags import start_bank
from thermotwin.models.signals import DEPTH, LAG_TICKS
from thermotwin.models.timescale import Timescale
from thermotwin.models.touch_up import TouchUp
from thermotwin.models.virtual_sensors import VirtualSensors

LEAST_SPAN, MOST_SPAN = 32, 512  # rows tried at once; whatever follows a change of belief is worked out again
MOST_WIRINGS = 32  # remembered, for faults that come and go
MAIN_PEERS, LEAST_SHARE = 3, 0.15
MOST_UNEXPLAINED = 0.9  # of a channel's spread; with a larger error, nothing vouches for it
UNFAMILIAR = np.array(
    [0.3, 3.0]
)  # the loads' novelty, and the ambient's degrees, from which a row is reported as unlike the healthy logs


@dataclass(frozen=True, eq=False)
class Validator:
    roles: Roles
    columns: Ints  # where its channels stand among the monitor's
    timescale: Timescale
    sensors: VirtualSensors
    normal: Normal
    familiarity: Familiarity
    touch_ups: tuple[TouchUp | None, ...]  # for each temperature

    def __post_init__(self) -> None:
        count, views = len(self.roles.channels), self.normal.views
        for array in (self.columns, self.normal.channels, self.sensors.sees[0]):
            expect(array, count)
        if not (np.array_equal(views["channel"], self.sensors.target) and (views["group"] == self.sensors.group).all()):
            raise ValueError("the limits belong to other virtual sensors")
        if (self.sensors.group[:count] >= 0).any() or (self.sensors.group[count:] < 0).any():
            raise ValueError("the views are out of order")
        expect(self.familiarity.loads, None, below=count)
        expect(self.familiarity.ambients, None, below=count)
        for _, touch_up in zip(self.roles.temperatures, self.touch_ups, strict=True):
            if touch_up and (len(touch_up.uses), touch_up.forest.width) != (count, len(self.sensors.mean) + 1):
                raise ValueError("a stand-in belongs to other virtual sensors")
        expect(np.bincount(self.sensors.group[count:]), None, below=count + 1)

    def start(self, ledger: Ledger, scales: Mapping[str, Scale]) -> "Validation":
        return Validation(self, ledger, scales)

    @cached_property
    def peers(self) -> Bools:
        """Channels × channels: those that each estimate mainly rests on."""
        shares = self.sensors.reliance
        rank = np.argsort(np.argsort(-shares, axis=1, kind="stable"), axis=1)
        spread = np.sqrt(np.diag(self.sensors.covariance)[: len(shares) * DEPTH : DEPTH].clip(0))
        explained = (
            self.sensors.errors[: len(shares)] < MOST_UNEXPLAINED * spread * self.sensors.signals.scale[: len(shares)]
        )
        return (rank < MAIN_PEERS) & (shares > LEAST_SHARE * shares.max(axis=1, keepdims=True)) & explained[:, None]

    def vouching(self, channel: int) -> tuple[str, ...]:
        """The names of a channel's main peers, the strongest first."""
        order = np.argsort(-self.sensors.reliance[channel], kind="stable")
        return tuple(self.roles.channels[peer] for peer in order if self.peers[channel, peer])

    @cached_property
    def _wirings(self) -> dict[Belief, tuple[SignWiring, ScoreWiring]]:
        return {}

    def wiring(self, belief: Belief) -> tuple[SignWiring, ScoreWiring]:
        if wiring := self._wirings.get(belief):
            return wiring
        broken, suspect, hot = map(self.mask, (belief.broken, belief.suspect, frozenset().union(*belief.hot)))
        # A sensor in a hot part should follow its peers there, or it is stuck. One elsewhere need not.
        elsewhere = ~self.peers[:, hot].any(axis=1) & ~hot
        wiring = (
            wire_signs(
                self.sensors, self.normal.channels, self.normal.peaks, broken | np.outer(elsewhere, hot), suspect
            ),
            wire_scores(self.sensors, self.normal.views, broken, suspect | hot, self.mask(belief.sinking)),
        )
        if len(self._wirings) > MOST_WIRINGS:
            self._wirings.clear()
        self._wirings[belief] = wiring
        return wiring

    def mask(self, channels: Channels) -> Bools:
        mask = np.zeros(len(self.columns), bool)
        mask[list(channels)] = True
        return mask


class Validation:
    """A validator at work. The kernels run until some evidence changes; only then is the verdict thought over."""

    def __init__(self, validator: Validator, ledger: Ledger, scales: Mapping[str, Scale]) -> None:
        self.validator = validator
        timescale, signals = validator.timescale, validator.sensors.signals
        self.lags_s = LAG_TICKS * timescale.tick_s
        self.scales = scores.timing(timescale)
        self.glitches, self.bank = signals.start(), start_bank(len(signals), DEPTH)
        self.signs = np.zeros(len(validator.columns), signs.STATE)
        self.no_peaks = validator.normal.peaks[0, :0].copy()
        self.scores, self.groups, self.machine = scores.start(validator.normal.views)
        self.conditions, self.belief = validator.familiarity.start(), Belief()
        self.for_signs, self.for_scores = validator.wiring(self.belief)
        self.quality = np.zeros(len(validator.roles.temperatures), np.int8)
        self.touch_ups: dict[int, TouchUp] = {}
        for touch_up in filter(None, validator.touch_ups):  # so that nothing is compiled when a sensor breaks
            touch_up(validator.sensors.mean[None], np.zeros(1))
            break
        self.narrator = Narrator(
            Wording(validator.roles, validator.normal, validator.peers, scales, timescale.pace_s), ledger
        )

    def advance(self, rows: Rows) -> Checked:
        """`rows` holds this validator's channels."""
        validator, count, sensors = self.validator, len(self.signs), len(self.quality)
        time, step_s, values = rows
        scaled = validator.sensors.signals.advance(self.glitches, values)
        novel = validator.familiarity.advance(self.conditions, scaled, values, step_s, validator.timescale.tick_s)
        results, quality = np.empty((len(time), 2 * count)), np.empty((len(time), sensors), np.int8)
        checked = Checked(
            results[:, :sensors],
            results[:, count : count + sensors],
            quality,
            (novel > UNFAMILIAR).any(axis=1),
            values.copy(),
        )
        start, span = 0, MOST_SPAN
        while start < len(time):
            block = slice(start, start + span)
            features, done = self._run(scaled[block], step_s[block], values[block], novel[block], results[block])
            self._mark(checked, slice(start, start + done), features[:done])
            start, span = start + done, min(2 * span, MOST_SPAN)
            if done < len(features):
                now = self._reconsider(float(time[start]), values[start], features[done], results[start])
                self._mark(checked, slice(start, start + 1), now[None])
                start, span = start + 1, LEAST_SPAN
        return checked

    def _mark(self, checked: Checked, rows: slice, features: Floats) -> None:
        checked.quality[rows] = self.quality
        for channel, touch_up in self.touch_ups.items():
            checked.estimates[rows, channel] = touch_up(features, checked.estimates[rows, channel])
        for channel in self.belief.broken:
            is_sensor = channel < len(self.quality)
            checked.validated[rows, channel] = checked.estimates[rows, channel] if is_sensor else np.nan

    def _run(
        self, scaled: Floats, step_s: Floats, values: Floats, novel: Floats, results: Floats
    ) -> tuple[Floats, int]:
        """Advance up to and including the first row on which evidence changes. Give the features and that row."""
        rows, remember = len(scaled), self.validator.sensors.signals.remember
        saved = (self.bank.copy(), self.signs.copy()) if rows > 1 else None
        features = remember(scaled, step_s, self.lags_s, self.bank, self.validator.roles)
        estimates = self.for_signs.estimates(features).reshape(rows, len(self.signs), -1)
        signed = self._signs(values, step_s, estimates, novel)
        scored = scores.advance_scores(
            values[: signed + 1], step_s, self.for_scores.outputs(features[: signed + 1]), novel, self.for_scores.views,
            self.scores, self.groups, self.machine, self.scales, self.lags_s, results,
        )  # fmt: skip
        done = min(signed, scored)
        if saved and done + 1 < rows:
            self.bank, self.signs = saved
            remember(scaled[: done + 1], step_s, self.lags_s, self.bank, self.validator.roles)
            self._signs(values[: done + 1], step_s, estimates, novel)
        return features, done

    def _signs(self, values: Floats, step_s: Floats, estimates: Floats, novel: Floats) -> int:
        (_, channels, peaks), scale = self.for_signs, self.validator.timescale
        return signs.advance_signs(
            values, step_s, estimates, novel, channels, peaks, self.signs, self.no_peaks, scale.period_s, scale.pace_s
        )

    def _reconsider(self, time: float, values: Floats, features: Floats, results: Floats) -> Floats:
        """Judge afresh, and give the row's features as they now stand."""
        before, count, sensors = self.belief, len(self.signs), len(self.quality)
        evidence = self._evidence()
        self.belief = belief = judge(evidence, before)
        hot = self.validator.mask(frozenset().union(*belief.hot))
        suspect, broken = self.validator.mask(belief.suspect), self.validator.mask(belief.broken)
        excess, signs_now = self._excess(hot), self.signs.copy()
        if belief != before:
            features = self._rewire(features, self.validator.mask(before.broken), broken)
            results[:count] = self.for_scores.weights[:count] @ np.append(features, 1)
        # An alarm that was found to be an echo has to prove itself again; a culprit's has to clear.
        states, in_hot_part = self.scores[:sensors], np.zeros(len(self.groups), bool)
        states["alarm"] = (states["alarm"] & hot[:sensors]) | (
            suspect[:sensors] & (states["alarm"] | (self.signs["sign"][:sensors] != signs.STEP))
        )
        self.signs["sign"][hot & (self.signs["sign"] == signs.STEP)] = signs.NONE
        in_hot_part[self.for_scores.views["group"][count:][hot[self.for_scores.views["channel"][count:]]]] = True
        self.groups["alarm"] &= in_hot_part
        self.scores["told"] = np.where(
            self.scores["alarm"], np.maximum(self.scores["told"], abs(self.scores["fast"])), 0
        )
        self.quality = np.select([broken, suspect], [Quality.SUBSTITUTED, Quality.SUSPECT])[:sensors].astype(np.int8)
        self.touch_ups = {
            channel: touch_up
            for channel, touch_up in enumerate(self.validator.touch_ups)
            if touch_up
            and broken[channel]
            and not (touch_up.uses & (broken | self.validator.mask(belief.sinking))).any()
        }
        rivals = {channel: evidence.rivals(channel) for channel in belief.suspect - before.suspect}
        self.narrator.tell(
            belief,
            Moment(
                time,
                values,
                results[:count],
                excess,
                signs_now,
                self.scores[:count],
                self.for_signs.channels["error"],
                rivals,
            ),
        )
        return features

    def _evidence(self) -> Evidence:
        validator, sign, sensors = self.validator, self.signs["sign"], len(self.quality)
        views = self.for_scores.views
        return Evidence(
            broken=_numbers(sign >= signs.OFFSET),
            stepped=_numbers(sign == signs.STEP),
            straying=_numbers(self.scores["alarm"][:sensors]),
            alarmed_groups=np.flatnonzero(self.groups["alarm"]),
            related=validator.peers | validator.peers.T,
            sensors=sensors,
            target=views["channel"],
            group=views["group"],
            score=self.scores["score"] * (sign < signs.OFFSET)[views["channel"]],
            excess=self.scores["excess"],
            gains=validator.sensors.gains(self.for_scores.weights),
        )

    def _excess(self, hot: Bools) -> Floats:
        """How far each channel lies above its estimate; for a hot one, by the view that shows it most clearly."""
        target, fast = self.for_scores.views["channel"], self.scores["fast"]
        excess = fast[: len(hot)].copy()
        for channel in np.flatnonzero(hot):
            excess[channel] = fast[np.where(target == channel, self.scores["score"], -np.inf).argmax()]
        return excess

    def _rewire(self, features: Floats, was_broken: Bools, broken: Bools) -> Floats:
        """Change the weights, and carry the kernels' memories over so that the change itself is no evidence."""
        before_signs, before = self.for_signs, self.for_scores
        self.for_signs, self.for_scores = self.validator.wiring(self.belief)
        now = features
        if (was_broken & ~broken).any():
            self.validator.sensors.imagine(self.bank, was_broken & ~broken, broken)
            now = np.nan_to_num(np.diff(self.bank, axis=1, prepend=0)).ravel()
        estimates = self.for_signs.estimates(now).reshape(len(self.signs), -1)
        moved = estimates - before_signs.estimates(features).reshape(len(self.signs), -1)
        changed, states = (np.abs(moved) > 1e-9).any(axis=1), self.signs
        states["before"] -= moved[:, 0] * was_broken
        for name in ("estimates", "least", "most"):
            states[name][changed] = estimates[changed]
        states["residual"][changed] = (states["value"][:, :1] - estimates[:, :1])[changed]
        moved = self.for_scores.weights @ np.append(now, 1) - before.weights @ np.append(features, 1)
        for name in ("fast", "slow", "baseline"):
            smoothed = self.scores[name]
            smoothed[:] = np.median([np.zeros(len(moved)), smoothed, smoothed - moved], axis=0) * before.views["active"]
        self.scores["doubt"] *= np.abs(moved) < 1e-9
        return now


def _numbers(mask: Bools) -> Channels:
    return frozenset(np.flatnonzero(mask).tolist())
