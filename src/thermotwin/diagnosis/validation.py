"""A validator at work: rows in, estimates, qualities and events out."""

from collections.abc import Mapping

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.event import Ledger, Quality
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale
from thermotwin.diagnosis import scores, signs
from thermotwin.diagnosis.narrator import Narrator
from thermotwin.diagnosis.results import Checked
from thermotwin.diagnosis.validator import Validator
from thermotwin.diagnosis.verdict import Belief, Channels, Evidence, judge
from thermotwin.diagnosis.wording import Moment, Wording
from thermotwin.models.recall import Recall
from thermotwin.models.touch_up import TouchUp

LEAST_SPAN, MOST_SPAN = 32, 512  # rows tried at once; whatever follows a change of belief is worked out again
UNFAMILIAR = np.array(
    [scores.UNFAMILIAR, 3.0]
)  # the loads' novelty, and the ambient's degrees, from which a row is reported so


class Validation:
    """The kernels run until some evidence changes; only then is the verdict thought over."""

    def __init__(self, validator: Validator, ledger: Ledger, scales: Mapping[str, Scale]) -> None:
        self.validator = validator
        timescale, signals = validator.timescale, validator.sensors.signals
        self.scales = scores.timing(timescale)
        self.glitches, self.recall = signals.start(), Recall.start(signals, validator.roles, timescale)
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
        wording = Wording(validator.roles, validator.normal, validator.peers, scales, timescale.pace_s)
        self.narrator = Narrator(wording, ledger)

    def advance(self, rows: Rows) -> Checked:
        """`rows` holds this validator's channels."""
        validator, count, sensors = self.validator, len(self.signs), len(self.quality)
        time, step_s, values = rows
        scaled = validator.sensors.signals.advance(self.glitches, values)
        novel = validator.familiarity.advance(self.conditions, scaled, values, step_s, validator.timescale.tick_s)
        results, quality = np.empty((len(time), 2 * count)), np.empty((len(time), sensors), np.int8)
        estimates, bands = results[:, :sensors], results[:, count : count + sensors]
        checked = Checked(estimates, bands, quality, np.logical_or.reduce(novel > UNFAMILIAR, axis=1), values.copy())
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
        rows = len(scaled)
        saved = (self.recall.copy(), self.signs.copy()) if rows > 1 else None
        features = self.recall.advance(scaled, step_s)
        estimates = self.for_signs.estimates(features).reshape(rows, len(self.signs), -1)
        signed = self._signs(values, step_s, estimates, novel)
        scored = scores.advance_scores(
            values[: signed + 1], step_s, self.for_scores.outputs(features[: signed + 1]), novel, self.for_scores.views,
            self.scores, self.groups, self.machine, self.scales, self.recall.lags_s, results,
        )  # fmt: skip
        done = min(signed, scored)
        if saved and done + 1 < rows:
            self.recall, self.signs = saved
            self.recall.advance(scaled[: done + 1], step_s)
            self._signs(values[: done + 1], step_s, estimates, novel)
        return features, done

    def _signs(self, values: Floats, step_s: Floats, estimates: Floats, novel: Floats) -> int:
        (_, channels, peaks), scale = self.for_signs, self.validator.timescale
        return signs.advance_signs(
            values, step_s, estimates, novel, channels, peaks, self.signs, self.no_peaks, scale.period_s, scale.pace_s
        )

    def _reconsider(self, time: float, values: Floats, features: Floats, results: Floats) -> Floats:
        """Judge afresh, and give the row's features as they now stand."""
        before, count, evidence = self.belief, len(self.signs), self._evidence()
        self.belief = judge(evidence, before)
        broken, hot, suspect, sinking = self.validator.masks(self.belief)
        excess, seen = self._excess(hot), self.signs.copy()
        if self.belief != before:
            features = self._rewire(features, self.validator.masks(before)[0], broken)
            results[:count] = self.for_scores.weights[:count] @ np.append(features, 1)
        self._rearm(hot, suspect)
        quality = np.select([broken, suspect], [Quality.SUBSTITUTED, Quality.SUSPECT])
        self.quality = quality[: len(self.quality)].astype(np.int8)
        self.touch_ups = {
            channel: touch_up
            for channel, touch_up in enumerate(self.validator.touch_ups)
            if touch_up and broken[channel] and not (touch_up.uses & (broken | sinking)).any()
        }
        rivals = {channel: evidence.rivals(channel) for channel in self.belief.suspect - before.suspect}
        errors = self.for_signs.channels["error"]
        moment = Moment(time, values, results[:count], excess, seen, self.scores[:count], errors, rivals)
        self.narrator.tell(self.belief, moment)
        return features

    def _rearm(self, hot: Bools, suspect: Bools) -> None:
        """An alarm that was found to be an echo has to prove itself again, and a culprit's has to clear."""
        sensors, views = len(self.quality), self.for_scores.views[len(hot) :]
        alarms, stepped = self.scores["alarm"], self.signs["sign"] == signs.STEP
        alarms[:sensors] = ((alarms[: len(hot)] & (hot | suspect)) | (suspect & ~stepped))[:sensors]
        self.signs["sign"][hot & stepped] = signs.NONE
        self.groups["alarm"] &= np.isin(np.arange(len(self.groups)), views["group"][hot[views["channel"]]])
        self.scores["told"] = alarms * np.maximum(self.scores["told"], abs(self.scores["fast"]))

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
            self.validator.sensors.imagine(self.recall.bank, features, was_broken & ~broken, broken)
            now = self.recall.features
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
