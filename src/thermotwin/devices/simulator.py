"""A simulated machine as a device: several threads may use it, and it has an output module's watchdog."""

import math
import threading
from collections.abc import Mapping

from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.wiring import Simulated
from thermotwin.devices.link import Poll, scaled
from thermotwin.machines.machine import Machine


class Simulator:
    """Outputs hold their last value. Once fed, the watchdog drops them if it goes unfed for `watchdog_s`."""

    def __init__(self, machine: Machine, watchdog_s: float = math.inf) -> None:
        self.machine, self.watchdog_s = machine, watchdog_s
        self.ranges = {channel.name: channel.range for channel in machine.channels if channel.range and channel.heats}
        self.elapsed_s = 0.0
        self.faults_on: frozenset[str] = frozenset()
        self._off = {name: low for name, (low, _) in self.ranges.items()}
        self.commands = self._off  # replaced and never changed, so that any thread may read it
        self.readings = machine.step(self.commands, 0.0)
        self._bites_at_s = math.inf
        self._lock = threading.Lock()

    def advance_to(self, elapsed_s: float) -> None:
        with self._lock:
            if self._bites_at_s < elapsed_s:
                self._step_to(self._bites_at_s)
                self._bites_at_s = math.inf
                self.drop_outputs()
            self._step_to(elapsed_s)

    def command(self, commands: Mapping[str, float]) -> None:
        self.commands = self.commands | dict(commands)

    def drop_outputs(self) -> None:
        self.commands = self._off

    def feed_watchdog(self) -> None:
        self._bites_at_s = self.elapsed_s + self.watchdog_s

    def switch(self, fault: str, on: bool) -> None:
        with self._lock:
            self.machine.switch(fault, on)
            self.faults_on = self.faults_on | {fault} if on else self.faults_on - {fault}

    def _step_to(self, elapsed_s: float) -> None:
        if elapsed_s > self.elapsed_s:
            self.readings = self.machine.step(self.commands, round(elapsed_s - self.elapsed_s, 9))
            self.elapsed_s = elapsed_s


class SimulatedLink:
    """A machine inside the run's own process, on the run's clock."""

    def __init__(self, asset: Asset, name: str, settings: Simulated, simulator: Simulator, driven: bool) -> None:
        self._settings, self._simulator = settings, simulator
        self._channels = asset.on(name)
        self._columns = {name: channel.column or name for name, channel in self._channels.items()}
        self._outputs = [name for name in asset.heaters if driven and name in self._channels]
        for name, column in self._columns.items():
            if column not in (known := simulator.ranges if name in self._outputs else simulator.readings):
                raise InputError(f"The simulated {settings.machine} has no {column!r}. It has: {', '.join(known)}.")

    def read(self, elapsed_s: float) -> Poll:
        self._simulator.advance_to(elapsed_s)
        raw = {name: self._simulator.readings[column] for name, column in self._columns.items()}
        return Poll({name: scaled(raw[name], channel, self._settings) for name, channel in self._channels.items()}, {})

    def write(self, commands: Mapping[str, float], elapsed_s: float) -> float:
        for name in self._outputs:
            channel = self._channels[name]
            self._simulator.command({self._columns[name]: (commands[name] - channel.offset) / channel.scale})
        return math.inf

    def switch_off(self) -> bool:
        self._simulator.drop_outputs()
        return True

    def close(self) -> None:
        pass
