"""The temperatures that the loads alone explain. Known future loads and unexplained heat are both measured by it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect, expect_numbers
from thermotwin.core.errors import InputError
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.curves import Samples, ridge
from thermotwin.models.forecast.memory import Memory, Running, ladder, signals_of
from thermotwin.models.forecast.predictor import (
    BACKTEST_ORIGINS,
    blocked_folds,
    blocks,
    elapsed_s,
    features_at,
    outcomes,
    spread_origins,
)
from thermotwin.models.lags import lag_bank
from thermotwin.models.timescale import Timescale

LAGS, SHORTEST_LAG, LONGEST_LAG = 6, 1 / 50, 0.5  # in time constants
LEAST_VARIANCE = 1e-3  # of the scaled loads in any direction: less is taken for noise
LARGEST_LOAD = 1e30  # far short of where its square would overflow


@dataclass(frozen=True, eq=False)
class LoadResponse:
    memory: Memory  # of the causes
    slopes: Floats  # features × temperatures
    intercept: Floats
    error_c: Floats  # cross-validated RMS
    centre: Floats  # of the healthy features,
    sphering: Floats  # and what maps 99% of them into the unit sphere

    def __post_init__(self) -> None:
        expect_numbers(self.slopes, self.intercept, self.centre, self.sphering)
        expect(self.centre, self.memory.width)
        expect(self.sphering, self.memory.width, None)
        expect(self.slopes, self.memory.width, len(self.intercept))
        expect(self.error_c, len(self.intercept))

    def explain(self, features: Floats) -> Floats:
        return features @ self.slopes + self.intercept

    def strangeness(self, features: Floats) -> Floats:
        """The squared distance of each row's loads from the healthy ones. Above 1, `explain` extrapolates."""
        return (((features - self.centre) @ self.sphering) ** 2).sum(axis=1)

    def over(self, rows: Rows) -> Floats:
        """For every row of one whole log."""
        state, everywhere = self.memory.start(), np.arange(len(rows.time))
        return np.concatenate([self.explain(self.memory.advance(state, *part)) for part in blocks(rows, everywhere)])

    def under(self, state: Running, plan: Rows, leads: Floats, *, within_range: bool = False) -> Floats:
        """leads × temperatures. Each row of the plan holds from its time, in seconds from now, until the next."""
        if (np.abs(plan.values) > LARGEST_LOAD).any():
            raise InputError(f"A planned load is beyond {LARGEST_LOAD:g}. Give loads in the units of the healthy logs.")
        ends = np.union1d(leads, plan.time[(plan.time > 0) & (plan.time < leads[-1])])
        starts = np.append(0, ends[:-1])
        values = np.full((len(ends), plan.values.shape[1]), np.nan)  # the lags hold the present load through NaN
        for column, planned in enumerate(plan.values.T):
            given = np.isfinite(planned)
            values[:, column] = np.append(np.nan, planned[given])[np.searchsorted(plan.time[given], starts, "right")]
        signals, memory = self.memory.signals, self.memory
        if within_range:  # of the healthy logs; the bounds lie half of that range further out
            low, high = signals.bounds[: values.shape[1], :2].T
            margin = np.where(np.isfinite(low), (high - low) / 4, 0.0)
            values = np.clip(values, low + margin, high - margin)
        believing = replace(signals, bounds=np.tile([-np.inf, np.inf], (len(signals), 2)))  # a plan has no glitches
        scaled = believing.advance(signals.start(), values).take(memory.used, axis=1)
        lags = lag_bank(scaled, ends - starts, memory.lags_s, state.bank.copy())[np.searchsorted(ends, leads)]
        return self.explain(lags.reshape(len(leads), memory.width))


