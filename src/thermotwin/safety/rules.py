"""The plain numbers that guard one zone."""

from dataclasses import dataclass, replace

from thermotwin.core.units import CELSIUS, Scale


@dataclass(frozen=True)
class Rules:
    """Temperatures are in the unit of `scale`. The defaults are in °C: `in_unit` converts them."""

    heater: str
    sensor: str
    limit: float
    range: tuple[float, float]  # of the command
    off: float = 0.0
    scale: Scale = CELSIUS

    # Zones that warm each other. Those with no group are taken as one, though none then vouches for another's sensor.
    group: str | None = None

    # Driven but not warming: at full heat, or driven while more than `band` below its set point, a zone must gain
    # `least_rise` in every `window_s` of full heat. The window includes the dead time.
    least_rise: float = 2.0
    window_s: float = 120.0
    band: float = 5.0

    # Warming while off: from `coast_s` after the heat went off, it must not gain `idle_rise` within `idle_window_s`.
    coast_s: float = 120.0
    idle_rise: float = 5.0
    idle_window_s: float = 600.0

    # Readings that cannot be believed.
    lowest: float = -50.0
    fastest_per_s: float = 5.0  # a change may exceed this by `band`
    stale_s: float = 5.0

    def in_unit(self, scale: Scale) -> "Rules":
        """With the defaults in another temperature unit. `limit` is left as it was given."""
        degree = scale.per_celsius
        return replace(
            self,
            scale=scale,
            least_rise=self.least_rise * degree,
            band=self.band * degree,
            idle_rise=self.idle_rise * degree,
            lowest=scale.from_celsius(self.lowest),
            fastest_per_s=self.fastest_per_s * degree,
        )

    def degrees(self, value: float) -> str:
        return f"{value:.1f} {self.scale.symbol}".rstrip()

    def share(self, command: float) -> float:
        """0 when off, and 1 at full heat."""
        low, high = self.range
        return min(max((command - low) / (high - low), 0.0), 1.0)
