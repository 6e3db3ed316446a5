"""The asset file's settings for control and interlocks. Temperatures are in the unit of the zone's sensor."""

from typing import Literal

from thermotwin.core.settings import Name, Number, Positive, Seconds, Table


class ProcessSettings(Table):
    """How a zone answers its heater, as `tune` prints it."""

    gain: Positive
    time_constant: Positive
    delay: Seconds = 0.0
    ambient: Number = 25.0
    law: Literal["linear", "square"] = "linear"


class InterlockSettings(Table):
    """One zone's plain numbers. What is left out keeps its safe default."""


class Segment(Table):
    """One step of a ramp-and-soak profile."""

    setpoint: Number
    ramp_per_min: Positive | None = None
    soak_s: Seconds = 0.0


class ControlSettings(Table):
    controller: Name = "default"
    setpoint: Number | None = None
    ramp_per_min: Positive | None = None
    profile: tuple[Segment, ...] = ()
