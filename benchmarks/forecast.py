"""The forecast's accuracy and early warnings: the tables of docs/forecast.md.

All run on simulated machines. Name experiments as arguments to run only those.
"""

import sys

import numpy as np

import thermotwin as tt
from benchmarks.measure import table
from thermotwin.evaluation.backtest import backtest
from thermotwin.machines.cooling_loop import LIMITS_C, CoolingLoop
from thermotwin.machines.machine import Spell, record

ROLES = {"temperatures": list(LIMITS_C), "inputs": ["power", "fan_speed", "ambient"]}
MODELS, RUNS, ONSET_S = 3, 10, 1500.0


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
    table(
        ["Fault", "Onset to limit", "Warned after: median (worst)", "Time told / true", "True time in range"],
        rows,
        ".2f",
    )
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


def main() -> None:
    for experiment in (accuracy, warnings):
        if experiment.__name__ in sys.argv[1:] or not sys.argv[1:]:
            experiment()


if __name__ == "__main__":
    main()
