"""What a diagnosis comes to, gathered a chunk at a time."""

from dataclasses import asdict, dataclass, field
from typing import Any

from thermotwin.core.clock import Clock
from thermotwin.core.event import Event
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.results import Diagnosis
from thermotwin.diagnosis.stream import latest
from thermotwin.report.findings import Headline, conclusion
from thermotwin.report.sketch import Sketch


@dataclass
class Outcome:
    sketch: Sketch | None = None  # only a report needs one
    sources: list[str] = field(default_factory=list)
    rows: int = 0
    unfamiliar_rows: int = 0
    start: float = float("inf")
    end: float = float("-inf")
    clock: Clock = field(default_factory=Clock)
    roles: Roles = field(default_factory=lambda: Roles(()))
    units: dict[str, str] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    _events: dict[int, Event] = field(default_factory=dict)

    @classmethod
    def of(cls, diagnosis: Diagnosis) -> "Outcome":
        outcome = cls(Sketch())
        outcome.add(diagnosis)
        return outcome

    @property
    def events(self) -> list[Event]:
        return latest(list(self._events.values()))

    @property
    def conclusion(self) -> list[Headline]:
        return conclusion(self.events, self.end, self.roles.temperatures)

    def add(self, chunk: Diagnosis) -> None:
        log = chunk.log
        # An event comes when it is raised, and again whenever it is amended or ends.
        self._events |= {event.number: event for event in chunk.events}
        self.roles, self.limits, self.remarks = chunk.roles, chunk.limits, chunk.remarks
        self.clock, self.units = log.clock, dict(log.units)
        if log.source not in self.sources:
            self.sources.append(log.source)
        if len(log):
            self.rows += len(log)
            self.unfamiliar_rows += int(chunk.unfamiliar.sum())
            self.start, self.end = min(self.start, float(log.time.min())), max(self.end, float(log.time.max()))
            if self.sketch:
                self.sketch.add(chunk)

    def to_dict(self) -> dict[str, Any]:
        return {
            "events": [event.to_dict() for event in self.events],
            "conclusion": " ".join(map(str, self.conclusion)),
            "remarks": self.remarks,
            "rows": self.rows,
            "unfamiliar_rows": self.unfamiliar_rows,
            "start": self.start,
            "end": self.end,
            "clock": asdict(self.clock),
        }
