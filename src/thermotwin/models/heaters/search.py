"""Which heaters opened or were reconnected, and when: a likelihood ratio over every set of them and every moment.

A miss may also hold a constant that has nothing to do with a heater, such as that of another ambient temperature. It is
integrated out, so a change counts for more than a level.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats, Ints
from thermotwin.core.kernels import kernel
from thermotwin.models.heaters.zones import POWER_GAINS, READING_GAIN, WINDOW, Memory, ZoneModel

OLDEST_ONSET = 60  # ticks ago; anything older is taken to have lasted the whole window
MOST_SUSPECTS = 8
EACH_HEATER = 6.0  # of log likelihood, which a set pays for each member
OWN_DRIFT, SHARED_DRIFT, CURRENT_DRIFT = 0.5, 3.0, 0.025  # of a zone's noise, and of the current
DEAD_METER = 0.05  # of the current that the commands call for
TICKS_BEFORE, MOST_IN_ONE_ZONE = 30, 0.6


class Finding(NamedTuple):
    """Ratios are natural logarithms of likelihood, against nothing having changed."""

    heaters: Ints
    age: int  # ticks since they changed
    by_heat: float
    by_current: float
    current_would_show: float  # the ratio to expect from the current, if this is so
    lead: float  # over the next best set
    by_sensor: float  # of the best explanation by one sensor's step or drift
    unexplained: float  # the share of what is odd in the readings that it leaves


def search(model: ZoneModel, memory: Memory, oldest: int) -> Finding:
    """The likeliest change in the last `oldest` ticks."""
    ring = _ring(memory)
    misses, trust = memory.misses[ring], memory.trust[ring]
    signs, zone_of = np.where(memory.open, 1.0, -1.0), model.wiring.zone_of
    suspects = np.sort(np.argsort(-signs * memory.recent[zone_of], kind="stable")[:MOST_SUSPECTS])
    ages, sets = (
        np.array([*range(1, min(oldest, OLDEST_ONSET) + 1), *[WINDOW] * (oldest >= WINDOW)]),
        _sets(len(suspects)),
    )
    asked = memory.asked[ring][:, :, suspects] * signs[suspects]
    patterns = _heater_patterns(model.drives[:, suspects].copy(), asked, POWER_GAINS, ages)

    current_drift = CURRENT_DRIFT * memory.asked[:, 1].sum(axis=1).max()
    current = _evidence(misses[:, -1:], trust[:, -1:] * _meter_works(memory), np.array([[current_drift**2]]))
    heat = (_pooled_heat if model.pooled else _heat)(misses[:, :-1], trust[:, :-1], model.noise[:-1])
    by_heat, _ = heat.ratios(patterns[..., : len(heat.drift)], ages, sets)
    by_current, would_show = current.ratios(patterns[..., -1:], ages, sets)
    totals = by_heat + by_current - EACH_HEATER * sets.sum(axis=1)
    if model.pooled:  # the pool says how many, and the zones that moved against the rest say which
        moves, errors = _moves(misses[:, :-1], trust[:, :-1], ages)
        apart = ((moves - moves.mean(axis=1, keepdims=True)) / errors)[:, zone_of[suspects]] * signs[suspects]
        totals += apart @ sets.T / np.sqrt(sets.sum(axis=1))
    best = onset, chosen = divmod(int(totals.argmax()), len(sets))
    heaters = suspects[sets[chosen] > 0]

    if model.pooled:  # lost heat soon shows in other zones too, and a sensor's error does not
        by_sensor = np.inf if abs(moves[onset]).max() > MOST_IN_ONE_ZONE * abs(moves[onset].sum()) else 0.0
    else:
        matches, overlaps = heat.products(_sensor_patterns(model.readings, np.unique(zone_of[heaters]), ages), ages)
        by_sensor = (matches**2 / (2 * np.diagonal(overlaps, axis1=1, axis2=2) + 1e-9)).max()
    lead = totals[best] - np.delete(totals, chosen, axis=1).max(initial=0.0)
    unexplained = 1 - 2 * by_heat[best] / max(heat.oddness(), 1.0)
    return Finding(
        heaters, int(ages[onset]), by_heat[best], by_current[best], would_show[best], lead, by_sensor, unexplained
    )


def accept(model: ZoneModel, memory: Memory, heaters: Ints, age: int) -> None:
    """Put the memory as it would be, had this change been known when it happened."""
    ring, signs = _ring(memory), np.where(memory.open, 1.0, -1.0)[heaters]
    age = min(age, WINDOW)
    asked = memory.asked[ring][:, :, heaters] * signs
    patterns = _heater_patterns(model.drives[:, heaters].copy(), asked, POWER_GAINS, np.array([age]))
    memory.misses[ring[-age:]] -= patterns.sum(axis=1)
    lags = np.outer(asked[0, 0], np.full(len(POWER_GAINS), age == WINDOW))
    for power in asked[-age:, 0]:
        lags += POWER_GAINS * (power[:, None] - lags)
    memory.lags[heaters] += lags
    memory.last_miss[:] -= patterns[-1, :, :-1].sum(axis=0)
    memory.open[heaters] ^= True
    memory.recent[:] = 0


def _meter_works(memory: Memory) -> bool:
    """A current of next to nothing for a whole window may be a dead meter, so the temperatures must decide."""
    expected = memory.asked[:, 1, ~memory.open].sum()
    return bool(expected <= 0 or expected + memory.misses[:, -1].sum() > DEAD_METER * expected)


def _ring(memory: Memory) -> Ints:
    """The slots from the oldest to the newest."""
    return (np.arange(WINDOW) + memory.clock[0]) % WINDOW


@cache
def _sets(count: int) -> Floats:
    """Every set of at least one of so many, as rows of 0 and 1."""
    return (np.arange(1, 2**count)[:, None] >> np.arange(count) & 1).astype(float)


class _Evidence(NamedTuple):
    misses: Floats  # ticks × outputs, each times its trust
    trust: Floats
    drift: Floats  # the covariance of each output's constant, given what was seen

    def oddness(self) -> float:
        """The sum of squares beyond that of noise."""
        level = (self.misses * self.trust).sum(axis=0)
        return float((self.misses**2).sum() - level @ self.drift @ level - np.count_nonzero(self.trust))

    def products(self, patterns: Floats, ages: Ints) -> tuple[Floats, Floats]:
        """For each onset: the product of each pattern with the misses, and with every other pattern."""
        matches, overlaps, levels = _products(patterns, ages, self.misses, self.trust)
        explained = levels @ self.drift
        return matches - explained @ (self.misses * self.trust).sum(axis=0), overlaps - explained @ levels.swapaxes(
            1, 2
        )

    def ratios(self, patterns: Floats, ages: Ints, sets: Floats) -> tuple[Floats, Floats]:
        """Onsets × sets: the log likelihood ratio, and what it would be on average if that set had changed then."""
        matches, overlaps = self.products(patterns, ages)
        expected = ((sets @ overlaps) * sets).sum(axis=2) / 2
        return matches @ sets.T - expected, expected


def _evidence(misses: Floats, trust: Floats, prior: Floats) -> _Evidence:
    """`prior` is the covariance of each output's constant, before any of it is seen."""
    drift = np.linalg.solve(np.eye(len(prior)) + prior * (trust**2).sum(axis=0), prior)
    return _Evidence(misses * trust, trust.copy(), drift)


