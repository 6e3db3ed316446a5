"""The rule that turns evidence into verdicts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints

Channels = frozenset[int]
WARM, NEARLY = 0.5, 0.8  # scores from which a sensor belongs to a hot group, and may be a lone culprit
RIVAL = 0.7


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

    def explained_by(self, channels: Channels) -> float:
        """How much of all the views' scores is accounted for if just these channels read wrong, or run hot."""
        off = np.isin(np.arange(len(self.related)), list(channels))
        per_degree = np.divide(self.score, self.excess, out=np.zeros(len(self.score)), where=self.excess != 0)
        signature = (off[self.target] - self.gains @ off) * per_degree * (self.target < self.sensors)
        return float((signature @ self.score) ** 2 / (signature @ signature + 1e-12))

    def rivals(self, culprit: int) -> list[int]:
        """Close peers that stray the other way and would explain it nearly as well: it may be either."""
        needed = RIVAL * self.explained_by(frozenset([culprit]))
        opposed = self.related[culprit, : self.sensors] & (
            self.score[: self.sensors] * np.sign(self.score[culprit]) < -WARM
        )
        return [n for n in np.flatnonzero(opposed).tolist() if self.explained_by(frozenset([n])) > needed][:2]


def judge(evidence: Evidence, before: Belief) -> Belief:
    """A sensor is broken only on a sign. Equipment is hot only on two witnesses. Anything else is undetermined."""
    broken, was_hot = evidence.broken, frozenset().union(*before.hot)
    astray = (evidence.straying | evidence.stepped) - broken
    known = (before.suspect | evidence.stepped) & astray
    candidates = {n for n in range(evidence.sensors) if abs(evidence.score[n]) > NEARLY} - broken - was_hot - known
    culprit = max(sorted(candidates), key=lambda n: evidence.explained_by(frozenset([n])), default=None)
    alone = 0.0 if culprit is None else evidence.explained_by(frozenset([culprit]))

    # A hot group counts unless one sensor's error explains the picture better.
    parts = [evidence.warm(group) for group in evidence.alarmed_groups]
    parts = [part for part in parts if part and (part & was_hot or evidence.explained_by(part) >= alone)]
    doubted = len(parts) < len(evidence.alarmed_groups)
    # Of sensors that newly stray, only the best explanation is taken: the others may be its echoes.
    suspect = known | (
        {culprit} if culprit is not None and (astray - known - was_hot or doubted) and not parts else set()
    )
    # Sensors that stay too hot without each other are two witnesses too, though no group foresaw it.
    rising = {n for n in (known | was_hot) & astray if evidence.score[n] > WARM}
    parts += [frozenset([a, b]) for a in rising for b in rising if a < b and evidence.related[a, b]]
    parts += [frozenset([n]) for n in rising & was_hot]
    if parts and was_hot and culprit in astray:
        suspect |= {culprit}

    hot = _merged([*parts, *(part for part in before.hot if any(part & other for other in parts))])
    lone = frozenset(suspect).difference(*hot)
    return Belief(broken, hot, lone, frozenset(n for n in lone if evidence.score[n] < 0))


def _merged(parts: list[Channels]) -> tuple[Channels, ...]:
    """One cause is one event: parts that share a sensor are one part."""
    merged: list[Channels] = []
    for part in parts:
        touching = [other for other in merged if other & part]
        merged = [other for other in merged if not other & part] + [part.union(*touching)]
    return tuple(sorted(merged, key=min))
