"""A Modbus link: the devices on one serial bus or one TCP address, and how a failed one is brought back.

An RTU reply does not say which request it answers. After a timeout the late reply would answer the next request,
and every reading after it would be shifted, with no error. So a failed device is left alone until the line is quiet,
then probed with a length that polling never uses, and left alone once more. The other devices are polled meanwhile:
replies carry their device's id, and stray bytes are flushed before each request.
"""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from pymodbus.client import ModbusSerialClient, ModbusTcpClient

from thermotwin.core.asset import Asset
from thermotwin.core.wiring import ModbusRtu, ModbusTcp
from thermotwin.devices.link import Poll
from thermotwin.devices.modbus_unit import Client, Failure, Unit

QUIET_TIMEOUTS = 0.5  # how long a failed device is left alone, in its timeouts
LONGEST_QUIET_TIMEOUTS = 8.0  # a dead device then takes little of a shared bus

logging.getLogger("pymodbus").addHandler(logging.NullHandler())  # its failures are reported as alarms


@dataclass
class _Recovery:
    problem: str
    quiet_s: float
    due: float
    probed: bool = False


class ModbusLink:
    def __init__(self, asset: Asset, devices: Mapping[str, ModbusTcp | ModbusRtu], driven: bool) -> None:
        self._client = _client(list(devices.values()))
        self._units = {name: Unit(self._client, device, asset.on(name), driven) for name, device in devices.items()}
        self._failed: dict[str, _Recovery] = {}
        zones = (*asset.heaters, *asset.heaters.values())
        self._vital = {asset.channels[name].device for name in zones} if driven else set()

    def read(self, elapsed_s: float) -> Poll:
        poll = Poll({}, {})
        for name, unit in self._units.items():
            try:
                if self._recovered(name):
                    readings, refused = unit.read()
                    self._failed.pop(name, None)
                    poll.readings.update(readings | unit.sent)
                    if refused:
                        poll.problems[name] = refused
            except Failure as failure:
                self._fail(name, failure)
        return Poll(poll.readings, poll.problems | {name: failed.problem for name, failed in self._failed.items()})

    def write(self, commands: Mapping[str, float], elapsed_s: float) -> float:
        """While a zone's device is out, this link's heaters stay off and their watchdogs go unfed."""
        next_s = math.inf
        for name, unit in self._units.items():
            if self._vital & self._failed.keys():
                return math.inf
            try:
                next_s = min(next_s, unit.write(commands, elapsed_s))
                unit.feed_watchdog()
            except Failure as failure:
                self._fail(name, failure)
        return next_s

    def switch_off(self) -> bool:
        confirmed = True
        for name in sorted(self._units, key=lambda name: name in self._failed):  # first those that will hear it
            try:
                self._units[name].switch_off()
            except Failure as failure:
                self._note(name, failure)
                confirmed = False
        return confirmed

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()

    def _recovered(self, name: str) -> bool:
        """Take the next step back, if one is due."""
        recovery = self._failed.get(name)
        if recovery is None or time.monotonic() < recovery.due:
            return recovery is None
        if recovery.probed:
            return True
        unit = self._units[name]
        unit.switch_off()
        unit.probe()
        recovery.probed, recovery.due = True, time.monotonic() + QUIET_TIMEOUTS * unit.settings.timeout_s
        return False

    def _fail(self, name: str, failure: Failure) -> None:
        news = name not in self._failed
        self._note(name, failure)
        if news and name in self._vital:
            self.switch_off()

    def _note(self, name: str, failure: Failure) -> None:
        timeout_s, before = self._units[name].settings.timeout_s, self._failed.get(name)
        quiet_s = min(2 * before.quiet_s, LONGEST_QUIET_TIMEOUTS * timeout_s) if before else QUIET_TIMEOUTS * timeout_s
        self._failed[name] = _Recovery(str(failure), quiet_s, time.monotonic() + quiet_s)
        if isinstance(self._client, ModbusTcpClient) or isinstance(failure.__cause__, OSError):
            self.close()  # the next request connects afresh


def _client(devices: list[ModbusTcp | ModbusRtu]) -> Client:
    """With retries, pymodbus would take a late reply for the retry's, and hide the timeout."""
    first, timeout_s = devices[0], max(device.timeout_s for device in devices)
    if isinstance(first, ModbusTcp):
        return ModbusTcpClient(first.host, port=first.port, timeout=timeout_s, retries=0)
    return ModbusSerialClient(
        first.port, baudrate=first.baudrate, parity=first.parity, stopbits=first.stopbits, timeout=timeout_s, retries=0
    )
