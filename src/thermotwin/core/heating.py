"""The asset file's settings for control and interlocks. Temperatures are in the unit of the zone's sensor."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from thermotwin.core.settings import Name, Number, Positive, Seconds, Table


class ProcessSettings(Table):
    """How a zone answers its heater, as `tune` prints it. The keys are those of `physics.process.Process`."""

    gain: Positive
    time_constant: Positive
    delay: Seconds = 0.0
    lag: Seconds = 0.0
    ambient: Number | None = None
    law: Literal["linear", "square"] = "linear"
    noise: Positive | None = None
    coupling: dict[Name, Annotated[Number, Field(ge=0)]] = Field(default_factory=dict)  # by the other zone's heater


class InterlockSettings(Table):
    """One zone's plain numbers. What is left out keeps its safe default, from `safety.rules.Rules`."""

    group: Name | None = None
    least_rise: Positive | None = None
    window_s: Positive | None = None
    band: Positive | None = None
    coast_s: Seconds | None = None
    idle_rise: Positive | None = None
    idle_window_s: Positive | None = None
    lowest: Number | None = None
    fastest_per_s: Positive | None = None
    stale_s: Positive | None = None


class LoopSettings(Table):
    """One zone's own PID gains, measured disturbances and inner voltage loop."""

    kp: Positive | None = None
    ti_s: Positive | None = None
    td_s: Seconds = 0.0
    feedforward: dict[Name, Number] = Field(default_factory=dict)  # drive to add for each unit of a channel
    voltage: Name | None = None  # the channel that measures the heater's voltage; the command is then a PWM duty
    full_volts: Positive | None = None  # the voltage to hold when full heat is asked for

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.voltage is None) != (self.full_volts is None):
            raise ValueError("give both voltage and full_volts, or neither")
        if self.kp is None and (self.ti_s or self.td_s):
            raise ValueError("ti_s and td_s need kp")
        return self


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
    sensor_tolerance: Annotated[Number, Field(ge=0, le=5)] | None = None  # differences that zones do not fight over
