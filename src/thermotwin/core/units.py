"""Temperature units. Models work in °C; logs and results keep the unit of the file."""

from dataclasses import dataclass
from typing import TypeVar

from thermotwin.core.arrays import Floats

Value = TypeVar("Value", float, Floats)


@dataclass(frozen=True)
class Scale:
    """reading = per_celsius × °C + at_zero_celsius"""

    symbol: str
    per_celsius: float = 1.0
    at_zero_celsius: float = 0.0

    def to_celsius(self, reading: Value) -> Value:
        return (reading - self.at_zero_celsius) / self.per_celsius

    def from_celsius(self, celsius: Value) -> Value:
        return celsius * self.per_celsius + self.at_zero_celsius

    def level(self, celsius: float) -> str:
        """A temperature, as text in this unit."""
        return f"{self.from_celsius(celsius):.1f} {self.symbol}".rstrip()

    def difference(self, celsius: float) -> str:
        """A difference of temperatures, as text in this unit."""
        return f"{celsius * self.per_celsius:.1f} {self.symbol}".rstrip()


CELSIUS = Scale("°C")
TEMPERATURE_SCALES = {scale.symbol: scale for scale in (CELSIUS, Scale("°F", 1.8, 32.0), Scale("K", 1.0, 273.15))}


def scale_of(unit: str) -> Scale:
    """The scale of a temperature unit. Any other unit converts to itself."""
    return TEMPERATURE_SCALES.get(unit) or Scale(unit)


def convert(value: Value, unit: str | None, to: str | None) -> Value:
    """From one temperature unit to another. Unless both are temperature units, the value stays as it is."""
    if unit != to and unit in TEMPERATURE_SCALES and to in TEMPERATURE_SCALES:
        return TEMPERATURE_SCALES[to].from_celsius(TEMPERATURE_SCALES[unit].to_celsius(value))
    return value
