"""The default predictor: each sensor's change at every lead, straight from lags of itself and of its neighbours."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect, expect_numbers
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.curves import Blend, Samples, fit_blend
from thermotwin.models.forecast.memory import DAY_S, Memory, Running, ladder, signals_of
from thermotwin.models.forecast.predictor import (
    BACKTEST_ORIGINS,
    Backtest,
    Trained,
    blocked_folds,
    elapsed_s,
    features_at,
    outcomes,
    spread_origins,
    usable_origins,
)
from thermotwin.models.timescale import usual_period_s

LEADS = 24
LAGS, SHORTEST_LAG, LONGEST_LAG = 7, 1 / 30, 6.0  # in horizons
RHYTHM_NEEDS_S = 7 * DAY_S
NEIGHBOURS = 7  # signals beside the sensor's own, chosen by what they add
ALWAYS_KEPT = 6  # a machine with no more causes than this keeps them all
SHORTLIST = 4
MOST_THREADS = 8
MANY_SENSORS = 100


@dataclass(frozen=True, eq=False)
class Sensor:
    """One temperature's features are some columns of the memory, and its distance from some other temperatures."""

    columns: Ints  # the first is its own value
    levels: Ints
    blend: Blend

    def __post_init__(self) -> None:
        expect(self.columns, None)
        expect(self.levels, None)
        expect(self.blend.scale, len(self.columns) + len(self.levels))


@dataclass(frozen=True, eq=False)
class LagPredictor:
    memory: Memory
    leads: Floats
    sensors: tuple[Sensor, ...]

    def __post_init__(self) -> None:
        expect_numbers(self.leads)
        for sensor in self.sensors:
            expect(np.append(sensor.columns, sensor.levels), None, below=self.memory.width)
            expect(sensor.blend.intercept, len(self.leads))

    def start(self) -> Running:
        return self.memory.start()

    def advance(self, state: Running, rows: Rows, origins: Ints) -> Floats:
        return self.memory.advance(state, rows, origins)

    def predict(self, features: Floats) -> Floats:
        changes = [one.blend.predict(_view(features, one.columns, one.levels)) for one in self.sensors]
        return _latest(self.memory, features, len(changes))[:, None] + np.stack(changes, axis=-1)


def fit(logs: Sequence[Rows], roles: Roles, horizon_s: float, *, seed: int = 0, progress: Progress = silent) -> Trained:
    count, period_s = len(roles.temperatures), usual_period_s(logs)
    leads, lengths = _leads(horizon_s, period_s), [len(rows.time) for rows in logs]
    reach_s = max(horizon_s, period_s)
    lags_s = ladder(logs, period_s, SHORTEST_LAG * reach_s, LONGEST_LAG * reach_s, LAGS)
    daily = max(lengths) * period_s >= RHYTHM_NEEDS_S
    memory = Memory(*signals_of(logs, roles, roles.temperatures + roles.causes), lags_s, count * daily)

    picks = list(zip(logs, spread_origins(lengths, _most_origins(count)), strict=True))
    features = np.concatenate([features_at(memory, rows, origins) for rows, origins in picks])
    latest = _latest(memory, features, count)[:, None]
    changes = np.concatenate([outcomes(rows, origins, leads, count) for rows, origins in picks]) - latest
    log = np.concatenate([np.full(len(origins), number) for number, (_, origins) in enumerate(picks)])
    age_s = np.concatenate([elapsed_s(rows)[origins] for rows, origins in picks])
    horizons = (age_s + log * (age_s.max() + 10 * reach_s)) / reach_s  # one rising clock, with the logs well apart
    fresh = np.concatenate([np.isfinite(outcomes(rows, origins, np.zeros(1), count)[:, 0]) for rows, origins in picks])

    usable = fresh & np.isfinite(changes).all(axis=1)
    kept_of = [usable_origins(*each, horizon_s) for each in zip(usable.T, roles.temperatures, strict=True)]
    predicted = np.full(changes.shape, np.nan)

    def learn(number: int) -> Sensor:
        kept = kept_of[number]
        folds = blocked_folds(log[kept], sum(lengths) * period_s / reach_s)
        samples = Samples(features[kept], changes[kept, :, number], folds, np.ones(len(kept)))
        sensor, predicted[kept, :, number] = _fit_sensor(memory, roles, number, samples, horizons[kept], seed)
        return sensor

    sensors = _in_threads(learn, count, progress)
    predicted += latest
    backtests = [Backtest(origins, predicted[log == number]) for number, (_, origins) in enumerate(picks)]
    return Trained(LagPredictor(memory, leads, sensors), backtests)


def _most_origins(sensors: int) -> int:
    """The backtest holds every sensor at every lead and origin, so very many sensors get fewer origins."""
    return int(BACKTEST_ORIGINS * np.clip(MANY_SENSORS / sensors, 0.25, 1))


