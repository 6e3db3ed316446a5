"""The dashboard under load: a trend over ten million stored readings, and 50 open pages beside a 10 Hz control loop."""

import argparse
import re
import secrets
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl

import thermotwin as tt
from thermotwin.core.asset import Asset
from thermotwin.core.clock import Clock
from thermotwin.historian.history import History
from thermotwin.historian.layout import Layout
from thermotwin.historian.writer import HistoryWriter
from thermotwin.machines.block import CURRENT, HEATERS, SENSORS, Block, commissioning
from thermotwin.machines.machine import record
from thermotwin.web.accounts import Accounts

CHANNELS, POINTS, START = 10, 1000, 1.7e9
PERIOD_S = 0.1


@contextmanager
def verb(*arguments: object) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", "thermotwin", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


@contextmanager
def dashboard(data: Path) -> Iterator[Callable[[], httpx.Client]]:
    """`thermotwin serve`, and a way to make clients of it."""
    accounts = Accounts(data.with_suffix(".db"))
    accounts.add("bench", secrets.token_hex(), "operator", by="bench")
    headers = {"Authorization": f"Bearer {accounts.issue('bench', 'token', '', 86400, 'operator', by='bench')}"}
    with verb("serve", data, "--accounts", accounts.path, "--port", 0) as server:
        url = re.search(r"http\S+", server.stdout.readline())[0]
        yield partial(httpx.Client, base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)


def seconds_of(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def fetch(client: httpx.Client, path: str, **query: object) -> float:
    return seconds_of(lambda: client.get(path, params=query).raise_for_status())


def store(folder: Path, rows: int) -> None:
    """Random walks at 1 Hz, as a history and, for the peer, as Parquet."""
    names = [f"t{number}" for number in range(CHANNELS)]
    asset = Asset.from_table({"channels": {name: {"role": "temperature", "unit": "°C"} for name in names}})
    layout, times = Layout.of(asset), START + np.arange(rows)
    records = np.zeros(rows, layout.dtype)
    records["reading"] = (60 + np.random.default_rng(0).normal(0, 0.03, (rows, CHANNELS)).cumsum(0)).round(1)
    with HistoryWriter(folder) as writer:
        writer.begin(asset, layout, Clock(dated=True, offset_s=0))
        with writer.transaction():
            writer.append(times, records)
            writer.roll_up()
    pl.DataFrame(records["reading"], schema=names).with_columns(time=times).write_parquet(folder / "peer.parquet")


def polars_trend(path: Path, start: float, end: float) -> str:
    values, bucket = pl.exclude("time"), (pl.col("time") // ((end - start) / POINTS)).alias("bucket")
    folds = [getattr(values, fold)().name.suffix(fold) for fold in ("min", "mean", "max")]
    rows = pl.scan_parquet(path).filter(pl.col("time").is_between(start, end))
    return rows.group_by(bucket).agg(folds).sort("bucket").collect().write_json()


def trends(folder: Path, readings: int) -> None:
    rows = readings // CHANNELS
    store(folder, rows)
    print(f"A trend of {CHANNELS} channels in {POINTS} points, from {readings:,} stored readings:\n")
    print("| Span | Over HTTP, median of 5 | Slowest | Polars on Parquet, no HTTP |\n| --- | --- | --- | --- |")
    with dashboard(folder) as connect, connect() as client:
        fetch(client, "/api/machines")
        for name, span_s in (("All", rows), ("A day", 86400), ("An hour", 3600), ("A minute", 60)):
            start, end = START + (rows - span_s) / 2, START + (rows + span_s) / 2
            ours = [fetch(client, "/api/trend", start=start, end=end, points=POINTS) for _ in range(5)]
            peer = [seconds_of(partial(polars_trend, folder / "peer.parquet", start, end)) for _ in range(5)]
            figures = (statistics.median(ours), max(ours), statistics.median(peer))
            print(f"| {name} | " + " | ".join(f"{1000 * figure:.0f} ms" for figure in figures) + " |")


def open_page(connect: Callable[[], httpx.Client], until: float, delay_s: float) -> list[float]:
    """What a browser on the overview asks for: the page a second after each answer, and its plot every other time."""
    waits: list[float] = []
    time.sleep(delay_s)
    with connect() as client:
        while time.monotonic() < until:
            waits.append(fetch(client, "/"))
            if len(waits) % 2:
                fetch(client, "/api/trend", channel=SENSORS, kind="reading", seconds=900, points=400)
            time.sleep(1)
    return waits


def block_asset(folder: Path) -> Path:
    log = record(Block(), 7200, drive=commissioning()).log
    tt.fit([log], temperatures=SENSORS, heaters=HEATERS, current=CURRENT, horizon=300).save(folder / "block.twin")
    table = {
        "period_s": PERIOD_S,
        "model": "block.twin",
        "control": {"setpoint": 100},
        "devices": {"rack": {"type": "simulated", "machine": "block"}},
        "channels": {channel.name: channel.table() | {"device": "rack"} for channel in Block.channels},
    }
    (folder / "block.toml").write_text(Asset.from_table(table).to_toml(), encoding="utf-8")
    return folder / "block.toml"


def crowd(folder: Path, pages: int, duration_s: float) -> None:
    data, asset = folder / "block", block_asset(folder)
    print(f"\nEight simulated zones under control and diagnosis at {1 / PERIOD_S:g} Hz, for {duration_s:g} s a row:\n")
    print("| Open pages | Periods | Missed | Page, median | Page, 99th percentile |\n| --- | --- | --- | --- | --- |")
    with verb("run", asset, "--data", data, "--enable-heaters", "--start") as run, History(data) as history:
        while not ((status := history.status()) and status.heating and status.forecast):
            if run.poll() is not None:
                raise SystemExit("The run ended early.")
            time.sleep(0.5)
        with dashboard(data) as connect:
            for count in (1, pages):
                before, until = history.status(), time.monotonic() + duration_s
                with ThreadPoolExecutor(count) as pool:
                    waits = np.concatenate(list(pool.map(partial(open_page, connect, until), np.arange(count) / count)))
                after, (usual, slow) = history.status(), 1000 * np.percentile(waits, [50, 99])
                periods, missed = after.periods - before.periods, after.overruns - before.overruns
                print(f"| {count} | {periods:,} | {missed} | {usual:.0f} ms | {slow:.0f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=10_000_000)
    parser.add_argument("--pages", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trends(Path(folder, "stored"), options.readings)
        crowd(Path(folder), options.pages, options.seconds)


if __name__ == "__main__":
    main()
