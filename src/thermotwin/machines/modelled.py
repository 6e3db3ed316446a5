"""A machine that behaves as a thermal model says, such as one identified from a log."""

from collections.abc import Mapping

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.machines.machine import Channel, check_fault
from thermotwin.physics.network import Network, Simulation
from thermotwin.physics.process import command_for

FAINT = 1e-6  # of the noise: with none at all, the interlocks would take a steady reading for a frozen one
ROUNDING = 1e-6  # of a period
FADE = 0.03  # of the full rise: a load fades out over this last stretch above ambient


class Modelled:
    """`heaters` are in the order of the network's zones. It moves on by whole periods; a step's remainder waits.

    It begins at `start`, steadily driven, or else at ambient with the heat off.
    With no seed, the noise is too faint to see.
    """

    def __init__(
        self,
        network: Network,
        heaters: tuple[Channel, ...],
        sensors: tuple[Channel, ...],
        period_s: float,
        *,
        start: Floats | None = None,
        seed: int | None = None,
    ) -> None:
        self.channels = (*sensors, *heaters)
        self.faults = {f"open:{heater.name}": f"{heater.name} gives no heat" for heater in heaters}
        self._network, self._period_s, self._waited_s = network, period_s, 0.0
        self._sensors = [str(heater.heats) for heater in heaters]
        self._commands = {heater.name: (heater.range or (0.0,))[0] for heater in heaters}
        self._cold, most = (network.drives(np.array([(h.range or (0, 0))[end] for h in heaters])) for end in (0, 1))
        self._span = most - self._cold
        ambient, gain = network.each("ambient"), network.each("gain")
        start = ambient + gain * self._cold if start is None else start
        drives = np.clip((start - ambient) / gain, self._cold, most)
        self.first_commands = {
            heater.name: command_for(drive, zone.law)
            for heater, zone, drive in zip(heaters, network.zones, drives.tolist(), strict=True)
        }
        self._simulation = Simulation(network, period_s, start, drives)
        self._ambient, self._fade, self._load = ambient, FADE * gain * self._span, np.zeros(len(heaters))
        self._open = np.zeros(len(heaters), dtype=bool)
        self._noise = network.each("noise") * (FAINT if seed is None else 1)
        self._rng = np.random.default_rng(seed or 0)

    @property
    def truth(self) -> dict[str, float]:
        return dict(zip(self._sensors, self._simulation.temperatures.tolist(), strict=True))

    def switch(self, fault: str, on: bool) -> None:
        check_fault(self, fault)
        self._open[list(self.faults).index(fault)] = on

    def draw(self, shares: Floats) -> None:
        """A load that takes these shares of each zone's full heat. It cannot cool a zone below ambient."""
        self._load = shares * self._span

    def step(self, commands: Mapping[str, float], dt_s: float) -> dict[str, float]:
        self._commands |= commands
        periods = int((self._waited_s + dt_s) / self._period_s + ROUNDING)
        self._waited_s += dt_s - periods * self._period_s
        for _ in range(periods):
            warm = np.clip((self._simulation.temperatures - self._ambient) / self._fade, 0, 1)
            self._simulation.drawn[:] = np.minimum(self._load, self._load * warm)
            drives = self._network.drives(np.array([list(self._commands.values())]))
            self._simulation.advance(np.where(self._open, self._cold, drives))
        readings = self._simulation.temperatures + self._noise * self._rng.standard_normal(len(self._noise))
        return dict(zip(self._sensors, readings.tolist(), strict=True)) | self._commands
