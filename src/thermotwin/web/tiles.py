"""The overview's heat map: a tile for each temperature."""

from dataclasses import dataclass

from thermotwin.core.event import Quality
from thermotwin.core.gap import Gap
from thermotwin.core.units import scale_of
from thermotwin.web.snapshot import Snapshot

SHADES = 7  # .heat-0 to .heat-6 in the style sheet
LEAST_SPAN_C = 12.0  # of the shades, so that an even machine looks even and noise does not flicker

_NOTES = {Quality.SUSPECT: "Suspect", Quality.SUBSTITUTED: "Estimate"}
_GAPS = {Gap.FLAGGED: "Sensor reports a fault", Gap.SILENT: "Device is silent"}


@dataclass(frozen=True)
class Tile:
    name: str
    unit: str
    value: float | None  # the reading, or its estimate under a `sensor` verdict
    estimated: bool
    note: str
    limit: float | None

    @property
    def celsius(self) -> float | None:
        return None if self.value is None else scale_of(self.unit).to_celsius(self.value)

    @property
    def margin_c(self) -> float | None:
        if self.limit is None or self.celsius is None:
            return None
        return scale_of(self.unit).to_celsius(self.limit) - self.celsius

    def place(self, level: float) -> float:
        """Percent along a gauge from 0 °C (or well below a cold limit) to a little past the limit."""
        assert self.limit is not None
        scale = scale_of(self.unit)
        top = scale.to_celsius(self.limit)
        bottom = min(0.0, top - 50)
        return round(min(max(90 * (scale.to_celsius(level) - bottom) / (top - bottom), 0), 100), 1)


class HeatMap:
    """Darker is hotter, relative to the machine's other sensors."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.tiles = [_tile(snapshot, name) for name, c in snapshot.channels.items() if c.role == "temperature"]
        known = [tile.celsius for tile in self.tiles if tile.celsius is not None] or [0.0]
        self._middle, self._span = (max(known) + min(known)) / 2, max(max(known) - min(known), LEAST_SPAN_C)

    def shade(self, tile: Tile) -> int:
        return 0 if tile.celsius is None else round((SHADES - 1) * (0.5 + (tile.celsius - self._middle) / self._span))

    @property
    def closest_to_limit(self) -> Tile | None:
        return min((t for t in self.tiles if t.margin_c is not None), key=lambda t: t.margin_c or 0, default=None)


def _tile(snapshot: Snapshot, name: str) -> Tile:
    channel, latest = snapshot.channels[name], snapshot.latest(name)
    estimated = latest.quality == Quality.SUBSTITUTED and latest.estimate is not None
    value = latest.estimate if estimated else latest.reading
    note = _GAPS.get(Gap(latest.gap), "No reading") if value is None else _NOTES.get(Quality(latest.quality), "")
    return Tile(name, channel.unit, value, estimated, note, channel.limit)
