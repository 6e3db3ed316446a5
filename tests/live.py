"""What the tests of devices and live runs share."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from thermotwin.core.asset import Asset
from thermotwin.core.request import Request
from thermotwin.devices.server import ModbusServer
from thermotwin.historian.history import History
from thermotwin.runtime.run import run

PATIENCE_S = 120  # only ever spent on a failure, or on a very busy machine
HEATING = {"enable_heaters": True, "start_heat": True}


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


@contextmanager
def bench(transport="tcp", stale_s=600, **keys):
    """One zone whose temperature the test sets. Its output holds, so only the run can turn it off."""
    memory = Tables(holding={0: 200, 100: 0, 200: 0})
    heater = {"role": "heater", "heats": "t", "range": [0, 25], "off": 0, "register": 100, "scale": 0.01}
    heater |= {"setpoint": 100, "loop": {"kp": 5}, "interlock": {"stale_s": stale_s, "band": 500}}
    channels = {"t": {"register": 0, "scale": 0.1, "limit": 150, "unit": "°C", "missing": [32767]}, "u": heater}
    with ModbusServer({1: memory}, transport) as server:
        device = device_of(server, timeout_s=0.5, watchdog={"register": 200, "timeout_s": 5})
        yield asset_of(device, channels, period_s=0.05, **keys), memory, server


def output(memory):
    return memory.words["holding", 100]


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", "thermotwin", *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(history, action, **details):
    return history.ask(Request(action, "tester", **details), expiry_s=PATIENCE_S)


def alarm_of(history, kind, state=None):
    """Wait for an open alarm of this kind."""

    def found():
        return next((a for a in history.open_alarms() if a.cause.kind == kind and state in (None, a.state)), None)

    return eventually(found)
