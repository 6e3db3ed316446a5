"""`fit` and `diagnose` on a simulated log that is larger than they may hold: time and peak memory.

python benchmarks/large_logs.py [ROWS]

Twenty million rows need about 7 GB of temporary disk space. The peer only copies the file, with Polars' streaming
engine, so it is a floor and no rival.
"""

import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

SENSORS, LOADS, CHUNK_ROWS = 16, 4, 250_000
COPY = "import polars; polars.scan_{0}('log.{0}').sink_{0}('out.{0}')"


def chunks(rows):
    """First-order lags behind random loads, with noise. One sensor is open for a while in each chunk but the first."""
    import numpy as np
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    gains, decays = random.uniform(2, 15, (SENSORS, LOADS)), np.exp(-1 / random.uniform(60, 300, SENSORS))
    states = gains.sum(axis=1, keepdims=True) / 2
    for start in range(0, rows, CHUNK_ROWS):
        loads = np.repeat(random.random((LOADS, CHUNK_ROWS // 250)), 250, axis=1)
        columns = {"time_s": np.arange(start, start + CHUNK_ROWS)}
        columns |= {f"load{index} (%)": (100 * load).round(1) for index, load in enumerate(loads)}
        for index, decay in enumerate(decays):
            rise, states[index] = lfilter([1 - decay], [1, -decay], gains[index] @ loads, zi=states[index])
            columns[f"t{index} (°C)"] = (25 + rise + random.normal(0, 0.05, CHUNK_ROWS)).round(1)
        if start:
            columns["t0 (°C)"][100_000:100_050] = 0
        yield columns


def write_log(path, rows):
    from thermotwin.formats.writer import write_chunks

    write_chunks(path, chunks(rows))


def measure(label, folder, *arguments):
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{label} failed")
    cpu_s, peak_mib = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"| {label} | {time.perf_counter() - started:.1f} | {cpu_s:.1f} | {peak_mib:.0f} |", flush=True)


def main(rows=20_000_000):
    print(
        f"| {rows:,} rows of {SENSORS + LOADS} channels | Wall (s) | CPU (s) | Peak (MiB) |\n| --- | --- | --- | --- |"
    )
    for kind in ("csv", "parquet"):
        with TemporaryDirectory() as folder:
            # In a process of its own, because a child's peak memory starts at its parent's.
            writer = multiprocessing.get_context("spawn").Process(
                target=write_log, args=(Path(folder, f"log.{kind}"), rows)
            )
            writer.start()
            writer.join()
            measure(f"fit, {kind}", folder, "-m", "thermotwin", "fit", f"log.{kind}", "-o", "model.twin")
            diagnose = ("-m", "thermotwin", "diagnose", f"log.{kind}", "--model", "model.twin", "-o", f"out.{kind}")
            measure(f"diagnose with --output and --report, {kind}", folder, *diagnose, "--report", "report.html")
            measure(f"Polars copies it, {kind}", folder, "-c", COPY.format(kind))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
