"""One live row from Python: the monitor's step, a forecast, and a controller's step."""

from collections.abc import Iterator

import numpy as np

import thermotwin as tt
from benchmarks.inputs import SENSORS, SIZES, block_model, log_file, model_file
from benchmarks.measure import Work, called, table
from benchmarks.monitor import forecasting_models, lightgbm_forecaster
from thermotwin.machines.machine import record

STEPS = 3000


def loop_log(seed: int) -> tt.Log:
    from thermotwin.machines.cooling_loop import CoolingLoop

    return record(CoolingLoop(seed), 2 * STEPS, 2.0).log


def block_log() -> tt.Log:
    from thermotwin.machines.block import Block, commissioning

    return record(Block(1), STEPS, drive=commissioning(1)).log


def stream(model: str, log: tt.Log) -> Work:
    monitor, columns = tt.load(model), [column[:STEPS].tolist() for column in log.columns.values()]
    rows = [dict(zip(log.columns, row, strict=True)) for row in zip(*columns, strict=True)]

    def work() -> None:
        step = monitor.stream().step
        for time, row in zip(log.time.tolist(), rows, strict=False):
            step(time, row)

    return work


def forecast(model: str, log: tt.Log) -> Work:
    stream = tt.load(model).stream()
    stream.take(log)
    return stream.forecast


def control(name: str) -> Work:
    from thermotwin.control import Gains, design
    from thermotwin.scenarios.plants import network_of, paper_asset

    zone = network_of(paper_asset()).zones[0]
    controller = design(zone, period=0.5, limits=(0, 25), controller=name, gains=Gains(5, 100, 3))
    readings = np.random.default_rng(0).normal(100, 0.05, STEPS).tolist()
    return lambda: [controller.step(100, reading) for reading in readings]


def rows() -> Iterator[list[object]]:
    healthy, loop, parts = loop_log(0), loop_log(1), tt.read(log_file(SIZES[0]))
    tt.fit(healthy).save("loop.twin")
    paper = {"learner": tt.Narx("paper", trials=0), "rule": "three-sigma"}
    tt.fit(healthy, temperatures=["t_in"], inputs=["t_out", "power"], **paper).save("paper.twin")
    for label, model, log in (
        ("2 sensors", "loop.twin", loop),
        (f"{SENSORS} sensors", model_file(), parts),
        (f"{SENSORS} sensors with early warnings", model_file(forecasts=True), parts),
        ("8 zones with the open-heater locator", block_model(), block_log()),
        ("1 sensor by the converter paper's learners and rule", "paper.twin", loop),
    ):
        yield [f"`stream.step`, {label}", called(stream, model, log).times(1 / STEPS)]
    yield [f"`stream.forecast`, {SENSORS} sensors", called(forecast, model_file(forecasts=True), parts)]
    yield ["… LightGBM", called(lightgbm_forecaster, SIZES[0], True).times(forecasting_models())]
    for name in ("default", "pid", "pid-bp", "pid-lm"):
        yield [f"`controller.step`, `{name}`", called(control, name).times(1 / STEPS)]


def main() -> None:
    table(["One call", "Time, memory"], rows())
