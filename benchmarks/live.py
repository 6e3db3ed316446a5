"""The live loop under load: 64 channels at 10 Hz over Modbus TCP, and the memory that a month's replay takes."""

import argparse
import math
import multiprocessing
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from pymodbus.client import ModbusTcpClient

import thermotwin as tt
from thermotwin.core.asset import Asset
from thermotwin.devices.served import serve
from thermotwin.formats.writer import write_log
from thermotwin.historian.history import History
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Channel, record, roles_of
from thermotwin.runtime.run import run

PERIOD_S, CHANNELS = 0.1, 64
REPLAY_PERIOD_S = 10.0


class Rack:
    """A simulated machine of 63 temperatures that follow one load, each with its own gain and lag."""

    channels = (
        *(Channel(f"t{n}", "temperature", "°C", limit=150) for n in range(1, CHANNELS)),
        Channel("load", "input", "kW"),
    )
    faults: dict[str, str] = {}  # noqa: RUF012

    def __init__(self, seed: int) -> None:
        parts = np.random.default_rng(0)
        self._gains, self._lags_s = parts.uniform(0.2, 0.6, CHANNELS - 1), parts.uniform(20, 120, CHANNELS - 1)
        self._noise, self._seed, self._time_s = np.random.default_rng(seed), seed, 0.0
        self._celsius = 25 + 50 * self._gains

    @property
    def truth(self) -> dict[str, float]:
        return {channel.name: value for channel, value in zip(self.channels, self._celsius.tolist(), strict=False)}

    def step(self, commands, dt_s: float) -> dict[str, float]:
        load = np.random.default_rng([self._seed, int(self._time_s // 40)]).uniform(0, 100)
        self._time_s += dt_s
        self._celsius += (25 + load * self._gains - self._celsius) * -np.expm1(-dt_s / self._lags_s)
        read = (self._celsius + self._noise.normal(0, 0.05, CHANNELS - 1)).round(1).tolist()
        return dict(zip((channel.name for channel in self.channels), [*read, round(load, 1)], strict=True))

    def switch(self, fault: str, on: bool) -> None:
        raise tt.InputError("This machine has no faults.")


def fit(machine, duration_s: float, period_s: float, path: Path) -> str:
    roles = roles_of(machine)
    log = record(machine, duration_s, period_s).log
    tt.fit([log], temperatures=roles.temperatures, inputs=roles.inputs, watched=roles.watched).save(path)
    return str(path)


def apart(job, *arguments):
    """In a fresh process, so that its processor time and memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def peak_mb() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would include the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def hold(table: dict, folder: Path, duration_s: float) -> str:
    began = []
    status = run(
        Asset.from_table(table), folder, duration_s=duration_s, announce=lambda _: began.append(time.process_time())
    )
    busy_ms = 1e3 * (time.process_time() - began[0]) / status.periods
    return f"{status.periods:,} | {status.overruns} | {busy_ms:.1f} ms | {peak_mb():.0f} MB"


def poll_only(port: int, duration_s: float) -> str:
    """The least that any Python logger does: the same two requests, with nothing decoded or stored."""
    periods, missed = round(duration_s / PERIOD_S), 0
    with ModbusTcpClient("127.0.0.1", port=port) as client:
        began, busy = time.monotonic(), time.process_time()
        for period in range(1, periods + 1):
            client.read_input_registers(0, count=124)
            client.read_input_registers(124, count=4)
            left_s = began + period * PERIOD_S - time.monotonic()
            missed += left_s < 0
            time.sleep(max(left_s, 0))
    return f"{periods:,} | {missed} | {1e3 * (time.process_time() - busy) / periods:.1f} ms | –"


def replay(table: dict, folder: Path, days: float) -> list[tuple[float, float]]:
    """The peak memory after each quarter of the log."""
    marks: list[tuple[float, float]] = []
    runner = threading.Thread(target=run, args=(Asset.from_table(table), folder))
    runner.start()
    with History(folder) as history:
        while runner.is_alive():
            runner.join(0.5)
            day = (history.span() or (0, 0))[1] / 86400
            if day >= days * (len(marks) + 1) / 4 or not runner.is_alive():
                marks.append((day, peak_mb()))
    return marks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=600, help="seconds of the 64-channel run; 0 skips it")
    parser.add_argument("--days", type=float, default=30, help="of the replayed log; 0 skips it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.duration:
            model = fit(Rack(0), 1800, 0.5, folder / "rack.twin")
            print("| 64 simulated channels at 10 Hz over Modbus TCP | Periods | Missed | Processor a period | Memory |")
            print("| --- | --- | --- | --- | --- |")
            with serve(Rack(1), period_s=PERIOD_S) as served:
                held = apart(hold, served.asset(model=model).to_table(), folder / "held", options.duration)
                print(f"| thermotwin: read, diagnose, alarm, record | {held} |")
                bare = apart(poll_only, served.server.port, min(options.duration, 30))
                print(f"| pymodbus alone: read only | {bare} |\n")
        if options.days:
            write_log(folder / "month.csv", record(CoolingLoop(1), options.days * 86400, REPLAY_PERIOD_S).log)
            table = {
                "period_s": REPLAY_PERIOD_S,
                "speed": math.inf,
                "model": fit(CoolingLoop(0), 86400, REPLAY_PERIOD_S, folder / "loop.twin"),
                "devices": {"log": {"type": "replay", "log": str(folder / "month.csv")}},
                "channels": {channel.name: channel.table() | {"device": "log"} for channel in CoolingLoop.channels},
            }
            print("| Replay of a simulated cooling loop, with diagnosis | Peak memory so far |\n| --- | --- |")
            for day, memory_mb in apart(replay, table, folder / "replayed", options.days):
                print(f"| Day {day:.1f} | {memory_mb:.0f} MB |")


if __name__ == "__main__":
    main()
