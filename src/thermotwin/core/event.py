"""What a diagnosis reports."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Literal

from thermotwin.core.clock import Clock

Verdict = Literal["sensor", "equipment", "undetermined"]


class Quality(IntEnum):
    """How far a validated reading can be trusted."""

    GOOD = 0
    SUSPECT = 1  # the reading itself, under an `undetermined` verdict
    SUBSTITUTED = 2  # the estimate, under a `sensor` verdict
    MISSING = 3  # no reading, and nothing in its place


@dataclass(frozen=True)
class Event:
    """One cause: when it could first be told, what it is, the numbers that show it, and what to do."""

    raised: float  # when the alarm could first have sounded, in the log's seconds
    verdict: Verdict  # "sensor", "equipment" or "undetermined"
    kind: str  # such as "bias", "overheating" or "heater_open"
    channels: tuple[str, ...]  # the culprits, the likeliest or hottest first
    evidence: str  # what was seen, with numbers
    advice: str = ""  # what to do
    end: float | None = None  # None while it lasts
    size: float | None = None  # the fault's size, in its first channel's unit
    clock: Clock = field(default=Clock(), repr=False, compare=False)
    number: int = field(default=0, repr=False, compare=False)  # the same in every report of one event in one pass

    def __str__(self) -> str:
        until = "" if self.end is None else f" Ended {self.clock.text(self.end)}."
        return f"{self.clock.text(self.raised)}  {self.verdict.upper()}  {self.evidence} {self.advice}".rstrip() + until

    def to_dict(self) -> dict[str, Any]:
        """The fields that `--json` prints."""
        names = ("raised", "end", "verdict", "kind", "channels", "evidence", "advice", "size")
        return {name: getattr(self, name) for name in names} | {"channels": list(self.channels)}


class Ledger:
    """The events of one pass over a machine's rows. Each stage of the monitor writes under keys of its own."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.standing: dict[Hashable, Event] = {}
        self._news: list[Event] = []
        self._raised = 0

    def raise_(self, key: Hashable, event: Event) -> None:
        """Raise an event. One that stood under the same key ends at that moment."""
        self.end(key, event.raised)
        self._raised += 1
        self.standing[key] = replace(event, clock=self.clock, number=self._raised)
        self._news.append(self.standing[key])

    def amend(self, key: Hashable, **changes: Any) -> None:
        """Say more of a standing event, such as that an open circuit has turned out to be intermittent."""
        self.standing[key] = replace(self.standing[key], **changes)
        self._news.append(self.standing[key])

    def end(self, key: Hashable, time: float) -> None:
        if key in self.standing:
            self._news.append(replace(self.standing.pop(key), end=float(time)))

    def news(self) -> list[Event]:
        """What was raised, amended or ended since the last call. `number` tells which reports are of one event."""
        news, self._news = self._news, []
        return news
