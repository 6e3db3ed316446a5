"""Forecasts made from the past alone at many moments of a log, beside holding the last value."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock, duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.forecast import Forecast
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress, silent
from thermotwin.diagnosis.intake import own_channels, rows_of
from thermotwin.diagnosis.monitor import Monitor
from thermotwin.evaluation.metrics import Scores, coverage, score
from thermotwin.formats.history import joined
from thermotwin.models.forecast.predictor import elapsed_s, read_at, spread_origins

SHARES = np.array([0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0])  # of the horizon, at which forecasts are scored
WARM_UP_SHARE, WARM_UP_HORIZONS = 0.1, 30  # for the lags to fill: of each log, or of the rows before it


@dataclass(frozen=True, eq=False)
class Trials:
    """One sensor's forecasts and what then happened, in the log's unit: origins × leads."""

    unit: str
    last: Floats  # the reading at the origin
    mean: Floats
    low: Floats
    high: Floats
    true: Floats  # NaN where the log has no reading

    def scores(self, lead: int = -1) -> Scores:
        return score(self.true[:, lead], self.mean[:, lead])

    def last_value(self, lead: int = -1) -> Scores:
        return score(self.true[:, lead], self.last[:, lead])

    def coverage(self, lead: int = -1) -> float:
        return coverage(self.true[:, lead], self.low[:, lead], self.high[:, lead])


@dataclass(frozen=True, eq=False)
class Backtest:
    origins: Floats  # times
    leads: Floats
    sensors: dict[str, Trials]
    clock: Clock

    def to_dict(self) -> dict[str, Any]:
        def at(trials: Trials, lead: int) -> dict[str, Any]:
            beside = {"coverage": trials.coverage(lead), "last_value": asdict(trials.last_value(lead))}
            return {"lead_s": float(self.leads[lead]), **asdict(trials.scores(lead)), **beside}

        sensors = {
            name: {"unit": trials.unit, "leads": [at(trials, lead) for lead in range(len(self.leads))]}
            for name, trials in self.sensors.items()
        }
        return {"origins": len(self.origins), "sensors": sensors}


def backtest(
    monitor: Monitor,
    logs: Sequence[Log],
    *,
    before: Log | None = None,
    origins: int = 200,
    horizon_s: float | None = None,
    known_load: bool = False,
    progress: Progress = silent,
) -> Backtest:
    """Forecast as the live stream would, from about this many rows of logs that the monitor has not learnt.

    `before` is what came just before the first log. It only fills the forecaster's memory.
    With `known_load`, each forecast is told the inputs that followed, as a perfect timetable would tell it.
    """
    if monitor.horizon_s is None:
        raise InputError("This model cannot forecast. Fit it again with a horizon (--horizon) or a limit (--limit).")
    leads = np.unique(np.clip(SHARES * (horizon_s or monitor.horizon_s), monitor.period_s, monitor.horizon_s))
    owns = [own_channels(log, monitor.roles)[0] for log in logs]
    if any(log.units != owns[0].units for log in owns):
        raise InputError("These logs are in different units, so their errors cannot be pooled. Test each by itself.")
    firsts = [int(WARM_UP_SHARE * len(log)) for log in owns]
    if before is not None:
        lead_in = before.rows(slice(-round(WARM_UP_HORIZONS * leads[-1] / monitor.period_s), None))
        owns[0], firsts[0] = joined([own_channels(lead_in, monitor.roles)[0], owns[0]]), len(lead_in)
    clocks = [elapsed_s(rows_of(log, monitor.roles)) for log in owns]
    usable = [np.flatnonzero(now <= now[-1] - leads[-1])[first:] for now, first in zip(clocks, firsts, strict=True)]
    picks = [rows[at] for rows, at in zip(usable, spread_origins([*map(len, usable)], origins), strict=True)]
    if not (total := sum(map(len, picks))):
        raise InputError(
            f"The {sum(map(len, logs)):,} rows to test on are too few to check a forecast {duration_text(leads[-1])} "
            "ahead. Give a longer log, hold more back, or shorten the horizon."
        )

    forecasts: list[Forecast] = []
    for log, elapsed, rows in zip(owns, clocks, picks, strict=True):
        for forecast in _replay(monitor, log, elapsed, rows.tolist(), known_load):
            forecasts.append(forecast)
            progress("Backtesting", len(forecasts) / total)

    def trials(name: str) -> Trials:
        parts = zip(owns, clocks, picks, strict=True)
        true = np.concatenate([read_at(now[rows, None] + leads, now, log[name]) for log, now, rows in parts])
        mean, low, high = (
            np.array([np.interp(leads, forecast.leads, getattr(forecast, curve)[name]) for forecast in forecasts])
            for curve in ("mean", "low", "high")
        )
        last = np.array([np.full(len(leads), forecast.mean[name][0]) for forecast in forecasts])
        return Trials(forecasts[0].units[name], last, mean, low, high, true)

    times = np.array([forecast.origin for forecast in forecasts])
    return Backtest(times, leads, {name: trials(name) for name in monitor.roles.temperatures}, logs[0].clock)


def _replay(monitor: Monitor, log: Log, elapsed: Floats, rows: list[int], known_load: bool) -> Iterator[Forecast]:
    stream = monitor.stream(log.units, log.clock)
    for before, row in zip([-1, *rows], rows, strict=False):
        stream.take(log.rows(slice(before + 1, row + 1)))
        plan = None
        if known_load:  # a row's load is taken to have acted since the row before
            end = np.searchsorted(elapsed, elapsed[row] + (monitor.horizon_s or 0)) + 1
            plan = Log(elapsed[row:end][:-1] - elapsed[row], log.rows(slice(row + 1, end)).columns, log.units)
        yield stream.forecast(plan)
