"""The live loop: channels at 10 Hz over Modbus TCP, and the memory that a long replay takes.

Run by itself, this module holds 64 channels for ten minutes and replays a month.
"""

import argparse
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pymodbus.client import ModbusTcpClient

import thermotwin as tt
from benchmarks.measure import Cost, apart, duration, peak_mib, table
from thermotwin.core.asset import Asset
from thermotwin.devices.served import serve
from thermotwin.formats.writer import write_log
from thermotwin.historian.history import History
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Channel, record, roles_of
from thermotwin.runtime.run import run

PERIOD_S = 0.1
REPLAY_PERIOD_S, PEER_S = 10.0, 3.0
MOST_WORDS = 124  # of one request


class Rack:
    """A simulated machine of temperatures that follow one load, each with its own gain and lag."""

    faults: dict[str, str] = {}  # noqa: RUF012

    def __init__(self, channels: int, seed: int) -> None:
        sensors = [Channel(f"t{n}", "temperature", "°C", limit=150) for n in range(1, channels)]
        self.channels, parts = (*sensors, Channel("load", "input", "kW")), np.random.default_rng(0)
        self._gains, self._lags_s = parts.uniform(0.2, 0.6, len(sensors)), parts.uniform(20, 120, len(sensors))
        self._noise, self._seed, self._time_s = np.random.default_rng(seed), seed, 0.0
        self._celsius = 25 + 50 * self._gains

    @property
    def truth(self) -> dict[str, float]:
        return {channel.name: value for channel, value in zip(self.channels, self._celsius.tolist(), strict=False)}

    def step(self, commands, dt_s: float) -> dict[str, float]:
        load = np.random.default_rng([self._seed, int(self._time_s // 40)]).uniform(0, 100)
        self._time_s += dt_s
        self._celsius += (25 + load * self._gains - self._celsius) * -np.expm1(-dt_s / self._lags_s)
        read = (self._celsius + self._noise.normal(0, 0.05, len(self._celsius))).round(1).tolist()
        return dict(zip((channel.name for channel in self.channels), [*read, round(load, 1)], strict=True))

    def switch(self, fault: str, on: bool) -> None:
        raise tt.InputError("This machine has no faults.")


def fit(machine, duration_s: float, period_s: float, path: str) -> str:
    roles = roles_of(machine)
    log = record(machine, duration_s, period_s).log
    tt.fit([log], temperatures=roles.temperatures, inputs=roles.inputs, watched=roles.watched).save(path)
    return str(Path(path).resolve())


def hold(asset: dict, folder: str, duration_s: float) -> list[object]:
    began = []
    status = run(
        Asset.from_table(asset), folder, duration_s=duration_s, announce=lambda _: began.append(time.process_time())
    )
    busy = Cost((time.process_time() - began[0]) / status.periods, peak_mib())
    return [f"{status.periods:,}", status.overruns, busy]


def poll_only(port: int, channels: int, duration_s: float) -> list[object]:
    """The least that any Python logger does: the same requests, with nothing decoded or stored."""
    periods, missed, words = round(duration_s / PERIOD_S), 0, 2 * channels
    with ModbusTcpClient("127.0.0.1", port=port) as client:
        began, busy = time.monotonic(), time.process_time()
        for period in range(1, periods + 1):
            for first in range(0, words, MOST_WORDS):
                client.read_input_registers(first, count=min(MOST_WORDS, words - first))
            left_s = began + period * PERIOD_S - time.monotonic()
            missed += left_s < 0
            time.sleep(max(left_s, 0))
    return [f"{periods:,}", missed, duration((time.process_time() - busy) / periods)]


def racks(sizes: Sequence[int], duration_s: float) -> Iterator[list[object]]:
    for channels in sizes:
        model = fit(Rack(channels, 0), 1800, 0.5, "rack.twin")
        with serve(Rack(channels, 1), period_s=PERIOD_S) as served:
            asset = served.asset(model=model).to_table()
            yield [f"{channels} channels", *apart(hold, asset, f"rack-{channels}", duration_s)]
            yield ["… pymodbus, only reading", *apart(poll_only, served.server.port, channels, PEER_S)]


def replay(asset: dict, days: float) -> list[list[str]]:
    """The peak memory after each quarter of the log."""
    marks: list[list[str]] = []
    runner = threading.Thread(target=run, args=(Asset.from_table(asset), "replayed"))
    runner.start()
    with History("replayed") as history:
        while runner.is_alive():
            runner.join(0.5)
            day = (history.span() or (0, 0))[1] / 86400
            if day >= days * (len(marks) + 1) / 4 or not runner.is_alive():
                marks.append([f"{day:.1f}", f"{peak_mib():.0f} MiB"])
    return marks


def long_replay(days: float) -> None:
    write_log("replay.csv", record(CoolingLoop(1), days * 86400, REPLAY_PERIOD_S).log)
    asset = {
        "period_s": REPLAY_PERIOD_S,
        "speed": math.inf,
        "model": fit(CoolingLoop(0), 86400, REPLAY_PERIOD_S, "replay.twin"),
        "devices": {"log": {"type": "replay", "log": "replay.csv"}},
        "channels": {channel.name: channel.table() | {"device": "log"} for channel in CoolingLoop.channels},
    }
    table(["Day of a replay", "Peak memory so far"], apart(replay, asset, days))


def main(sizes: Sequence[int] = (8, 64), duration_s: float = 10) -> None:
    table(["At 10 Hz", "Periods", "Missed", "Processor time a period, memory"], racks(sizes, duration_s))


def soak() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=600, help="seconds of the 64-channel run; 0 skips it")
    parser.add_argument("--days", type=float, default=30, help="of the replayed log; 0 skips it")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, chdir(folder):
        if options.duration:
            main([64], options.duration)
        if options.days:
            long_replay(options.days)


if __name__ == "__main__":
    soak()
