"""An alarm and its life, after ISA-18.2: raised, acknowledged, shelved, returned to normal."""

from dataclasses import dataclass
from typing import Literal, get_args

from thermotwin.core.event import Verdict

Priority = Literal["low", "medium", "high"]
Source = Literal["limit", "diagnosis", "communication", "trip", "interlock", "system"]
State = Literal["unacknowledged", "acknowledged", "returned", "shelved", "suppressed", "normal"]


def rank(priority: Priority) -> int:
    """Higher is more urgent."""
    return get_args(Priority).index(priority)


@dataclass(frozen=True)
class Cause:
    """What is wrong, the numbers that show it, and what to do."""

    source: Source
    kind: str
    channels: tuple[str, ...]
    priority: Priority
    evidence: str
    advice: str = ""
    verdict: Verdict | None = None  # only a diagnosis gives one
    device: str | None = None

    @property
    def key(self) -> tuple[str | None, ...]:
        """One alarm stands for one key at a time."""
        return (self.source, self.kind, self.verdict, self.device, *self.channels)


@dataclass(frozen=True)
class Alarm:
    """Times are on the clock of the history's rows."""

    id: int
    cause: Cause
    raised: float
    cleared: float | None = None
    acknowledged: float | None = None
    acknowledged_by: str | None = None
    shelved_until: float | None = None  # None again once the shelf expires
    suppressed_by: str | None = None  # the other trouble that explains it
    occurrences: int = 1  # it may come back before anyone has acknowledged it

    @property
    def state(self) -> State:
        """`returned`: its cause is gone, but nobody has acknowledged it. `normal`: it is over."""
        if self.shelved_until is not None:
            return "shelved"
        if self.cleared is not None:
            return "returned" if self.acknowledged is None and self.suppressed_by is None else "normal"
        if self.suppressed_by is not None:
            return "suppressed"
        return "unacknowledged" if self.acknowledged is None else "acknowledged"

    @property
    def sounding(self) -> bool:
        """Its cause is present, and it is neither shelved nor suppressed."""
        return self.state in ("unacknowledged", "acknowledged")

    def to_dict(self) -> dict[str, object]:
        flat = {name: value for name, value in vars(self).items() if name != "cause"}
        return flat | {"state": self.state} | vars(self.cause) | {"channels": list(self.cause.channels)}
