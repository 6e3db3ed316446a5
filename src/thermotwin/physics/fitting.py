"""Least-squares fits of a network's free-running response to a trial.

Fitting the whole response, and not each next reading, keeps sensor noise from biasing the model.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from thermotwin.core.arrays import Floats
from thermotwin.physics.network import Network, Simulation
from thermotwin.physics.process import Law, Process
from thermotwin.physics.trial import Trial

MOST_RESIDUALS, MOST_STEPS = 8000, 40
PRIOR_WEIGHT = 3.0  # zones that differ by a factor of e cost as much as this many typical residuals

# The rows of `Fit.table`, which has a column for each zone.
LOG_RATE, LOG_TIME_CONSTANT, AMBIENT, DELAY, LAG, LOG_CAPACITY = range(6)


@dataclass(frozen=True, eq=False)
class Fit:
    law: Law
    running: bool  # the log began with the heaters already on, at any temperature; otherwise off, and at ambient
    second_order: bool
    table: Floats
    links: Floats  # for each pair of zones, the rate at which they exchange heat, per second
    rmse: float = np.inf
    doubt: float = np.inf  # the standard error of the logarithm of the time constant or the heating rate

    @property
    def network(self) -> Network:
        rate, time_constant, capacity = np.exp(self.table[[LOG_RATE, LOG_TIME_CONSTANT, LOG_CAPACITY]])
        zones = tuple(
            Process(gain=gain, time_constant=slow, delay=delay, lag=lag, ambient=ambient, law=self.law)
            for gain, slow, ambient, delay, lag in zip(
                (rate * time_constant).tolist(),
                time_constant.tolist(),
                *self.table[[AMBIENT, DELAY, LAG]].tolist(),
                strict=True,
            )
        )
        links = np.zeros((len(zones), len(zones)))
        links[np.triu_indices(len(zones), 1)] = self.links
        return Network(zones, (links + links.T) * (time_constant / capacity)[:, None])

    def predict(self, trial: Trial) -> Floats:
        drives, start = trial.drives[self.law], trial.first if self.running else self.table[AMBIENT]
        return Simulation(self.network, trial.step_s, start, drives[0] * self.running).advance(drives)


def rms(errors: Floats) -> float:
    return float(np.sqrt(np.nanmean(errors**2))) if np.isfinite(errors).any() else np.nan


def first_guess(trial: Trial, law: Law, running: bool) -> Fit:
    """For one zone: the best of a grid of time constants and delays, for each of which the rest is linear."""
    drive, reading, step_s = trial.drives[law][:, 0], trial.readings[:, 0], trial.step_s
    rows, before = np.flatnonzero(np.isfinite(reading)), drive[0] * running
    rows = rows[:: 1 + len(rows) // 1000]
    found = []
    delays = np.unique(np.geomspace(1, len(drive) / 4, 10).astype(int)) - 1
    for steps, delay in product(np.geomspace(2, 10 * len(drive), 16), delays):
        kept = np.exp(-1 / steps)
        response = lfilter([0, 1 - kept], [1, -kept], np.concatenate([np.full(delay, before), drive]))
        terms = np.column_stack([response[rows], np.ones(len(rows)), kept**rows * running])
        weights = np.linalg.lstsq(terms, reading[rows], rcond=None)[0]
        found.append((weights[0] <= 0, rms(terms @ weights - reading[rows]), steps * step_s, delay * step_s, *weights))
    _, _, time_constant, delay_s, gain, ambient, _ = min(found)
    rate = max(abs(gain), 1e-12) / time_constant
    column = [np.log(rate), np.log(time_constant), ambient, delay_s, 0, 0]
    return Fit(law, running, False, np.array(column)[:, None], np.zeros(0))


def with_lag(fit: Fit, step_s: float) -> Fit:
    """A starting point for the second order: most of the delay becomes a lag."""
    table = fit.table.copy()
    table[LAG], table[DELAY] = 0.7 * table[DELAY] + step_s, 0.3 * table[DELAY]
    return replace(fit, table=table, second_order=True)


def spread(whole: Fit, trial: Trial) -> Fit:
    """A starting point for coupled zones: each is like their mean, and all exchange heat at the rate that fits best."""
    count = trial.readings.shape[1]
    table = np.repeat(whole.table, count, axis=1)
    rates = np.geomspace(0.1 / np.exp(table[LOG_TIME_CONSTANT, 0]), 1 / trial.step_s, 10) / count
    fits = [replace(whole, table=table, links=np.full(count * (count - 1) // 2, rate)) for rate in rates]
    return min(fits, key=lambda fit: rms(fit.predict(trial) - trial.readings))


def refine(fit: Fit, trial: Trial) -> Fit:
    count, duration_s = fit.table.shape[1], len(trial.time) * trial.step_s
    free = [LOG_RATE, LOG_TIME_CONSTANT, AMBIENT, DELAY]
    free += [LAG] * fit.second_order + [LOG_CAPACITY] * (count > 1)
    link_scale = fit.links.mean() + 1e-3 / duration_s if count > 1 else 1.0
    used = np.isfinite(trial.readings)
    used[np.arange(len(used)) % (1 + used.size // MOST_RESIDUALS) > 0] = False
    typical = PRIOR_WEIGHT * max(noise_in(trial.readings).mean(), 1e-6)

    def unpack(vector: Floats) -> Fit:
        table = fit.table.copy()
        table[free] = vector[: len(free) * count].reshape(len(free), count)
        return replace(fit, table=table, links=vector[len(free) * count :] * link_scale)

    def residuals(vector: Floats) -> Floats:
        trying = unpack(vector)
        # Tightly coupled zones show only their total loss, so each is drawn gently towards the others.
        alike = trying.table[LOG_TIME_CONSTANT] - trying.table[LOG_TIME_CONSTANT].mean()
        misfit = (trying.predict(trial) - trial.readings)[used]
        return np.concatenate([misfit, 10 * typical * alike, typical * trying.table[LOG_CAPACITY]])

    warmest = np.nanmin(trial.readings, axis=0).max() + 3 * typical  # ambient: no zone cools below it
    low = np.array([-80, np.log(trial.step_s / 4), -np.inf, 0, 0, -5])[free].repeat(count)
    high = np.array([80, np.log(1e3 * duration_s), warmest, duration_s / 2, duration_s, 5])[free].repeat(count)
    low, high = np.append(low, np.zeros_like(fit.links)), np.append(high, np.full_like(fit.links, np.inf))
    begin = np.clip(np.append(fit.table[free], fit.links / link_scale), low + 1e-3, high - 1e-3)
    solved = least_squares(residuals, begin, bounds=(low, high), x_scale="jac", ftol=3e-4, max_nfev=MOST_STEPS)
    best = unpack(solved.x)
    errors = best.predict(trial) - trial.readings
    return replace(best, rmse=rms(errors), doubt=_doubt(solved.jac, np.where(used, errors, np.nan), count))


def _doubt(jacobian: Floats, errors: Floats, count: int) -> float:
    """Errors that are alike from row to row are worth fewer independent ones."""
    errors = np.nan_to_num(errors[np.isfinite(errors).any(axis=1)])
    alike = np.clip((errors[1:] * errors[:-1]).sum() / max((errors**2).sum(), 1e-300), 0, 1 - 10 / len(errors))
    lengths = np.linalg.norm(jacobian, axis=0) + 1e-100
    scaled = jacobian / lengths
    covariance = np.linalg.inv(scaled.T @ scaled + 1e-13 * np.eye(len(lengths)))[: 2 * count, : 2 * count]
    covariance /= np.outer(lengths[: 2 * count], lengths[: 2 * count])
    variance = max(np.diag(covariance)[:count].max(), covariance[count:, count:].mean())
    return float(rms(errors) * np.sqrt(variance * (1 + alike) / (1 - alike)))


def noise_in(readings: Floats) -> Floats:
    """Each column's noise: from its second differences, and never less than its rounding gives."""
    found = []
    for column in readings.T:
        column = column[np.isfinite(column)]
        bends, moves = np.abs(np.diff(column, 2)), np.abs(np.diff(column))
        bends = np.minimum(bends, np.quantile(bends, 0.98))
        rounding = np.quantile(moves[moves > 0], 0.1) / np.sqrt(12) if (moves == 0).mean() > 0.1 and moves.any() else 0
        found.append(max(rms(bends) / np.sqrt(6), rounding))
    return np.array(found)
