"""One period's values, on their way from the control loop through the diagnosis to the history."""

import math
from dataclasses import dataclass, field, replace
from time import monotonic

from thermotwin.core.event import Quality
from thermotwin.devices.plant import Sample
from thermotwin.historian.layout import Kind
from thermotwin.historian.status import Latest


@dataclass
class Row:
    time: float
    elapsed_s: float
    values: dict[Kind, dict[str, float]]
    complete: bool = False  # the diagnosis has added what it will
    made: float = field(default_factory=monotonic)

    @classmethod
    def of(cls, sample: Sample, setpoints: dict[str, float], commands: dict[str, float]) -> "Row":
        gaps: dict[str, float] = {name: reading.gap for name, reading in sample.readings.items() if reading.gap}
        values: dict[Kind, dict[str, float]] = {
            "reading": {name: reading.value for name, reading in sample.readings.items()},
            "gap": gaps,
            "quality": dict.fromkeys(gaps, Quality.MISSING),
            "setpoint": setpoints,
            "command": commands,
        }
        return cls(sample.time, sample.elapsed_s, values)

    def judged_as(self, earlier: "Row") -> "Row":
        """With an earlier row's estimates and verdicts, while its own are still to come."""
        verdicts = {name: code for name, code in earlier.values["quality"].items() if code != Quality.MISSING}
        return replace(self, values=earlier.values | self.values | {"quality": self.values["quality"] | verdicts})

    def latest(self, name: str) -> Latest:
        def number(kind: Kind) -> float | None:
            value = self.values.get(kind, {}).get(name, math.nan)
            return float(value) if math.isfinite(value) else None

        quality = int(number("quality") or 0)
        validated = number("estimate" if quality == Quality.SUBSTITUTED else "reading")
        return Latest(
            number("reading"), quality, int(number("gap") or 0), number("estimate"), number("band"), validated
        )
