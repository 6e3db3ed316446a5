"""Each finding as an event: what happened, the numbers that show it, and what to do."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.clock import duration_text
from thermotwin.core.event import Event
from thermotwin.core.roles import Roles
from thermotwin.core.units import Scale
from thermotwin.diagnosis import signs
from thermotwin.diagnosis.calibration import Normal
from thermotwin.diagnosis.records import Records
from thermotwin.diagnosis.verdict import Channels

MOST_NAMED = 4
LEAST_NAMED_C = 1.0  # of excess, for a sensor to be named in a hot part
IDLE_PACES = 60
NOISE_PER_ZIGZAG = 1.2  # white noise's standard deviation, over its RMS zigzag

ADVICE = {
    "open": "Open circuit or lost signal: check the connector, the cable and the input module.",
    "intermittent": "A loose contact: reseat the connector, and flex the cable while watching the reading.",
    "bias": "Heat cannot do that: check the sensor's seating and its terminals, then recalibrate or replace it.",
    "noise": "Check the cable's screen and earthing, and its distance from power wiring.",
    "stuck": "The value is frozen: check the transmitter, its supply and the logger's channel.",
    "overheating": "Check the cooling: fans, flow, filters and radiators. If those are sound, look for extra losses.",
}


class Moment(NamedTuple):
    """One row, for each channel."""

    time: float
    values: Floats
    estimates: Floats
    excess: Floats  # smoothed
    signs: Records
    scores: Records
    errors: Floats  # of the estimates, without the broken channels
    rivals: dict[int, list[int]]  # of each new suspect


def joined(words: Sequence[str]) -> str:
    shown = [*words[:MOST_NAMED], f"{len(words) - MOST_NAMED} more"] if len(words) > MOST_NAMED + 1 else words
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


class Wording:
    def __init__(self, roles: Roles, normal: Normal, peers: Bools, scales: Mapping[str, Scale], pace_s: float) -> None:
        self.roles, self.names, self.normal, self.peers = roles, roles.channels, normal, peers
        self.pace_s = pace_s
        self.scales = [scales[name] for name in roles.channels]

    def broken(self, channel: int, moment: Moment) -> Event:
        state, scale, name = moment.signs[channel], self.scales[channel], self.names[channel]
        opening, size = self._against_estimate(channel, moment), moment.values[channel] - moment.estimates[channel]
        if state["sign"] == signs.MISSING:
            kind, evidence = "open", f"{name} gives no reading{self._expected(channel, moment, ';')}."
        elif state["sign"] == signs.RAILED:
            low, high = (scale.level(self.normal.channels[channel][end]) for end in ("low", "high"))
            how = (
                f"It got there in one step of {scale.difference(abs(state['entry']))}. "
                if abs(state["entry"]) > abs(size) / 2
                else ""
            )
            kind, evidence = "open", f"{opening} {how}In the healthy logs it stayed between {low} and {high}."
        elif state["sign"] == signs.STUCK:
            kind, evidence = "stuck", f"{opening} It has not changed for {duration_text(state['frozen_s'])}"
            evidence += f", while its estimate moved by {scale.difference(state['most'][0] - state['least'][0])}."
        elif state["sign"] == signs.NOISE:
            kind, size = "noise", NOISE_PER_ZIGZAG * state["noise"]
            healthy = scale.difference(self.normal.peaks[0, state["spacing"][0], channel]["zigzag"])
            evidence = f"{name} zigzags by {scale.difference(state['noise'])} from row to row, and its neighbours "
            evidence += f"do not. In the healthy logs that never passed {healthy}."
        else:
            kind, size, evidence = "bias", state["size"], f"{opening} {self._step(channel, moment)}"
        size = float(size * scale.per_celsius) if np.isfinite(size) else None
        return Event(moment.time, "sensor", kind, (name,), evidence, ADVICE[kind], size=size)

    def intermittent(self, first: Event, episodes: int) -> dict[str, Any]:
        more = "It then came back." if episodes < 2 else "It has come back and failed again, "
        more += "" if episodes < 2 else f"{episodes} times in all." if episodes < 10 else "many times."
        return {"kind": "intermittent", "evidence": f"{first.evidence} {more}", "advice": ADVICE["intermittent"]}

    def suspect(self, channel: int, moment: Moment) -> Event:
        state, scale = moment.signs[channel], self.scales[channel]
        stepped = state["sign"] == signs.STEP
        size = state["residual"][0] - state["before"] if stepped else moment.excess[channel]
        how = self._step(channel, moment) if stepped else "The gap opened gradually, and no other sensor shares it."
        causes = "A hot spot or a sensor reading high" if size > 0 else "A sensor reading low or working loose"
        advice = f"{causes}: a hand-held thermometer at that spot will settle it."
        evidence, kind = f"{self._against_estimate(channel, moment)} {how}", "bias" if stepped else "drift"
        size = float(size * scale.per_celsius)
        names = tuple(self.names[each] for each in (channel, *([] if stepped else moment.rivals[channel])))
        if len(names) > 1:
            evidence += f" The fault may instead be with {' or '.join(names[1:])}, the other way round."
        return Event(moment.time, "undetermined", kind, names, evidence, advice, size=size)

    def hot(self, part: Channels, masking: Sequence[int], moment: Moment) -> Event:
        order = sorted(part, key=lambda channel: (-moment.excess[channel], channel))
        order = [order[0], *(channel for channel in order[1:] if moment.excess[channel] > LEAST_NAMED_C)]
        names, scale = [self.names[channel] for channel in order], self.scales[order[0]]
        most, least = (scale.difference(moment.excess[order[end]]) for end in (0, -1))
        explains = "this load explains" if self.roles.causes else "in the healthy logs"
        if len(names) == 1:
            evidence = f"{names[0]} runs {most} hotter than {explains}."
        else:
            by = most if most == least else f"{least.split()[0]} to {most}"
            evidence = f"{joined(names)} run {by} hotter than {explains}, and agree with each other."
        if masking:
            evidence += f" The broken {joined([self.names[channel] for channel in masking])} does not show it."
        kind, size = "masked_overheating" if masking else "overheating", moment.excess[order[0]] * scale.per_celsius
        if idle := self._idle_loads(part, moment):
            evidence += f" But {joined(idle)} has long read exactly 0, and an ordinary load would explain this."
            advice = "If the machine is running, that sensor is dead. If it is not, find what heats it."
            return Event(moment.time, "undetermined", kind, (*idle, *names), evidence, advice, size=float(size))
        return Event(moment.time, "equipment", kind, tuple(names), evidence, ADVICE["overheating"], size=float(size))

    def _idle_loads(self, part: Channels, moment: Moment) -> list[str]:
        """The loads, if every one has long been at rest while the whole machine warms as it does in healthy work."""
        channels, states = self.normal.channels, moment.signs
        loads = channels["role"] == signs.LOAD
        idle = (states["value"][:, 0] == channels["rest"]) & (states["frozen_s"] > IDLE_PACES * self.pace_s)
        ordinary = all(moment.values[channel] <= channels["high"][channel] for channel in part)
        whole = 2 * len(part) >= len(self.roles.temperatures)
        return [self.names[n] for n in np.flatnonzero(loads)] if idle[loads].all() and ordinary and whole else []

    def watched(self, channels: Sequence[int], moment: Moment) -> Event:
        said = [
            f"{self.names[n]} runs at {moment.estimates[n] + moment.excess[n]:.4g}, where "
            f"{moment.estimates[n]:.4g} ± {moment.scores[n]['limit']:.2g} {self.scales[n].symbol}".rstrip()
            + " is normal"
            for n in channels
        ]
        names, evidence = tuple(self.names[n] for n in channels), "; ".join(said[:MOST_NAMED]) + "."
        size = float(moment.excess[channels[0]])
        if len(channels) > 1:
            advice = "Separate instruments changed together: inspect the machine."
            return Event(moment.time, "equipment", "anomaly", names, evidence, advice, size=size)
        advice = "Either the machine or this instrument has changed: compare it with a second instrument."
        return Event(moment.time, "undetermined", "anomaly", names, evidence, advice, size=size)

    def grown(self, channel: int, moment: Moment) -> tuple[float, str]:
        scale, excess = self.scales[channel], float(moment.excess[channel])
        return excess * scale.per_celsius, f"The gap has since grown to {scale.difference(abs(excess))}."

    def _against_estimate(self, channel: int, moment: Moment) -> str:
        reading = self.scales[channel].level(moment.signs[channel]["value"][0])
        return f"{self.names[channel]} reads {reading}{self._expected(channel, moment, ', but')}."

    def _expected(self, channel: int, moment: Moment, link: str) -> str:
        if not self.peers[channel].any():
            return ""
        scale, error = self.scales[channel], moment.errors[channel]
        estimate = f"{scale.from_celsius(moment.estimates[channel]):.1f} ± {scale.difference(max(2 * error, 0.1))}"
        return f"{link} the other channels put it at {estimate}"

    def _step(self, channel: int, moment: Moment) -> str:
        state, scale = moment.signs[channel], self.scales[channel]
        if state["size"] not in (state["surprise"], state["step"]):
            return "It stepped as a faulty sensor does, but has since gone on rising as heat does."
        row = 0 if state["size"] == state["surprise"] else signs.LASTING_ROWS - 1
        healthy = self.normal.peaks[0, state["spacing"][row], channel]["change" if row == 0 else "jump"]
        step = f"{'rose' if state['size'] > 0 else 'fell'} {scale.difference(abs(state['size']))}"
        usual = "the fastest healthy change" if row == 0 else "the largest such step in the healthy logs"
        return f"It alone {step} in {duration_text(state['step_s'][row])}; {usual} was {scale.difference(healthy)}."
