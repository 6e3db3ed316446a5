"""Simulated logs and their models. Each is written to the current folder when it is first asked for."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import thermotwin as tt

SIZES = (5000, 500_000)  # rows
HEADINGS = tuple(f"{rows:,} rows" for rows in SIZES)
SENSORS, LOADS, CHUNK_ROWS = 16, 4, 250_000
HORIZON_S, LIMIT_C = 60, 90


def chunks(rows: int, seed: int = 0, faulty: bool = False) -> Iterator[dict[str, np.ndarray]]:
    """First-order lags behind random loads, with noise, at 1 Hz. If `faulty`, a sensor is open once in each chunk."""
    from scipy.signal import lfilter

    parts, random = np.random.default_rng(0), np.random.default_rng([0, 1, seed])
    gains, decays = parts.uniform(2, 15, (SENSORS, LOADS)), np.exp(-1 / parts.uniform(60, 300, SENSORS))
    states = gains.sum(axis=1, keepdims=True) / 2
    for start in range(0, rows, CHUNK_ROWS):
        count = min(CHUNK_ROWS, rows - start)
        loads = np.repeat(random.random((LOADS, CHUNK_ROWS // 250)), 250, axis=1)[:, :count]
        columns = {"time_s": np.arange(start, start + count)}
        columns |= {f"load{index} (%)": (100 * load).round(1) for index, load in enumerate(loads)}
        for index, decay in enumerate(decays):
            rise, states[index] = lfilter([1 - decay], [1, -decay], gains[index] @ loads, zi=states[index])
            columns[f"t{index} (°C)"] = (25 + rise + random.normal(0, 0.05, count)).round(1)
        if faulty:
            columns["t0 (°C)"][count // 2 : count // 2 + 50] = 0
        yield columns


def log_file(rows: int, kind: str = "healthy") -> str:
    """`kind` is healthy or faulty."""
    if not Path(name := f"{kind}-{rows}.csv").exists():
        from thermotwin.formats.writer import write_chunks

        write_chunks(name, chunks(rows, seed=int(kind == "faulty"), faulty=kind == "faulty"))
    return name


def forecasting() -> dict[str, object]:
    """The keywords with which `fit` learns to forecast, and `diagnose` then warns of every sensor's limit."""
    return {"horizon": HORIZON_S, "limits": {f"t{index}": LIMIT_C for index in range(SENSORS)}}


def model_file(forecasts: bool = False) -> str:
    if not Path(name := "forecasting.twin" if forecasts else "plain.twin").exists():
        tt.fit(tt.read(log_file(50_000)), **forecasting() if forecasts else {}).save(name)
    return name


def block_model() -> str:
    """Of the eight heated zones."""
    if not Path(name := "block.twin").exists():
        from thermotwin.machines import block
        from thermotwin.machines.machine import record

        log = record(block.Block(), 7200, drive=block.commissioning()).log
        tt.fit(log, temperatures=block.SENSORS, heaters=block.HEATERS, current=block.CURRENT, horizon=300).save(name)
    return name
