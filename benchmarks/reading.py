"""How fast a clean million-row CSV is read, with all detection, beside pandas; and the memory that chunks need."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

from thermotwin.formats.reader import read

ROWS, CHANNELS, REPEATS = 1_000_000, 10, 3
# name: the format of its times, its separator, its decimal mark
FORMS = {
    "Elapsed seconds": (None, ",", "."),
    "ISO dates": ("%Y-%m-%d %H:%M:%S", ",", "."),
    "Day first, decimal comma": ("%d.%m.%Y %H:%M:%S", ";", ","),
}
LONG_ROWS, LONG_CHANNELS = 20_000_000, 20
CHUNKED = """
import re, sys
from thermotwin.formats.reader import read_chunks
rows = sum(map(len, read_chunks(sys.argv[1])))
print(rows, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def readings(first: int, rows: int, channels: int, layout: str | None) -> pl.DataFrame:
    seconds = pl.Series("time", np.arange(first, first + rows))
    times = seconds if layout is None else pl.from_epoch(seconds + 1_704_067_200).dt.to_string(layout)
    values = np.random.default_rng(first).normal(60, 10, (rows, channels)).round(2)
    return pl.DataFrame(values, [f"t{i}" for i in range(channels)]).insert_column(0, times)


def best(work: Callable[[], object]) -> tuple[float, float]:
    """The least wall-clock and CPU seconds of a few runs."""
    runs = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in runs), min(cpu for _, cpu in runs)


def speed_row(path: Path, name: str) -> str:
    layout, separator, decimal = FORMS[name]
    readings(0, ROWS, CHANNELS, layout).write_csv(path, separator=separator, decimal_comma=decimal == ",")
    told = {"sep": separator, "decimal": decimal} | ({"parse_dates": ["time"], "date_format": layout} if layout else {})
    ours, theirs = best(lambda: read(path)), best(lambda: pd.read_csv(path, **told))
    return f"| {name} | {ours[0]:.2f} s ({ours[1]:.2f} s) | {theirs[0]:.2f} s ({theirs[1]:.2f} s) |"


def memory_row(path: Path) -> str:
    from thermotwin.formats.writer import write_chunks

    write_chunks(path, (readings(first, ROWS // 4, LONG_CHANNELS, None) for first in range(0, LONG_ROWS, ROWS // 4)))
    answer = subprocess.run([sys.executable, "-c", CHUNKED, path], capture_output=True, text=True, check=True)
    path.unlink()
    rows, kibibytes = map(int, answer.stdout.split())
    return f"| {path.suffix} | {rows:,} | {kibibytes / 1024:.0f} MiB |"


def main() -> None:
    with TemporaryDirectory() as folder:
        print(
            f"| {ROWS:,} rows of {CHANNELS} channels | thermotwin, told nothing (CPU) | pandas, told the format (CPU) |"
        )
        print("| --- | --- | --- |")
        for name in FORMS:
            print(speed_row(Path(folder, "log.csv"), name), flush=True)
        if "--memory" in sys.argv:  # Linux only; writes 2.5 GB
            print(f"\n| `read_chunks`, {LONG_CHANNELS} channels | Rows | Peak memory |\n| --- | --- | --- |")
            for name in ("long.csv", "long.parquet"):
                print(memory_row(Path(folder, name)), flush=True)


if __name__ == "__main__":
    main()
