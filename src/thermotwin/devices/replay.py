"""A log played back as a plant: its own rows at its own times, at any speed, with none skipped."""

import time
from collections.abc import Iterator, Mapping
from itertools import chain

from thermotwin.core.arrays import Floats
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import listed, match
from thermotwin.core.units import convert
from thermotwin.core.wiring import Replay
from thermotwin.devices.link import scaled
from thermotwin.devices.links import in_use
from thermotwin.devices.plant import Sample
from thermotwin.devices.polled import pause_until
from thermotwin.devices.simulator import Simulator


def replay_of(asset: Asset) -> Replay | None:
    devices = list(in_use(asset).values())
    return devices[0] if len(devices) == 1 and isinstance(devices[0], Replay) else None


class ReplayPlant:
    paced = False
    simulator: Simulator | None = None

    def __init__(self, asset: Asset, settings: Replay) -> None:
        from thermotwin.formats.reader import read_chunks

        self._asset, self._settings = asset, settings
        chunks = read_chunks(settings.log)
        first = next(chunks)
        self._chunks = chain([first], chunks)
        wanted = {name: channel.column or name for name, channel in asset.channels.items()}
        found = match(wanted.values(), first.channels)
        if absent := [column for column in wanted.values() if column not in found]:
            raise InputError(f"{settings.log} has no column {absent[0]!r}. It has: {listed(first.channels)}.")
        self._columns = {name: found[column] for name, column in wanted.items()}
        self.clock = first.clock
        logged = {name: first.units[column] for name, column in self._columns.items() if column in first.units}
        self.units: Mapping[str, str] = logged | asset.units

    def samples(self) -> Iterator[Sample | None]:
        began, elapsed_s, last = time.monotonic(), 0.0, None
        for chunk in self._chunks:
            columns = [self._values(chunk, name) for name in self._asset.channels]
            for moment, *values in zip(chunk.time, *columns, strict=True):
                if last is not None:
                    elapsed_s += moment - last if moment > last else self._asset.period_s
                last = moment
                yield from pause_until(began + elapsed_s / self._asset.speed)
                pairs = zip(self._asset.channels.items(), values, strict=True)
                readings = {name: scaled(float(raw), channel, self._settings) for (name, channel), raw in pairs}
                yield Sample(float(moment), float(elapsed_s), readings, {})

    def write(self, commands: Mapping[str, float]) -> None:
        raise InputError("A replay has no outputs.")

    def close(self) -> list[str]:
        return []

    def _values(self, chunk: Log, name: str) -> Floats:
        """In the asset's unit, where the log has its temperatures in another."""
        column = self._columns[name]
        return convert(chunk[column], chunk.units.get(column), self.units.get(name))