def _in_threads(learn: Callable[[int], Sensor], count: int, progress: Progress) -> tuple[Sensor, ...]:
    """Small matrices gain nothing from BLAS's own threads, and its results would depend on their number."""
    from threadpoolctl import threadpool_limits

    sensors: list[Sensor] = []
    with threadpool_limits(1), ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        for sensor in pool.map(learn, range(count)):
            sensors.append(sensor)
            progress("Learning to forecast", len(sensors) / count)
    return tuple(sensors)


def _leads(horizon_s: float, period_s: float) -> Floats:
    """Whole numbers of rows, closer together at first, and then the horizon itself."""
    leads = period_s * np.unique(np.round(horizon_s / period_s * np.linspace(0, 1, LEADS + 1) ** 1.3))
    return np.append(leads[(leads > 0) & (leads < horizon_s - period_s / 2)], horizon_s)


def _latest(memory: Memory, features: Floats, count: int) -> Floats:
    """The temperatures at each origin, in °C."""
    values = features[:, :: len(memory.lags_s)][:, :count]
    return values * memory.signals.scale[:count] + memory.signals.centre[:count]


def _view(features: Floats, columns: Ints, levels: Ints) -> Floats:
    return np.hstack([features[:, columns], features[:, levels] - features[:, columns[:1]]])


def _fit_sensor(
    memory: Memory, roles: Roles, own: int, samples: Samples, horizons: Floats, seed: int
) -> tuple[Sensor, Floats]:
    count, furthest = len(roles.temperatures), samples.curves[:, -1]
    chosen = _neighbours(memory, own, samples.features, furthest)
    if len(roles.causes) <= ALWAYS_KEPT:
        chosen += [cause for cause in range(count, count + len(roles.causes)) if cause not in chosen]
    columns = np.concatenate([*map(memory.lags_of, chosen), memory.rhythms_of(own)])
    levels = np.array([memory.lags_of(signal)[0] for signal in chosen[1:] if signal < count], np.int64)

    # A ridge on its own past, with its two best neighbours, with all, and with the causes; without and with levels.
    subsets = []
    for signals in dict.fromkeys(map(tuple, [chosen[:1], chosen[:3], chosen, [s for s in chosen if s >= count]])):
        for first in (1, 0):
            wanted = [memory.lags_of(signal)[first:] for signal in (own, *signals)] + [memory.rhythms_of(own)]
            subsets.append(np.flatnonzero(np.isin(columns, np.concatenate(wanted))))
    features = _view(samples.features, columns, levels)
    weights = _calm(_unexplained(features, furthest), horizons)
    blend, held_out = fit_blend(samples._replace(features=features, weights=weights), subsets, seed)
    return Sensor(columns, levels, blend), held_out


def _neighbours(memory: Memory, own: int, features: Floats, change: Floats) -> list[int]:
    """The sensor, then one by one the signals whose lags best explain what is left of its change."""
    count, depth = len(memory.used), len(memory.lags_s)
    banks = features[:, : count * depth].reshape(-1, count, depth).transpose(1, 0, 2)
    banks = banks - banks.mean(axis=1, keepdims=True)
    inverses = np.linalg.inv(banks.transpose(0, 2, 1) @ banks + 1e-3 * len(change) * np.eye(depth))
    chosen, left = [own], _unexplained(banks[own], change)
    while len(chosen) < min(1 + NEIGHBOURS, count):
        shared = left @ banks
        ranked = np.argsort(-np.einsum("si,sij,sj->s", shared, inverses, shared), kind="stable").tolist()
        hopeful = [signal for signal in ranked if signal not in chosen][:SHORTLIST]
        lefts = [_unexplained(np.hstack(list(banks[[*chosen, signal]])), change) for signal in hopeful]
        best = int(np.argmin(np.var(lefts, axis=1)))
        chosen, left = [*chosen, hopeful[best]], lefts[best]
    return chosen


def _unexplained(features: Floats, target: Floats) -> Floats:
    features, target = features - features.mean(axis=0), target - target.mean()
    penalty = 1e-3 * len(target) * np.eye(features.shape[1])
    return target - features @ np.linalg.solve(features.T @ features + penalty, features.T @ target)


def _calm(misses: Floats, horizons: Floats) -> Floats:
    """Weights that fall where the misses nearby are large, so that a few unforeseeable swings do not set the fit."""
    sums = np.append(0, np.cumsum(np.abs(misses) + 1e-9))
    first, last = np.searchsorted(horizons, horizons - 1.5), np.searchsorted(horizons, horizons + 1.5)
    weights = 1 / ((sums[last] - sums[first]) / (last - first) + 0.3 * sums[-1] / len(misses))
    return weights / weights.mean()
