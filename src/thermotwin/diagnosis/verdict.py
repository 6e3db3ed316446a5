"""The rule that turns evidence into verdicts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints

Channels = frozenset[int]
WARM, NEARLY, PLAIN = 0.5, 0.8, 2.0  # scores from which a sensor is in a hot group, may be a culprit, and is no echo
RIVAL = 0.7  # of what the culprit explains


class Belief(NamedTuple):
    broken: Channels = frozenset()  # the `sensor` verdict
    hot: tuple[Channels, ...] = ()  # `equipment`: the sensors of each overheating part
    suspect: Channels = frozenset()  # `undetermined`
    sinking: Channels = frozenset()  # those of the suspects that read too low


@dataclass(frozen=True)
class Evidence:
    """The first views are the channels, each seen from its peers; the rest are groups' members seen from outside."""

    broken: Channels  # did something that heat cannot do
    stepped: Channels  # made a lasting step that heat could have made
    straying: Channels  # temperatures whose own view is in alarm
    alarmed_groups: Ints
    related: Bools  # channels × channels: one is a main peer of the other
    sensors: int  # how many of the channels are temperatures
    target: Ints  # for each view: its channel, its group or -1, its signed score and its excess in °C
    group: Ints
    score: Floats
    excess: Floats
    gains: Floats  # views × channels

    def warm(self, group: int) -> Channels:
        return frozenset(self.target[(self.group == group) & (self.score > WARM)].tolist()) - self.broken

    def is_backed(self, group: int, suspect: Channels) -> bool:
        """Whether a group's alarm rests on more than one sensor that has been drifting for a while."""
        members, odd = self.group == group, np.isin(self.target, list(suspect | self.broken))
        drifting = (members & odd).sum() == 1 and bool(suspect & self.warm(group))
        return not drifting or self.score[members & ~odd].max() > 1

    def explained_by(self, channels: Channels) -> float:
        """How much of all the views' scores is accounted for if just these channels read wrong, or run hot."""
        off = np.isin(np.arange(len(self.related)), list(channels))
        per_degree = np.divide(self.score, self.excess, out=np.zeros(len(self.score)), where=self.excess != 0)
        signature = (off[self.target] - self.gains @ off) * per_degree * (self.target < self.sensors)
        return float((signature @ self.score) ** 2 / (signature @ signature + 1e-12))

    def best_culprit(self, excused: Channels) -> tuple[int | None, float]:
        """The sensor whose error would explain most, of those near their limit, and how much."""
        candidates = (n for n in range(self.sensors) if abs(self.score[n]) > NEARLY and n not in excused)
        explained = {n: self.explained_by(frozenset([n])) for n in candidates}
        return max(explained.items(), key=lambda item: item[1], default=(None, 0.0))

    def best_group(self) -> float:
        """The most that the warm members of any group would explain."""
        parts = map(self.warm, range(self.group.max() + 1))
        return max((self.explained_by(part) for part in parts if len(part) > 1), default=0.0)

    def rivals(self, culprit: int) -> list[int]:
        """Close peers that stray the other way and would explain it nearly as well: it may be either."""
        needed = RIVAL * self.explained_by(frozenset([culprit]))
        opposed = self.related[culprit, : self.sensors] & (
            self.score[: self.sensors] * np.sign(self.score[culprit]) < -WARM
        )
        return [n for n in np.flatnonzero(opposed).tolist() if self.explained_by(frozenset([n])) > needed][:2]


def judge(evidence: Evidence, before: Belief) -> Belief:
    """A sensor is broken only on a sign. Equipment is hot only on two witnesses. Anything else is undetermined."""
    was_hot, score = frozenset().union(*before.hot), evidence.score
    astray = (evidence.straying | evidence.stepped) - evidence.broken
    suspect = (before.suspect | evidence.stepped) & astray
    culprit, alone = evidence.best_culprit(evidence.broken | was_hot | suspect)

    # A group in alarm is hot, unless one sensor's error explains the picture better.
    groups = [evidence.warm(group) for group in evidence.alarmed_groups if evidence.is_backed(group, suspect)]
    parts = [part for part in groups if part and (part & was_hot or evidence.explained_by(part) >= alone)]
    doubted, warming = len(parts) < len(groups), bool(parts) and not was_hot
    # So are sensors that stay too hot without each other, though no group foresaw it; and a part until all have cooled.
    rising = {n for n in (suspect | was_hot) & astray if score[n] > WARM}
    parts += [frozenset([a, b]) for a in rising for b in rising if evidence.related[a, b] or (a == b and a in was_hot)]
    # A sensor whose closest witness is broken needs only the rest of the machine to lean its way.
    if (
        any(evidence.related[n, list(evidence.broken)].any() for n in rising & evidence.warm(0))
        and len(evidence.warm(0)) > 1
    ):
        parts.append(evidence.warm(0))
    hot = _merged([*parts, *(part for part in before.hot if any(part & other for other in parts))])

    # Of sensors that newly stray, only the best explanation is suspect, and not while a warming group is a better one.
    if culprit is not None and not warming and (doubted or astray - suspect - was_hot):
        echo = abs(score[culprit]) < PLAIN and evidence.best_group() > 2 * alone and not was_hot
        suspect |= frozenset() if echo else {culprit}
    suspect = suspect.difference(*hot)
    return Belief(evidence.broken, hot, suspect, frozenset(n for n in suspect if score[n] < 0))


def _merged(parts: list[Channels]) -> tuple[Channels, ...]:
    """One cause is one event: parts that share a sensor are one part."""
    merged: list[Channels] = []
    for part in parts:
        touching = [other for other in merged if other & part]
        merged = [other for other in merged if not other & part] + [part.union(*touching)]
    return tuple(sorted(merged, key=min))
