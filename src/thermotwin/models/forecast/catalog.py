"""Learning a `Forecaster`: train the chosen predictor, then calibrate everything else on its backtests."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from thermotwin.core.arrays import Floats, Ints
from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.models.forecast.default import LagPredictor
from thermotwin.models.forecast.excess import EXCESS, READING, UNSETTLED, Tracker, new_tracker
from thermotwin.models.forecast.forecaster import Forecaster
from thermotwin.models.forecast.intervals import ENOUGH_LEADS, Misses, calibrate
from thermotwin.models.forecast.loading import fit_loading
from thermotwin.models.forecast.methods import AnyPredictor, method_of
from thermotwin.models.forecast.predictor import (
    BACKTEST_ORIGINS,
    Backtest,
    blocked_folds,
    blocks,
    elapsed_s,
    features_at,
    outcomes,
    spread_origins,
    usable_origins,
)
from thermotwin.models.forecast.response import LoadResponse, fit_response
from thermotwin.models.timescale import measure

if TYPE_CHECKING:
    from thermotwin.models.sttr.recipe import Sttr

HEADROOM = 1.5  # times the most that the backtests showed
HORIZONS_IN_A_LOG = 8  # a horizon that nobody chose is kept short enough to be backtested


def fit_forecaster(
    logs: Sequence[Rows],
    roles: Roles,
    horizon_s: float | None = None,
    *,
    name: "str | Sttr" = "default",
    stand_in_error_c: Floats | None = None,
    seed: int = 0,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> Forecaster:
    """With no horizon, it is one time constant. With no errors of the stand-ins, those of the loads alone serve."""
    method, count = method_of(name, executor), len(roles.temperatures)
    timescale = measure(logs, count)
    if horizon_s is None:
        longest_s = max(len(rows.time) for rows in logs) * timescale.period_s / HORIZONS_IN_A_LOG
        horizon_s = max(min(timescale.time_constant_s, longest_s), timescale.period_s)
    if not 0 < horizon_s < np.inf:
        raise InputError(f"The horizon is {horizon_s:g} s. Give a positive number of seconds, such as 600.")
    predictor, backtests = method(logs, roles, float(horizon_s), seed=seed, progress=progress)

    progress("Calibrating the forecast", 0)
    (response, shifts), tracker = fit_response(logs, roles, timescale), new_tracker(logs, count, timescale)
    leads, tested = predictor.leads, [one for one in zip(logs, backtests, shifts, strict=True) if len(one[1].origins)]
    replays = [_replay(*one, leads, response, tracker) for one in tested]
    loads, tracks, by_loads, predicted, true = map(np.concatenate, zip(*replays, strict=True))
    for sensor, known in zip(roles.temperatures, np.isfinite(predicted - true).all(axis=1).T, strict=True):
        usable_origins(known, sensor, horizon_s)

    log = np.concatenate([np.full(len(backtest.origins), number) for number, (_, backtest, _) in enumerate(tested)])
    folds = blocked_folds(log, sum(np.ptp(test.origins) for _, test, _ in tested) * timescale.period_s / horizon_s)
    sizes = np.abs(predicted - true)
    misses = [
        Misses(elapsed_s(rows)[test.origins], sizes[log == number]) for number, (rows, test, _) in enumerate(tested)
    ]
    loading = fit_loading(loads, folds, by_loads, predicted, tracks[..., EXCESS], true)
    return Forecaster(
        roles.temperatures,
        cast(AnyPredictor, predictor),
        response,
        tracker.calibrated(tracks, response.error_c, logs),
        loading,
        calibrate(leads, misses, true, sum(len(rows.time) for rows in logs) * timescale.period_s),
        response.error_c if stand_in_error_c is None else stand_in_error_c,
        HEADROOM * np.nanmax(np.abs(predicted - loading.usual(loads)), axis=0),
    )


def for_changed_machine(
    old: Forecaster, logs: Sequence[Rows], roles: Roles, stand_in_error_c: Floats, seed: int, progress: Progress
) -> Forecaster:
    """The default is learnt again from logs of half the length that it had, or needs. Others take the new levels."""
    horizons = sum(elapsed_s(rows)[-1] for rows in logs) / old.horizon_s
    if isinstance(old.predictor, LagPredictor) and horizons >= ENOUGH_LEADS * (1 - old.intervals.doubt[-1]) / 2:
        with suppress(InputError):  # the logs are too broken to learn from
            return fit_forecaster(
                logs, roles, old.horizon_s, stand_in_error_c=stand_in_error_c, seed=seed, progress=progress
            )
    picks = zip(logs, spread_origins([len(rows.time) for rows in logs], BACKTEST_ORIGINS), strict=True)
    tracks = np.concatenate([_tracks(old.tracker, rows, old.response.over(rows), origins) for rows, origins in picks])
    weights = (1 - tracks[..., UNSETTLED]) ** 4 + 1e-6
    # Never down: a short log that began cold lies below what its loads explain, whatever the unit.
    hotter_c = np.fmax(np.nansum(weights * tracks[..., EXCESS], axis=0) / np.nansum(weights, axis=0), 0)
    response = replace(old.response, intercept=old.response.intercept + hotter_c)
    return replace(old, response=response, stand_in_error_c=stand_in_error_c)


def _replay(
    rows: Rows, backtest: Backtest, shift: Floats, leads: Floats, response: LoadResponse, tracker: Tracker
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """At each origin: the loads, the tracks, and the changes that the loads caused, were predicted and came."""
    origins, count = backtest.origins, len(response.intercept)
    explained = response.over(rows)
    unseen = explained + shift
    by_loads = outcomes(rows._replace(values=unseen), origins, leads, count) - unseen[origins, None]
    loads, tracks = features_at(response.memory, rows, origins), _tracks(tracker, rows, explained, origins)
    now = tracks[:, None, :, READING]
    return loads, tracks, by_loads, backtest.predicted - now, outcomes(rows, origins, leads, count) - now


def _tracks(tracker: Tracker, rows: Rows, explained: Floats, origins: Ints) -> Floats:
    state, done, tracks = tracker.start(), 0, []
    for block, inside in blocks(rows, origins):
        part = explained[done : (done := done + len(block.time))]
        tracks.append(tracker.advance(state, block, part, np.zeros(part.shape, bool))[inside])
    return np.concatenate(tracks)