def fit_response(logs: Sequence[Rows], roles: Roles, timescale: Timescale) -> tuple[LoadResponse, list[Floats]]:
    """The response, and for every row of each log how much it would differ had it not learnt from that stretch."""
    count, tau_s = len(roles.temperatures), timescale.time_constant_s
    lags_s = ladder(logs, timescale.period_s, SHORTEST_LAG * tau_s, LONGEST_LAG * tau_s, LAGS)
    memory = Memory(*signals_of(logs, roles, roles.causes), lags_s)
    picks = list(zip(logs, spread_origins([len(rows.time) for rows in logs], BACKTEST_ORIGINS), strict=True))
    features = np.concatenate([features_at(memory, rows, origins) for rows, origins in picks])
    readings = np.concatenate([outcomes(rows, origins, np.zeros(1), count)[:, 0] for rows, origins in picks])
    log = np.concatenate([np.full(len(origins), number) for number, (_, origins) in enumerate(picks)])
    # The lags start as if the first load had always been there, so a log's first rows teach little.
    weights = np.concatenate([np.expm1(-elapsed_s(rows)[origins] / lags_s[-1]) ** 4 for rows, origins in picks]) + 1e-3

    slopes, intercept, error_c = np.empty((memory.width, count)), np.empty(count), np.empty(count)
    spans = sum(len(rows.time) for rows in logs) * timescale.period_s / lags_s[-1]
    shifts = np.zeros_like(readings)
    patterns, pattern_of = np.unique(np.isfinite(readings), axis=1, return_inverse=True)
    for number, known in enumerate(patterns.T):  # sensors that are read on the same rows share one fit
        alike = pattern_of.ravel() == number
        samples = Samples(features[known], readings[known][:, alike], blocked_folds(log[known], spans), weights[known])
        free, tied = _fit(samples, np.zeros(memory.width)), _fit(samples, _ambient_slopes(memory))
        clearly_better = free[2] < 0.8 * tied[2] - 0.1
        best = map(np.where, [clearly_better] * len(free), free, tied)
        slopes[:, alike], intercept[alike], error_c[alike], shifts[np.ix_(known, alike)] = best
    return LoadResponse(memory, slopes, intercept, error_c, *_sphere(memory, features)), [
        _on_every_row(len(rows.time), origins, shifts[log == number]) for number, (rows, origins) in enumerate(picks)
    ]


def _sphere(memory: Memory, features: Floats) -> tuple[Floats, Floats]:
    """Ambient temperatures are left out, as the response holds in any weather."""
    loads, centre = ~memory.signals.thermal[memory.used].repeat(len(memory.lags_s)), features.mean(axis=0)
    centred = (features - centre)[:, loads]
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    axes = axes / np.sqrt(np.maximum(variances, 0) + LEAST_VARIANCE)
    furthest = max(np.quantile(np.linalg.norm(centred @ axes, axis=1), 0.99), 1.0)
    return centre, np.eye(memory.width)[:, loads] @ axes / furthest


def _on_every_row(length: int, origins: Ints, values: Floats) -> Floats:
    return np.column_stack([np.interp(np.arange(length), origins, column) for column in values.T])


def _ambient_slopes(memory: Memory) -> Floats:
    """A degree more of ambient is in the end a degree more of everything, which one day's weather seldom teaches."""
    thermal, slopes = memory.signals.thermal[memory.used], np.zeros(memory.width)
    slopes[:: len(memory.lags_s)] = thermal * memory.signals.scale[0] / max(thermal.sum(), 1)
    return slopes


def _fit(samples: Samples, fixed: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Slopes, intercepts, errors and held-out shifts of a ridge in which the slopes that are given stay as they are."""
    curves = samples.curves - (samples.features @ fixed)[:, None]
    fit = ridge(samples._replace(features=samples.features * (fixed == 0), curves=curves), np.eye(curves.shape[1]))
    error = np.sqrt(np.average((fit.held_out - curves) ** 2, axis=0, weights=samples.weights))
    return (
        fit.slopes + fixed[:, None],
        fit.intercept,
        error,
        fit.held_out - samples.features @ fit.slopes - fit.intercept,
    )
