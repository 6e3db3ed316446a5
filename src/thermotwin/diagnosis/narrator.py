"""Keeping the ledger in step with what is believed, so that one cause stays one event."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from thermotwin.core.event import Event, Ledger
from thermotwin.diagnosis import scores, signs
from thermotwin.diagnosis.verdict import Belief, Channels
from thermotwin.diagnosis.wording import Moment, Wording

BRIEF_ROWS = 20  # an open circuit or an offset that lasts no longer was a dropout


class Outage(NamedTuple):
    first: Event
    sign: int
    recovered: float | None = None  # when; it stays one event if the fault returns soon


class Narrator:
    def __init__(self, wording: Wording, ledger: Ledger) -> None:
        self.wording, self.ledger, self.roles = wording, ledger, wording.roles
        self.outages: dict[int, Outage] = {}
        self.suspect: Channels = frozenset()
        self.parts: dict[Hashable, Channels] = {}
        self.first_evidence: dict[Hashable, str] = {}

    def tell(self, belief: Belief, moment: Moment) -> None:
        for channel in np.flatnonzero(moment.signs["sign"] >= signs.OFFSET).tolist():
            self._tell_broken(channel, moment)
        for channel in self.outages.keys() - belief.broken:
            self._tell_recovered(channel, moment)
        self._tell_suspects(belief.suspect, moment)
        self._tell_hot(belief, moment)
        self._tell_watched(moment)

    def _tell_broken(self, channel: int, moment: Moment) -> None:
        key, state = ("sensor", self.roles.channels[channel]), moment.signs[channel]
        outage = self.outages.get(channel)
        if outage is None:
            self.outages[channel] = outage = Outage(self.wording.broken(channel, moment), state["sign"])
            if key not in self.ledger.standing:  # an input is shared by all of a large machine's validators
                self.ledger.raise_(key, outage.first)
        elif state["sign"] != outage.sign and (outage.sign == signs.OFFSET or state["sign"] == signs.NOISE):
            # What began as a jump, or a dropout, has shown its real kind.
            outage = Outage(
                event := replace(self.wording.broken(channel, moment), raised=outage.first.raised), state["sign"]
            )
            self._amend(key, kind=event.kind, evidence=event.evidence, advice=event.advice, size=event.size)
        elif outage.recovered is not None and outage.sign != signs.NOISE:
            self._amend(key, **self.wording.intermittent(outage.first, state["episodes"]))
        self.outages[channel] = outage._replace(recovered=None)

    def _tell_recovered(self, channel: int, moment: Moment) -> None:
        key, state, outage = ("sensor", self.roles.channels[channel]), moment.signs[channel], self.outages[channel]
        if outage.recovered is None:
            self.outages[channel] = outage = outage._replace(recovered=moment.time)
            brief = moment.time - outage.first.raised <= BRIEF_ROWS * state["step_s"][1]
            if brief and state["sign"] == signs.RECOVERED and outage.sign not in (signs.NOISE, signs.STUCK):
                self._amend(key, **self.wording.intermittent(outage.first, state["episodes"]))
        if state["sign"] != signs.RECOVERED and outage.recovered is not None:
            self.ledger.end(key, outage.recovered)
            del self.outages[channel]

    def _tell_suspects(self, suspect: Channels, moment: Moment) -> None:
        for channel in sorted(self.suspect | suspect):
            key = ("suspect", self.roles.channels[channel])
            if channel not in suspect:
                self._end(key, moment.time)
            elif channel not in self.suspect:
                self._raise(key, self.wording.suspect(channel, moment))
            else:
                self._update_size(key, channel, moment)
        self.suspect = suspect

    def _tell_hot(self, belief: Belief, moment: Moment) -> None:
        parts: dict[Hashable, Channels] = {}
        for part in belief.hot:
            key = next((key for key, old in self.parts.items() if old & part and key not in parts), None)
            masking = [n for n in belief.broken if n < len(self.roles.temperatures) and self._hides(n, part)]
            event = self.wording.hot(part - belief.broken or part, sorted(masking), moment)
            if key is None or (self.ledger.standing[key].verdict, event.verdict) == ("undetermined", "equipment"):
                self._raise(key := key or ("hot", self.roles.channels[min(part)]), event)
            elif self.ledger.standing[key].verdict == event.verdict:
                standing = self.ledger.standing[key]
                if set(event.channels) - set(standing.channels) or (masking and standing.kind != event.kind):
                    self.first_evidence[key] = event.evidence
                    self._amend(
                        key, kind=event.kind, channels=event.channels, evidence=event.evidence, advice=event.advice
                    )
                self._update_size(key, max(part, key=lambda n: (moment.excess[n], -n)), moment)
            parts[key] = part
        for key in self.parts.keys() - parts.keys():
            self._end(key, moment.time)
        self.parts = parts

    def _hides(self, broken: int, part: Channels) -> bool:
        return bool(self.wording.peers[broken, list(part)].any())

    def _tell_watched(self, moment: Moment) -> None:
        first = len(self.roles.temperatures)
        odd, key = (first + np.flatnonzero(moment.scores["alarm"][first:])).tolist(), ("watched", *self.roles.watched)
        # Pressures and flows follow an overheat. Unless they were the first plain sign of it, they are no second event.
        standing = self.ledger.standing.get(key)
        if not odd or (self.parts and (standing is None or standing.verdict != "equipment")):
            self.ledger.end(key, moment.time)
            for part in self.parts if odd else ():
                self._mention(part, [self.roles.channels[channel] for channel in odd])
            return
        event = self.wording.watched(odd, moment)
        if standing is None or (standing.verdict, event.verdict) == ("undetermined", "equipment"):
            self.ledger.raise_(key, event)
        elif more := [name for name in event.channels if name not in standing.channels]:
            self._amend(key, channels=(*standing.channels, *more), evidence=event.evidence)

    def _mention(self, key: Hashable, watched: list[str]) -> None:
        evidence = self.ledger.standing[key].evidence
        for name in watched:
            if (sentence := f" {name} is off its normal too.") not in evidence:
                evidence, self.first_evidence[key] = evidence + sentence, self.first_evidence[key] + sentence
        self._amend(key, evidence=evidence)

    def _raise(self, key: Hashable, event: Event) -> None:
        self.first_evidence[key] = event.evidence
        self.ledger.raise_(key, event)

    def _end(self, key: Hashable, time: float) -> None:
        del self.first_evidence[key]
        self.ledger.end(key, time)

    def _update_size(self, key: Hashable, channel: int, moment: Moment) -> None:
        size, sentence = self.wording.grown(channel, moment)
        if abs(size) > (1 + scores.GROWTH) / 2 * abs(self.ledger.standing[key].size or 0):
            self._amend(key, size=size, evidence=f"{self.first_evidence[key]} {sentence}")

    def _amend(self, key: Hashable, **changes: object) -> None:
        standing = self.ledger.standing.get(key)
        if standing and any(getattr(standing, name) != value for name, value in changes.items()):
            self.ledger.amend(key, **changes)
