"""The monitor from Python, beside the usual recipe: LightGBM with its defaults on ten lags of the other channels.

One LightGBM model is timed, and multiplied by the number that the task needs: one for each sensor, or to forecast, one
for each sensor and lead. It gives estimates only: no band, no verdict and no interval.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import thermotwin as tt
from benchmarks.inputs import HEADINGS, HORIZON_S, SENSORS, SIZES, forecasting, log_file, model_file
from benchmarks.measure import Work, called, table

LAGS, ORIGINS = 10, 3000


def fit(rows: int, forecasts: bool) -> Work:
    log, keywords = tt.read(log_file(rows)), forecasting() if forecasts else {}
    tt.fit(log.rows(slice(1500)), temperatures=["t0", "t1"], inputs=["load0"], horizon=10)  # imports, and kernels
    return partial(tt.fit, log, **keywords)


def diagnose(rows: int, forecasts: bool) -> Work:
    monitor, log = tt.load(model_file(forecasts)), tt.read(log_file(rows, "faulty"))
    monitor.diagnose(log.rows(slice(100)))
    return partial(monitor.diagnose, log)


def report(rows: int) -> Work:
    monitor = tt.load(model_file())
    return partial(tt.write_report, monitor.diagnose(tt.read(log_file(rows, "faulty"))), "report.html", monitor)


def lagged(log: tt.Log, names: list[str]) -> np.ndarray:
    return np.column_stack([np.roll(log[name].astype(np.float32), lag) for name in names for lag in range(LAGS)])


def lightgbm(rows: int, predicts: bool) -> Work:
    from lightgbm import LGBMRegressor

    log, model = tt.read(log_file(rows)), LGBMRegressor(verbose=-1)
    x, y = lagged(log, [name for name in log.channels if name != log.channel("t0")]), log["t0"]
    if predicts:
        return partial(model.fit(x[:20_000], y[:20_000]).booster_.predict, x)
    return partial(model.fit, x, y)


def lightgbm_forecaster(rows: int, predicts: bool) -> Work:
    from lightgbm import LGBMRegressor

    log, model = tt.read(log_file(rows)), LGBMRegressor(verbose=-1)
    origins = np.linspace(LAGS, rows - HORIZON_S - 1, ORIGINS).astype(int)
    x = np.column_stack([log[name][origins - lag] for name in log.channels for lag in range(LAGS)])
    y = log["t0"][origins + HORIZON_S] - log["t0"][origins]
    return partial(model.fit(x, y).booster_.predict, x[:1]) if predicts else partial(model.fit, x, y)


def forecasting_models() -> int:
    return SENSORS * (len(tt.load(model_file(forecasts=True)).forecast(tt.read(log_file(SIZES[0]))).leads) - 1)


def rows() -> Iterator[list[object]]:
    tasks = [
        ("`tt.fit`", 1, fit, False),
        ("… LightGBM", SENSORS, lightgbm, False),
        ("`tt.fit` with a horizon and limits", 1, fit, True),
        ("… LightGBM, the forecasts alone", forecasting_models(), lightgbm_forecaster, False),
        ("`monitor.diagnose`", 1, diagnose, False),
        ("… LightGBM, the estimates alone", SENSORS, lightgbm, True),
        ("`monitor.diagnose` with early warnings", 1, diagnose, True),
        ("`tt.write_report`", 1, report),
    ]
    for label, models, prepare, *flags in tasks:
        yield [label, *(called(prepare, size, *flags).times(models) for size in SIZES)]


def main() -> None:
    model_file()
    for size in SIZES:  # here, so that writing them adds to no task's memory
        log_file(size), log_file(size, "faulty")
    table(["From Python", *HEADINGS], rows())
