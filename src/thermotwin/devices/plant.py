"""All of an asset's devices as one thing: it gives a row each period, and takes heater commands."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from thermotwin.core.clock import Clock
from thermotwin.devices.link import Reading
from thermotwin.devices.simulator import Simulator

IDLE_S = 0.1  # the longest that `samples` keeps its caller waiting


class Sample(NamedTuple):
    time: float  # to stamp the row with; it steps when the computer's clock is set
    elapsed_s: float  # since the run began; it never steps, so every delay is measured on it
    readings: dict[str, Reading]  # of every channel
    problems: dict[str, str]  # by device
    missed: int = 0  # periods that were skipped before this one, and this one if a device was too slow for it
    clock_step_s: float = 0.0


class Plant(Protocol):
    clock: Clock
    units: Mapping[str, str]
    simulator: Simulator | None  # a simulated machine that it holds
    paced: bool  # False where time waits for the run, which can then wait for its slower parts

    def samples(self) -> Iterator[Sample | None]:
        """Each row as it falls due, and None every `IDLE_S` in between."""

    def write(self, commands: Mapping[str, float]) -> None:
        """Never blocks."""

    def close(self) -> list[str]:
        """Turn driven heaters off. Returns the devices that did not confirm it."""
