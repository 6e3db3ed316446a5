"""What the tests of devices and live runs share."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from thermotwin.core.asset import Asset
from thermotwin.core.request import Request
from thermotwin.historian.history import History
from thermotwin.runtime.run import run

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


@contextmanager
def running(asset, folder, **options):
    """A run in a thread, which has done its first period, and its history. Leaving the block stops it."""
    stop, began = threading.Event(), time.time()
    with ThreadPoolExecutor(1) as pool, History(folder) as history:
        ended = pool.submit(run, asset, folder, stop=stop, **options)
        try:
            eventually(lambda: ended.done() or ((now := history.status()) and now.written > began and now.periods))
            yield history
        finally:
            stop.set()
            ended.result()


def ask(history, action, **details):
    return history.ask(Request(action, "tester", **details), expiry_s=PATIENCE_S)


def alarm_of(history, kind, state=None):
    """Wait for an open alarm of this kind."""

    def found():
        return next((a for a in history.open_alarms() if a.cause.kind == kind and state in (None, a.state)), None)

    return eventually(found)
