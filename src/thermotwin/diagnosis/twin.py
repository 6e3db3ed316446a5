"""Everything that is learnt about one machine: the content of a model file."""

from dataclasses import dataclass, field

from thermotwin.core.arrays import expect
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.heaters import Locator
from thermotwin.diagnosis.intake import scales_of
from thermotwin.diagnosis.three_sigma import ThreeSigma
from thermotwin.diagnosis.validator import Validator
from thermotwin.models.forecast.forecaster import Forecaster
from thermotwin.models.heaters.minutes import MinuteDetector
from thermotwin.models.narx import NarxSensors


@dataclass(frozen=True, eq=False)
class Twin:
    roles: Roles
    validators: tuple[Validator, ...]  # one, unless there are very many temperatures
    limits: dict[str, float] = field(default_factory=dict)  # in the units of the healthy logs
    sources: tuple[str, ...] = ()
    rows: int = 0  # learnt from
    remarks: tuple[str, ...] = ()
    narx: NarxSensors | None = None  # the converter paper's estimates, in place of the default ones
    narx_errors: tuple[float, ...] = ()
    three_sigma: ThreeSigma | None = None  # its rule, in place of the default verdicts
    forecaster: Forecaster | None = None
    locator: Locator | None = None  # of open heaters
    detector: MinuteDetector | None = None  # the heater paper's, in its place

    def __post_init__(self) -> None:
        names, sensors = self.roles.channels, self.roles.temperatures
        for validator in self.validators:
            expect(validator.columns, None, below=len(names))
            if tuple(names[column] for column in validator.columns) != validator.roles.channels:
                raise ValueError("a part of it has other channels than the whole")
        watched = [name for validator in self.validators for name in validator.roles.temperatures]
        if not sensors or sorted(watched) != sorted(sensors) or len(set(names)) < len(names):
            raise ValueError("its temperatures do not add up")
        if self.forecaster and self.forecaster.names != sensors:
            raise ValueError("its forecasts are for other temperatures")
        if self.locator:
            self.locator.check(self.roles)
        if self.detector:
            expect(self.detector.output_of, len(self.roles.heaters))
        if not set(self.limits) <= set(names):
            raise ValueError("a limit belongs to no channel")
        if self.narx and not (len(self.narx.stacks) == len(self.narx_errors) == len(sensors)):
            raise ValueError("its estimates are for other temperatures")
        if (self.narx and self.narx.channels != len(names)) or (self.three_sigma and self.three_sigma.names != sensors):
            raise ValueError("a part of it has other channels than the whole")

    @property
    def limits_c(self) -> dict[str, float]:
        scales = scales_of(self.roles, {})
        return {name: scales[name].to_celsius(limit) for name, limit in self.limits.items()}
