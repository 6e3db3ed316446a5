"""What a person asks of a live run. The run checks it, applies it and answers; or it expires."""

from dataclasses import dataclass
from typing import Literal

from thermotwin.core.heating import Segment

Action = Literal[
    "setpoint", "profile", "start", "stop", "reset", "acknowledge", "shelve", "unshelve", "comment", "fault"
]
Outcome = Literal["pending", "applied", "refused", "expired", "unconfirmed"]  # the last: a stop that no device heard

EXPIRY_S = 10.0  # a change that lands later than this would surprise whoever asked
LONGEST_SHELF_S = 7 * 86400.0


@dataclass(frozen=True)
class Request:
    action: Action
    who: str
    zone: str | None = None  # setpoint, profile: a heater or its sensor; None for every zone
    value: float | None = None  # setpoint: the temperature. shelve: seconds. fault: 1 for on, 0 for off
    profile: tuple[Segment, ...] = ()
    alarm: int | None = None  # acknowledge (None for all), shelve, unshelve, comment
    text: str = ""  # fault: its name. Otherwise a comment or a reason


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    message: str = ""


@dataclass(frozen=True)
class Change:
    """One line of the audit trail."""

    time: float  # on the computer's clock
    who: str
    action: str
    subject: str = ""
    old: str = ""
    new: str = ""
    note: str = ""  # the person's comment, or why it was refused
    alarm: int | None = None
    applied: bool = True
    id: int = 0  # given by the history
