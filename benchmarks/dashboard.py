"""The HTTP API: a trend over ten million stored readings, and calls and open pages beside a 10 Hz control loop."""

import re
import secrets
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.inputs import block_model
from benchmarks.measure import duration, peak_mib, repeated, seconds_of, table
from thermotwin.core.asset import Asset
from thermotwin.core.clock import Clock
from thermotwin.formats.writer import csv_bytes
from thermotwin.historian.history import History
from thermotwin.historian.layout import Layout
from thermotwin.historian.writer import HistoryWriter
from thermotwin.machines.block import SENSORS, Block, commissioning
from thermotwin.machines.machine import record
from thermotwin.web.accounts import Accounts

CHANNELS, POINTS, START = 10, 1000, 1.7e9
PERIOD_S, READINGS = 0.1, 10_000_000
CROWDS = {1: 5.0, 50: 30.0}  # open pages, and for how many seconds
UPLOADS = (1000, 100_000)  # rows


@contextmanager
def running(*arguments: object) -> Iterator[subprocess.Popen]:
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
    with running("serve", data, "--accounts", accounts.path, "--port", 0) as server:
        url = re.search(r"http\S+", server.stdout.readline())[0]
        yield partial(httpx.Client, base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)
        if sys.platform == "linux":
            print(f"The server's peak memory: {peak_mib(server.pid):.0f} MiB.\n")


def fetch(client: httpx.Client, path: str, **query: object) -> float:
    return seconds_of(lambda: client.get(path, params=query).raise_for_status())


def post(client: httpx.Client, path: str, **body: object) -> float:
    return seconds_of(lambda: client.post(path, **body).raise_for_status())


def usual(run: Callable[[], float]) -> str:
    run()  # the first call may import or compile
    return duration(statistics.median(repeated(run)))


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


def trends(client: httpx.Client, peer: Path, rows: int) -> Iterator[list[str]]:
    for name, span_s in (("All", rows), ("A day", 86400), ("An hour", 3600)):
        start, end = START + (rows - span_s) / 2, START + (rows + span_s) / 2
        ours = partial(fetch, client, "/api/trend", start=start, end=end, points=POINTS)
        yield [name, duration(ours()), usual(ours), usual(partial(seconds_of, partial(polars_trend, peer, start, end)))]


def stored_history(folder: Path) -> None:
    store(folder, READINGS // CHANNELS)
    with dashboard(folder) as connect, connect() as client:
        fetch(client, "/api/machines")
        headings = [f"Trend from {READINGS:,} readings", "First call", "Median", "Polars on Parquet, without HTTP"]
        table(headings, trends(client, folder / "peer.parquet", READINGS // CHANNELS))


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


def block_asset(path: Path) -> Path:
    asset = {
        "period_s": PERIOD_S,
        "model": block_model(),
        "control": {"setpoint": 100},
        "devices": {"rack": {"type": "simulated", "machine": "block"}},
        "channels": {channel.name: channel.table() | {"device": "rack"} for channel in Block.channels},
    }
    path.write_text(Asset.from_table(asset).to_toml(), encoding="utf-8")
    return path


def crowds(connect: Callable[[], httpx.Client], history: History) -> Iterator[list[object]]:
    for pages, duration_s in CROWDS.items():
        before, until = history.status(), time.monotonic() + duration_s
        with ThreadPoolExecutor(pages) as pool:
            waits = np.concatenate(list(pool.map(partial(open_page, connect, until), np.arange(pages) / pages)))
        after, percentiles = history.status(), np.percentile(waits, [50, 99])
        yield [pages, after.periods - before.periods, after.overruns - before.overruns, *map(duration, percentiles)]


def calls(client: httpx.Client) -> Iterator[list[str]]:
    for path in ("/", "/api/readings", "/api/forecast", "/api/alarms", "/metrics"):
        yield [f"`GET {path}`", usual(partial(fetch, client, path))]
    yield ["`POST /api/setpoint`, until applied", usual(partial(post, client, "/api/setpoint", json={"value": 100}))]
    yield ["`POST /api/what-if`, 15 min ahead", usual(partial(post, client, "/api/what-if", json={"setpoint": 105}))]
    for rows in UPLOADS:
        log = b"".join(csv_bytes([record(Block(1), rows, drive=commissioning(1)).log]))
        upload = partial(post, client, "/api/reports", files={"log": ("log.csv", log)})
        yield [f"`POST /api/reports`, {rows:,} rows", usual(upload)]


def live_machine(data: Path) -> None:
    asset = block_asset(data.with_suffix(".toml"))
    with running("run", asset, "--data", data, "--enable-heaters", "--start") as run, History(data) as history:
        while not ((status := history.status()) and status.heating and status.forecast):
            if run.poll() is not None:
                raise SystemExit("The run ended early.")
            time.sleep(0.5)
        with dashboard(data) as connect, connect() as client:
            fetch(client, "/")
            table(["Open pages", "Periods", "Missed", "A page, median", "99th percentile"], crowds(connect, history))
            table(["Call", "Median"], calls(client))


def main() -> None:
    stored_history(Path("stored"))
    live_machine(Path("heated"))
