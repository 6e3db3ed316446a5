"""What the tests of devices and live runs share."""

import time

from thermotwin.core.asset import Asset

PATIENCE_S = 120  # only ever spent on a failure, or on a very busy machine


def eventually(condition):
    """Wait until a condition holds, and return what it gave."""
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class Tables:
    """A Modbus device's memory, which remembers what was asked of it."""

    def __init__(self, **tables):
        self.words = {(table, address): word for table, words in tables.items() for address, word in words.items()}
        self.requests = []

    def read(self, table, address, count):
        self.requests.append(("read", table, address, count))
        return [self.words[table, address + i] for i in range(count)]

    def write(self, table, address, values):
        self.requests.append(("write", table, address, list(values)))
        for at, value in enumerate(values, address):
            self.words[table, at] += value - self.words[table, at]

    @property
    def writes(self):
        return [request[1:] for request in self.requests if request[0] == "write"]


def device_of(server, **keys):
    """The asset file's table for a `ModbusServer`."""
    kind = {"type": "modbus-rtu"} if isinstance(server.port, str) else {"type": "modbus-tcp", "host": "127.0.0.1"}
    return kind | {"port": server.port} | keys


def asset_of(device, channels, **keys):
    """Temperatures on one device, unless a channel says otherwise."""
    channels = {name: {"role": "temperature", "device": "rack"} | channel for name, channel in channels.items()}
    return Asset.from_table({"devices": {"rack": device}, "channels": channels} | keys)
