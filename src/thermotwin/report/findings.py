"""A diagnosis in words: related events gathered into findings, and the conclusion that they add up to."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from thermotwin.core.clock import duration_text
from thermotwin.core.event import Event
from thermotwin.core.names import listed

NAMED = 6  # a sentence names this many channels, and counts the rest
KIND_TEXTS = {
    "open": "open circuit",
    "limit": "over the limit",
    "limit_ahead": "early warning",
    "heater_open": "open heater",
    "masked_overheating": "overheating behind a broken sensor",
}


@dataclass(frozen=True)
class Finding:
    """Events of one verdict and kind that are on much the same channels, or that began together."""

    events: tuple[Event, ...]  # in the order raised
    until: float  # when the log ends

    @cached_property
    def worst(self) -> Event:
        """The event whose evidence speaks for them all."""
        return max(self.events, key=lambda event: (round(abs(event.size or 0)), self.length_s(event)))

    @cached_property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(name for event in (self.worst, *self.events) for name in event.channels))

    @property
    def title(self) -> str:
        return f"{kind_text(self.worst.kind).capitalize()}: {listed(self.channels, NAMED)}"

    @property
    def when(self) -> str:
        first, starts = self.events[0], {event.raised for event in self.events}
        start, longest = first.clock.text(first.raised), duration_text(max(map(self.length_s, self.events)))
        if len(starts) > 1:
            text = f"{len(starts)} times from {start}, for up to {longest}"
        else:
            text = f"{'All at once, from' if self.events[1:] else 'From'} {start}, for {longest}"
        return text + ("; still standing when the log ends" if any(event.end is None for event in self.events) else "")

    def length_s(self, event: Event) -> float:
        return max(0.0, (self.until if event.end is None else event.end) - event.raised)


class Headline(NamedTuple):
    verdict: str  # "none" when there is no event
    text: str
    findings: list[Finding]  # the weightiest first

    @property
    def channels(self) -> str:
        return listed(dict.fromkeys(name for finding in self.findings for name in finding.channels), NAMED)

    def __str__(self) -> str:
        return f"{self.text}: {self.channels}." if self.findings else f"{self.text}."


def conclusion(events: Sequence[Event], until: float, temperatures: Collection[str]) -> list[Headline]:
    """A headline for each verdict that was given.

    What is decided comes before what is not. Equipment that passed a limit leads, and otherwise the largest departure
    of a temperature from its estimate.
    """

    def weight(finding: Finding) -> tuple[bool, bool, bool, float]:
        event = finding.worst
        degrees = abs(event.size or 0) if event.channels and event.channels[0] in temperatures else 0.0
        decided, pressing = event.verdict != "undetermined", event.verdict == "equipment" and passed_limit
        return decided, pressing, event.kind != "limit_ahead", degrees

    passed_limit = any(event.kind == "limit" and event.verdict == "equipment" for event in events)
    by_verdict: dict[str, list[Finding]] = {}
    for finding in sorted(_gathered(_unsettled(events), until), key=weight, reverse=True):
        by_verdict.setdefault(finding.worst.verdict, []).append(finding)
    headlines = [Headline(verdict, _headline(verdict, findings), findings) for verdict, findings in by_verdict.items()]
    return headlines or [Headline("none", "No fault was found in the sensors or the equipment", [])]


def kind_text(kind: str) -> str:
    return KIND_TEXTS.get(kind, kind.replace("_", " "))


def _unsettled(events: Sequence[Event]) -> list[Event]:
    """Without the doubts that a later verdict on the same channel settled. A reading over its limit always stays."""
    verdicts: dict[str, list[float]] = {}
    for event in events:
        for name in event.channels if event.verdict != "undetermined" else ():
            verdicts.setdefault(name, []).append(event.raised)

    def settled(doubt: Event) -> bool:
        end = math.inf if doubt.end is None else doubt.end
        return all(any(doubt.raised < time <= end for time in verdicts.get(name, ())) for name in doubt.channels)

    return [event for event in events if event.verdict != "undetermined" or event.kind == "limit" or not settled(event)]


def _gathered(events: Sequence[Event], until: float) -> list[Finding]:
    groups: list[list[Event]] = []
    for event in events:
        if group := next((group for group in groups if _related(group[0], event)), None):
            group.append(event)
        else:
            groups.append([event])
    return [Finding(tuple(group), until) for group in groups]


def _related(first: Event, other: Event) -> bool:
    if (first.verdict, first.kind) != (other.verdict, other.kind):
        return False
    ours, theirs = set(first.channels), set(other.channels)
    return (
        first.raised == other.raised or first.kind.startswith("limit") or 2 * len(ours & theirs) >= len(ours | theirs)
    )


def _headline(verdict: str, findings: Sequence[Finding]) -> str:
    count = len({name for finding in findings for name in finding.channels})
    if verdict == "sensor":
        return "A sensor failed" if count == 1 else f"{count} sensors failed"
    if verdict == "undetermined":
        return f"{'One reading needs' if count == 1 else f'{count} readings need'} a check, sensor or equipment"
    kinds = {finding.worst.kind for finding in findings}
    deeds = {
        "overheated": any("overheating" in kind for kind in kinds),
        "lost a heater": "heater_open" in kinds,
        "passed a limit": "limit" in kinds,
        "neared a limit": "limit_ahead" in kinds and "limit" not in kinds,
    }
    return "The equipment " + (" and ".join(deed for deed, done in deeds.items() if done) or "behaved abnormally")
