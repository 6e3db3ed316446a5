"""The command line's verbs, each with the interpreter's start and the reading of its logs."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import HEADINGS, SIZES, log_file, model_file
from benchmarks.measure import table, verb

UNITS = (2, 12)
ON_LOGS = {
    "`inspect`": "inspect {healthy}",
    "`fit`": "fit {healthy} -o fitted.twin",
    "`diagnose`": "diagnose {faulty} --model {plain}",
    "`diagnose --output --report`": "diagnose {faulty} --model {plain} -o validated.csv --report report.html",
    "`forecast`": "forecast {faulty} --model {forecasting}",
}
# In this order, because later ones use what earlier ones wrote.
OTHERS = {
    "`demo`": "demo",
    "`simulate cooling-loop`, 3,600 rows": "simulate cooling-loop --duration 18000 --period 5 -o loop.csv",
    "`evaluate faults` on that log": "evaluate faults loop.csv",
    "`evaluate forecast` on it": "evaluate forecast loop.csv --horizon 120",
    "`fit --learner paper --trials 0` on it": "fit loop.csv --learner paper --trials 0 --rule three-sigma -o narx.twin",
    "`simulate block`, 2,700 rows": "simulate block --duration 5400 --period 2 -o block.csv",
    "`fit` on that log, with the open-heater locator": "fit block.csv -o heaters.twin",
    "`tune` on it": "tune block.csv --range 0 25 --limit 150 --period 1 --output tuned.toml",
    "`simulate what-if`, eight zones for 30 min": "simulate what-if --setpoint 100",
    "`simulate inverter`, 4,320 rows": "simulate inverter --duration 86400 -o inverter.csv",
    "`fit --forecaster sttr` on that log, 1,000 windows, 10 epochs": (
        "fit inverter.csv -o sttr.twin --horizon 160 --forecaster sttr --samples 1000 --window 8 --epochs 10"
    ),
    "`forecast` with that model": "forecast inverter.csv --model sttr.twin",
}


def on_logs() -> Iterator[list[object]]:
    models = {"plain": model_file(), "forecasting": model_file(forecasts=True)}
    files = [models | {kind: log_file(size, kind) for kind in ("healthy", "faulty")} for size in SIZES]
    for label, line in ON_LOGS.items():
        yield [label, *(verb(line.format(**names), once=True) for names in files)]


def fleet(units: int, kind: str) -> Path:
    for unit in range(units):
        (folder := Path(f"{kind}-fleet-{units}", f"unit-{unit}")).mkdir(parents=True)
        shutil.copy(log_file(SIZES[0], kind), folder)
    return folder.parent


def on_fleets() -> Iterator[list[object]]:
    """Once each, because a rerun does only what is missing."""
    for label, line, kind in (
        ("`fit --fleet`", "fit {folder} --fleet -o models-{units}", "healthy"),
        (
            "`diagnose --fleet --report`",
            "diagnose {folder} --fleet --model models-{units} --report {units}.html",
            "faulty",
        ),
    ):
        yield [label, *(verb(line.format(folder=fleet(units, kind), units=units), once=True) for units in UNITS)]


def main() -> None:
    table(["Command", *HEADINGS], on_logs())
    table([f"Units of {HEADINGS[0]}", *(f"{units} units" for units in UNITS)], on_fleets())
    table(["Command", "Time, memory"], ([label, verb(line, once=True)] for label, line in OTHERS.items()))