def _heat(misses: Floats, trust: Floats, noise: Floats) -> _Evidence:
    return _evidence(misses, trust, np.diag(OWN_DRIFT * noise) ** 2 + SHARED_DRIFT**2 * np.outer(noise, noise))


def _pooled_heat(misses: Floats, trust: Floats, noise: Floats) -> _Evidence:
    weight = (trust**2).sum(axis=1, keepdims=True)
    mean = (misses * trust**2).sum(axis=1, keepdims=True) / np.maximum(weight, 1e-12)
    return _heat(mean, np.sqrt(weight), noise[:1])


def _moves(misses: Floats, trust: Floats, ages: Ints) -> tuple[Floats, Floats]:
    """Onsets × zones: the mean miss since each onset less that just before it, and the standard error of that."""
    ago = np.arange(len(misses), 0, -1) - ages[:, None]
    spans = np.array([ago <= 0, (ago > 0) & (ago <= TICKS_BEFORE)], float)
    weights = spans @ trust**2 + 1e-9
    after, before = spans @ (misses * trust**2) / weights
    return (after - before) * (weights > 1e-6).all(axis=0), np.sqrt((1 / weights).sum(axis=0))


def _sensor_patterns(readings: Floats, zones: Ints, ages: Ints) -> Floats:
    """As `_heater_patterns`, for a step and a ramp in each of these zones' readings."""
    since = np.concatenate([np.arange(age) + age * (age == WINDOW) for age in ages])[:, None]
    caught_up = 1 - (1 - READING_GAIN) ** since
    errors = np.column_stack([np.ones(len(since)), since])
    smoothed = np.column_stack([caught_up, since - caught_up / READING_GAIN])
    own, felt = np.eye(len(readings))[zones], readings[:, zones].T
    return (errors[..., None, None] * own - smoothed[..., None, None] * felt).reshape(len(since), -1, len(readings))


@kernel()
def _heater_patterns(drives: Floats, asked: Floats, gains: Floats, ages: Ints) -> Floats:
    """The misses that each heater's change would leave: the ticks since each onset in turn × heaters × outputs."""
    zones, heaters, depth = drives.shape
    patterns, at = np.zeros((ages.sum(), heaters, zones + 1)), 0
    for age in ages:
        lags = np.outer(asked[0, 0], np.full(depth, 1.0 if age == len(asked) else 0.0))
        for tick in range(len(asked) - age, len(asked)):
            for heater in range(heaters):
                for lag in range(depth):
                    lags[heater, lag] += gains[lag] * (asked[tick, 0, heater] - lags[heater, lag])
                    for zone in range(zones):
                        patterns[at, heater, zone] += drives[zone, heater, lag] * lags[heater, lag]
                patterns[at, heater, zones] = asked[tick, 1, heater]
            at += 1
    return patterns


@kernel()
def _products(patterns: Floats, ages: Ints, misses: Floats, trust: Floats) -> tuple[Floats, Floats, Floats]:
    _, count, outputs = patterns.shape
    matches, overlaps = np.zeros((len(ages), count)), np.zeros((len(ages), count, count))
    levels, scaled, at = np.zeros((len(ages), count, outputs)), np.empty(count), 0
    for onset, age in enumerate(ages):
        for tick in range(len(misses) - age, len(misses)):
            for output in range(outputs):
                for one in range(count):
                    scaled[one] = patterns[at, one, output] * trust[tick, output]
                    matches[onset, one] += scaled[one] * misses[tick, output]
                    levels[onset, one, output] += scaled[one] * trust[tick, output]
                for one in range(count):
                    for other in range(count):
                        overlaps[onset, one, other] += scaled[one] * scaled[other]
            at += 1
    return matches, overlaps, levels
