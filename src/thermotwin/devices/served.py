"""A simulated machine served as a real Modbus device, and the asset that reads it."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.wiring import ModbusTable
from thermotwin.devices.registers import encode
from thermotwin.devices.server import LOOPBACK, ModbusServer, Transport
from thermotwin.devices.simulator import Simulator
from thermotwin.machines.machine import Channel, Machine

# Holding registers: temperatures in tenths, heater commands in hundredths if they fit, and the watchdog.
TENTHS, COMMANDS, WATCHDOG = 0, 100, 200
# Input registers, as float32: every channel but the heaters, and each temperature's truth.
READINGS, TRUTH = 0, 1000
# Coils: each heater's relay (full heat or none), and each fault.
RELAYS, FAULTS = 0, 100

OPEN_SENSOR = 32767
WATCHDOG_S = 5.0
LONGEST_STEP_S = 3600.0  # of machine time at once, so that a speed which the computer cannot reach never hangs it


class Registers:
    """A simulator's Modbus tables. At infinite speed it has no clock: each poll of the readings takes one period."""

    def __init__(self, simulator: Simulator, speed: float, period_s: float) -> None:
        self._simulator, self._speed, self._period_s = simulator, speed, period_s
        channels = simulator.machine.channels
        self._temperatures = [channel.name for channel in channels if channel.role == "temperature"]
        self.measured = [channel.name for channel in channels if not channel.heats]
        self.heaters = list(simulator.ranges)
        if len(self.heaters) > WATCHDOG - COMMANDS:
            raise InputError(f"A simulated device has room for {WATCHDOG - COMMANDS} heaters. Serve fewer zones.")
        self.counts = {name: _counts_in_one(name, *bounds) for name, bounds in simulator.ranges.items()}
        self._last = time.monotonic()

    def catch_up(self) -> None:
        if math.isfinite(self._speed):
            last, self._last = self._last, time.monotonic()
            self._advance(min((self._last - last) * self._speed, LONGEST_STEP_S))

    def read(self, table: ModbusTable, address: int, count: int) -> list[int]:
        self.catch_up()
        if math.isinf(self._speed) and (table, address) == ("input", READINGS):
            self._advance(self._period_s)
        words = {first + i: word for first, block in self._blocks(table).items() for i, word in enumerate(block)}
        return [words[address + i] for i in range(count)]

    def write(self, table: ModbusTable, address: int, values: Sequence[int]) -> None:
        self.read(table, address, len(values))  # refuses the whole request if any address is unknown
        simulator = self._simulator
        for at, value in enumerate(values, address):
            if table == "coil" and at >= FAULTS:
                simulator.switch(list(simulator.machine.faults)[at - FAULTS], bool(value))
            elif table == "coil":
                simulator.command({self.heaters[at - RELAYS]: simulator.ranges[self.heaters[at - RELAYS]][value]})
            elif at == WATCHDOG:
                simulator.feed_watchdog()
            elif at >= COMMANDS:
                heater = self.heaters[at - COMMANDS]
                simulator.command({heater: value / self.counts[heater]})
            else:
                raise LookupError("temperatures cannot be written")

    def _advance(self, step_s: float) -> None:
        self._simulator.advance_to(self._simulator.elapsed_s + step_s)

    def _blocks(self, table: ModbusTable) -> dict[int, list[int]]:
        simulator = self._simulator
        readings, commands = simulator.readings, simulator.commands
        if table == "input":
            values = {READINGS: [readings[name] for name in self.measured], TRUTH: simulator.machine.truth.values()}
            return {first: [word for v in block for word in encode(v, "float32")] for first, block in values.items()}
        if table == "holding":
            return {
                TENTHS: [_tenths(readings[name]) for name in self._temperatures],
                COMMANDS: [round(self.counts[name] * commands[name]) for name in self.heaters],
                WATCHDOG: [0],
            }
        return {
            RELAYS: [commands[name] > simulator.ranges[name][0] for name in self.heaters],
            FAULTS: [fault in simulator.faults_on for fault in simulator.machine.faults],
        }


@dataclass(frozen=True)
class Served:
    simulator: Simulator
    server: ModbusServer
    table: dict[str, Any]  # of its asset

    def asset(self, **keys: Any) -> Asset:
        """An asset that reads and drives the machine. `keys` are added at the top level, such as `model`."""
        if keys.get("model"):
            keys["model"] = str(keys["model"])
        return Asset.from_table(self.table | keys)


@contextmanager
def serve(
    machine: Machine, *, transport: Transport = "tcp", port: int = 0, speed: float = 1.0, period_s: float = 1.0
) -> Iterator[Served]:
    """Port 0 is any free one. `speed` is the machine's seconds in each real second."""
    real_time = max(speed, 1.0) if math.isfinite(speed) else 1.0
    simulator = Simulator(machine, watchdog_s=max(WATCHDOG_S * real_time, 4 * period_s))
    registers = Registers(simulator, speed, period_s)
    with ModbusServer({1: registers}, transport, port, idle=registers.catch_up) as server:
        device: dict[str, Any] = {"type": f"modbus-{transport}"} | ({"host": LOOPBACK} if transport == "tcp" else {})
        device["port"] = server.port
        if registers.heaters:
            device["watchdog"] = {"register": WATCHDOG, "timeout_s": simulator.watchdog_s}
        table = {
            "name": f"simulated {type(machine).__name__}",
            "period_s": period_s,
            **({} if speed == 1 else {"speed": speed}),
            "devices": {"rack": device},
            "channels": {channel.name: _keys(channel, registers) for channel in machine.channels},
        }
        yield Served(simulator, server, table)


def _keys(channel: Channel, registers: Registers) -> dict[str, Any]:
    if channel.heats:
        register, scale = COMMANDS + registers.heaters.index(channel.name), 1 / registers.counts[channel.name]
        place = {"register": register, "format": "uint16", "scale": scale}
    else:
        place = {
            "table": "input",
            "register": READINGS + 2 * registers.measured.index(channel.name),
            "format": "float32",
        }
    return channel.table() | {"device": "rack"} | place


def _counts_in_one(heater: str, low: float, high: float) -> float:
    if low < 0:
        raise InputError(f"A simulated device takes no command below 0, and {heater}'s range begins at {low:g}.")
    return 10.0 ** min(2, math.floor(math.log10(0xFFFF / high)))


def _tenths(value: float) -> int:
    return encode(10 * value, "int16")[0] if abs(value) < OPEN_SENSOR / 10 else OPEN_SENSOR
