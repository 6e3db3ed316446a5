"""What each channel is to the model."""

from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Roles:
    temperatures: tuple[str, ...]  # sensors with thermal mass
    inputs: tuple[str, ...] = ()  # causes, such as load and ambient
    watched: tuple[str, ...] = ()  # other measurements, whose anomalies count
    heaters: dict[str, str] = field(default_factory=dict)  # command: its zone's sensor
    current: str | None = None  # the heaters' bus current
    units: dict[str, str] = field(default_factory=dict)  # as the healthy logs had them
    reasons: dict[str, str] = field(default_factory=dict)  # why a channel was given its role, or left out

    @cached_property
    def causes(self) -> tuple[str, ...]:
        """Everything that drives the temperatures."""
        return (*self.inputs, *self.heaters)

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """The columns of `Rows.values`, in order."""
        return (*self.temperatures, *self.causes, *self.watched, *([self.current] if self.current else []))
