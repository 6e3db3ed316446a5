"""A simulated drive with five temperatures, quick to make, and ways to spoil its logs."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

import thermotwin as tt

# Each part's rise at full load in °C, and its time constant in seconds.
PARTS = {"igbt": (45, 40), "sink": (30, 90), "case": (20, 150), "coil": (55, 120), "core": (35, 200)}
ROLES = {"temperatures": list(PARTS), "inputs": ["load", "ambient"]}


def log(seed, seconds=3000, loads=(20, 100)):
    rng = np.random.default_rng(seed)
    settling = 1000
    rows = seconds + settling
    load = np.repeat(rng.uniform(*loads, rows // 50), 50)
    ambient = 22 + 3 * np.sin(np.arange(rows) / 700 + seed)
    columns = {"load": load + rng.normal(0, 0.3, rows), "ambient": ambient + rng.normal(0, 0.03, rows)}
    for name, (rise, time_constant) in PARTS.items():
        keep = np.exp(-1 / time_constant)
        heat = ambient - 22 + rise * (load / 100) ** 2
        columns[name] = 22 + lfilter([1 - keep], [1, -keep], heat) + rng.normal(0, 0.05, rows)
    columns = {name: values[settling:].round(1) for name, values in columns.items()}
    return tt.Log(np.arange(float(seconds)), columns, dict.fromkeys([*PARTS, "ambient"], "°C") | {"load": "%"})


def spoil(healthy, onset, end=None, **faults):
    """Each fault is a function of a channel's true readings from the onset on, or a constant."""
    columns = {name: values.copy() for name, values in healthy.columns.items()}
    for name, fault in faults.items():
        true = columns[name][onset:end]
        true[:] = fault(true) if callable(fault) else fault
    return replace(healthy, columns=columns)


def warming(rise, seconds=150):
    return lambda true: (true + rise * -np.expm1(-np.arange(len(true)) / seconds)).round(1)


def said(events):
    return [(event.verdict, event.kind, *sorted(event.channels)) for event in events]
