"""The forecast's accuracy, early warnings and speed: the tables of docs/forecast.md.

All run on simulated machines. Name experiments as arguments to run only those.
"""

import sys
import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from lightgbm import LGBMRegressor
from scipy.signal import lfilter

import thermotwin as tt
from thermotwin.evaluation.backtest import backtest
from thermotwin.machines.cooling_loop import LIMITS_C, CoolingLoop
from thermotwin.machines.machine import Spell, record

ROLES = {"temperatures": list(LIMITS_C), "inputs": ["power", "fan_speed", "ambient"]}
MODELS, RUNS, ONSET_S = 3, 10, 1500.0


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print()


def run(seed: int, duration_s: float, *spells: Spell, ambient_c: float = 28.0) -> tt.Log:
    return record(CoolingLoop(seed, ambient_c), duration_s, 2.0, spells=spells).log


def accuracy() -> None:
    """The outlet of a loop that was learnt from four hours, over eight other hours."""
    healthy, later, rows = run(0, 4 * 3600), [run(seed, 4 * 3600) for seed in (1, 2)], []
    for horizon_s in (30, 120, 600):
        monitor = tt.fit(healthy, horizon=horizon_s, **ROLES)
        blind, told = (backtest(monitor, later, origins=400, known_load=k).sensors["t_out"] for k in (False, True))
        cells = [f"{one.scores().rmse:.2f} °C, {one.coverage():.0%}" for one in (blind, told)]
        rows.append([f"{horizon_s} s", f"{blind.last_value().rmse:.2f} °C", *cells])
    table(["Lead", "Last value", "Load unknown", "Load known"], rows)


def warnings() -> None:
    """Three models, each from two healthy hours and with the default horizon, on runs that they never saw."""
    monitors = [tt.fit(run(100 + seed, 7200), limits=LIMITS_C, **ROLES) for seed in range(MODELS)]
    rows = []
    for fault in ("fan", "low-flow"):
        logs = [run(200 + seed, 3000, Spell(fault, ONSET_S)) for seed in range(RUNS)]
        spans, shares, ratios, within = np.transpose([_trial(monitor, log) for monitor in monitors for log in logs])
        warned = f"{np.median(shares):.0%} ({shares.max():.0%})"
        rows.append(
            [fault, f"{spans.min():.0f} to {spans.max():.0f} s", warned, np.median(ratios), f"{within.mean():.0%}"]
        )
    table(["Fault", "Onset to limit", "Warned after: median (worst)", "Time told / true", "True time in range"], rows)
    healthy = [run(300 + seed, 7200, ambient_c=ambient) for seed, ambient in enumerate(np.linspace(18, 34, RUNS))]
    count = sum(len(_warnings(monitor, log)) for monitor in monitors for log in healthy)
    print(f"{count} warnings in {MODELS * RUNS} healthy runs of 2 h, at 18 to 34 °C ambient.\n")


def _warnings(monitor: tt.Monitor, log: tt.Log) -> list[float]:
    return [event.raised for event in monitor.diagnose(log).events if event.kind == "limit_ahead"]


def _trial(monitor: tt.Monitor, log: tt.Log) -> tuple[float, float, float, bool]:
    """The time to the limit is asked for halfway there."""
    reached, name = min((log.time[log[name] >= limit].min(initial=np.inf), name) for name, limit in LIMITS_C.items())
    span_s = reached - ONSET_S
    forecast = monitor.forecast(log.rows(log.time <= ONSET_S + span_s / 2))
    told, left_s = forecast.time_to_limit(name), reached - forecast.origin
    share = (min(_warnings(monitor, log), default=np.inf) - ONSET_S) / span_s
    return span_s, share, told.expected_s / left_s, told.earliest_s <= left_s <= told.latest_s


def _parts(rows: int, seed: int) -> tt.Log:
    """Twelve parts at 5 Hz, each warmed by four loads through a lag of its own."""
    build, rng = np.random.default_rng(0), np.random.default_rng(seed)
    loads = np.repeat(rng.uniform(0, 1, (rows // 500, 4)), 500, axis=0)
    columns = {f"load{n}": 100 * load for n, load in enumerate(loads.T)}
    for part in range(12):
        heat, keep = loads**2 @ build.uniform(5, 25, 4), np.exp(-1 / build.uniform(50, 600))
        columns[f"t{part}"] = 30 + lfilter([1 - keep], [1, -keep], heat) + rng.normal(0, 0.05, rows)
    return tt.Log(0.2 * np.arange(rows), columns)


def _cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def speed() -> None:
    """CPU time beside the usual recipe: LightGBM on ten lags, a model for each sensor and lead, and no interval."""
    healthy, later = _parts(100_000, 0), _parts(100_000, 1)
    roles = {"temperatures": healthy.channels[4:], "inputs": healthy.channels[:4]}
    limits = {name: healthy[name].max() + 5 for name in roles["temperatures"]}
    tt.fit(healthy.rows(slice(2000)), limits=limits, **roles).forecast(later.rows(slice(2000)))  # loads the kernels
    monitors, costs = [], []
    for options in ({}, {"horizon": 60, "limits": limits}):
        fitting = _cpu_s(lambda options=options: monitors.append(tt.fit(healthy, **roles, **options)))
        stream, rows = monitors[-1].stream(), [{n: later[n][row] for n in later.channels} for row in range(5000)]
        live = _cpu_s(lambda stream=stream, rows=rows: list(map(stream.step, later.time.tolist(), rows))) / len(rows)
        costs.append(np.array([fitting, _cpu_s(lambda: monitors[-1].diagnose(later)), live]))
    fitting, diagnosing, live = costs[1] - costs[0]
    forecasting = _cpu_s(lambda: [stream.forecast() for _ in range(20)]) / 20

    lags = np.column_stack([np.roll(healthy[name], lag) for name in healthy.channels for lag in range(10)])[10:-300]
    models, peer = 12 * (len(stream.forecast().leads) - 1), LGBMRegressor(verbose=-1, n_jobs=1)
    peer_fitting = models * _cpu_s(lambda: peer.fit(lags[::33], (healthy["t0"][310:] - healthy["t0"][10:-300])[::33]))
    peer_forecasting = models * _cpu_s(lambda: [peer.booster_.predict(lags[:1]) for _ in range(200)]) / 200
    rows = [
        ["Added to `fit`", f"{fitting:.1f} s", f"{peer_fitting:.0f} s"],
        ["One forecast", f"{1e3 * forecasting:.1f} ms", f"{1e3 * peer_forecasting:.0f} ms"],
        ["Early warning, added to `diagnose`", f"{1e6 * diagnosing / len(later):.1f} µs a row", ""],
        ["Early warning, added to a live step (mean)", f"{1e6 * live:.0f} µs", ""],
    ]
    table(["CPU time", "thermotwin", "LightGBM"], rows)


def main() -> None:
    for experiment in (accuracy, warnings, speed):
        if experiment.__name__ in sys.argv[1:] or not sys.argv[1:]:
            experiment()


if __name__ == "__main__":
    main()
