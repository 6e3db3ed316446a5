"""Learning the zones' model from healthy logs, by least squares."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.ridge import Folds, gram
from thermotwin.models.heaters.zones import POWER_LAGS, READING_LAG, SETTLING, Wiring, ZoneModel
from thermotwin.models.lags import lag_bank, start_bank
from thermotwin.models.timescale import usual_step

SHORTEST_TICK_S, SLOWER = 1.0, (1, 4, 16)
CLEAR_EFFECT = 6.0  # a tick is long enough once the median heater's effect is this many times the noise
LEAST_TICKS, LEAST_S, FOLDS = 200, 450.0, 5
PENALTY = np.array([1e-7])
# Where heaters were always driven alike, these credit a zone's heat to its own heater, and share the current evenly.
FAR_STIFFNESS, EVEN_STIFFNESS = 300.0, 1e-4
LEAST_NOISE_C, LEAST_NOISE_SHARE = 0.02, 0.005  # of a reading, and of the highest current
BLOCK_TICKS = 16
# The part of a heater's power that no other shares: its effect against the noise, and its size against all the power.
LEAST_APART, PLAINLY_APART = 0.7, 0.12
# A zone at rest hardly warms in the first of these times, against its rate over the second.
RESTING_S, RESTING_SHARE, LEAST_RISE_C = (4.0, 60.0), 0.4, 1.0


def fit_zones(logs: Sequence[Rows], roles: Roles) -> ZoneModel | None:
    """At the shortest tick that shows the heaters clearly. None if the logs are too short."""
    _, step_s, values = (np.concatenate(part) for part in zip(*(_from_rest(log, roles) for log in logs), strict=True))
    period_s = usual_step(step_s)
    commands = values[:, [roles.channels.index(name) for name in roles.heaters]]
    full = np.nanmax(commands, axis=0)
    full[~(full > 0)] = 1.0
    best = None
    for slower in SLOWER:
        tick_s = period_s * max(round(SHORTEST_TICK_S / period_s), 1) * slower
        wirings = [Wiring.of(roles, tick_s, full, law, law) for law in (1, 2)]
        models = [model for wiring in wirings if (model := _fit(wiring, step_s, values, period_s))]
        if not models:
            break
        model = _combined(models, roles)
        if best is None or np.median(model.effects) > 1.5 * np.median(best.effects):
            best = model
        if np.median(best.effects) >= CLEAR_EFFECT:
            break
    return best


def _from_rest(log: Rows, roles: Roles) -> Rows:
    """A log that begins as the heat is switched on, with the idle time before it: in a step test, the only change."""
    zones = [roles.channels.index(name) for name in roles.heaters.values()]
    early, late = np.searchsorted(np.maximum.accumulate(log.time) - log.time[0], RESTING_S)
    if not 0 < early < late < len(log.time):
        return log
    rises = (log.values[[early, late]] - log.values[0])[:, zones].mean(axis=1)
    rates = rises / (log.time[[early, late]] - log.time[0])
    if not (rises[1] > LEAST_RISE_C and abs(rates[0]) < RESTING_SHARE * rates[1]):
        return log
    period_s = usual_step(log.step_s)
    rows = SETTLING * max(round(SHORTEST_TICK_S / period_s), 1) + 1
    idle = np.tile(log.values[0], (rows, 1))
    idle[:, np.isin(roles.channels, [*roles.heaters, roles.current or ""])] = 0.0
    step_s = np.concatenate([[np.inf], np.full(rows, period_s), log.step_s[1:]])
    time = np.append(log.time[0] - period_s * np.arange(rows, 0, -1), log.time)
    return Rows(time, step_s, np.concatenate([idle, log.values]))


def _combined(models: list[ZoneModel], roles: Roles) -> ZoneModel:
    """The law that suits the heat, and the one that suits the current. The unit decides where the logs cannot."""
    volts = all(roles.units.get(name) == "V" for name in roles.heaters)
    heat = min(models, key=lambda m: m.noise[:-1].mean() * (0.98 if m.wiring.power_law == 1 + volts else 1))
    draw = min(models, key=lambda m: m.noise[-1] * (0.98 if m.wiring.current_law == 1 else 1))
    wiring = replace(heat.wiring, current_law=draw.wiring.current_law)
    offsets, noise = np.append(heat.offsets[:-1], draw.offsets[-1]), np.append(heat.noise[:-1], draw.noise[-1])
    return replace(heat, wiring=wiring, amperes=draw.amperes, offsets=offsets, noise=noise)


def _fit(wiring: Wiring, step_s: Floats, values: Floats, period_s: float) -> ZoneModel | None:
    ticks = wiring.advance(wiring.start(), step_s, values)
    zones, heaters = len(wiring.zones), len(wiring.heaters)
    readings, drives, draws, current = np.split(
        ticks.values, np.cumsum([zones, heaters + len(wiring.inputs), heaters]), 1
    )
    restart = np.isinf(ticks.spacing)
    steps, number = np.where(restart, np.inf, 1.0), np.arange(len(restart))
    unknown = restart | np.isnan(draws).any(axis=1)
    usable = (number - np.maximum.accumulate(number * unknown) >= SETTLING) & ~np.isnan(readings).any(axis=1)
    if usable.sum() < max(LEAST_TICKS, LEAST_S / wiring.tick_s):
        return None
    smooth = np.roll(_lagged(readings, steps, np.array([0, READING_LAG]))[..., 1], 1, axis=0)
    features = np.column_stack([smooth, _lagged(drives, steps, POWER_LAGS).reshape(len(steps), -1)])[usable]
    weights, offsets, noise = _regress(features, readings[usable], wiring)
    if pooled := zones > 1 and _driven_alike(features, weights, noise, wiring):
        weights, offsets, noise = _regress_pooled(features, readings[usable], wiring)
    amperes, offset, current_noise = _draws(draws, current[:, 0], usable, wiring.full**wiring.current_law, pooled)
    return ZoneModel(
        wiring, weights[:, :zones].copy(), weights[:, zones:].reshape(zones, -1, len(POWER_LAGS)).copy(), amperes,
        np.append(offsets, offset), np.append(np.maximum(noise, LEAST_NOISE_C), current_noise), period_s, pooled,
    )  # fmt: skip


def _driven_alike(features: Floats, weights: Floats, noise: Floats, wiring: Wiring) -> bool:
    """Whether the heaters differed too little from each other to show how heat spreads between the zones."""
    zones, heaters, depth = len(wiring.zones), len(wiring.heaters), len(POWER_LAGS)
    slowest = features[:, zones + depth - 1 :: depth][:, :heaters]
    apart = np.diag(np.linalg.inv(np.cov(slowest.T) + 1e-12 * np.eye(heaters))) ** -0.5
    effects = weights[:, zones:].reshape(zones, -1, depth).sum(axis=2)[wiring.zone_of, range(heaters)]
    seen = apart * np.abs(effects) / np.maximum(noise, LEAST_NOISE_C)[wiring.zone_of]
    return bool(np.median(seen) < LEAST_APART and np.median(apart) < PLAINLY_APART * np.sqrt(np.mean(slowest**2)))


def _regress_pooled(features: Floats, readings: Floats, wiring: Wiring) -> tuple[Floats, Floats, Floats]:
    """As `_regress`, for the mean of the zones against the sum of the powers, which holds however heat spreads."""
    from scipy.linalg import block_diag

    zones, depth, sizes = readings.shape[1], len(POWER_LAGS), wiring.full**wiring.power_law
    powers = np.kron(sizes[:, None] / sizes.sum(), np.eye(depth))
    pooling = block_diag(np.full((zones, 1), 1 / zones), powers, np.eye(len(wiring.inputs) * depth))
    one = np.zeros(1, np.int64)
    whole = replace(wiring, zones=one, heaters=one, zone_of=one, full=np.ones(1))
    weights, _, noise = _regress(features @ pooling, readings.mean(axis=1, keepdims=True), whole)
    weights = (weights @ pooling.T).repeat(zones, axis=0)
    return weights, (readings - features @ weights.T).mean(axis=0), noise.repeat(zones) * zones**0.5


def _lagged(signals: Floats, steps: Floats, lags: Floats) -> Floats:
    return lag_bank(np.ascontiguousarray(signals), steps, lags, start_bank(signals.shape[1], len(lags))).cumsum(axis=2)


def _regress(features: Floats, readings: Floats, wiring: Wiring) -> tuple[Floats, Floats, Floats]:
    """Each zone's weights, offset and noise. What is learnt is its lead over its own smoothed past."""
    zones, heaters, depth, width = readings.shape[1], len(wiring.heaters), len(POWER_LAGS), features.shape[1]
    scale = np.ones(width)
    scale[zones + heaters * depth :] = np.maximum(np.abs(features[:, zones + heaters * depth :]).max(axis=0), 1e-9)
    columns = np.column_stack([features / scale, readings - features[:, :zones]])
    parts = np.array_split(columns, FOLDS)
    folds = Folds(np.array([gram(part) for part in parts]))
    fits = []
    for zone in range(zones):
        stiffness = np.ones(width)
        stiffness[:zones] = FAR_STIFFNESS
        stiffness[zones : zones + heaters * depth] = np.repeat(
            np.where(wiring.zone_of == zone, 1, FAR_STIFFNESS), depth
        )
        fits.append(folds.fit(width + zone, np.arange(width), PENALTY, stiffness).weights)
    *held_out, whole = np.stack(fits, axis=1)

    def noise(part: Floats, weights: Floats) -> Floats:
        return _noise(part[:, width:] - part @ weights[:, :-1].T - weights[:, -1])

    # The median, because the one fold that holds a step test's step cannot be foreseen from the others.
    unseen = np.median(list(map(noise, parts, held_out)), axis=0)
    return (
        whole[:, :width] / scale + np.eye(zones, width),
        whole[:, -1].copy(),
        np.maximum(noise(columns, whole), unseen),
    )


def _draws(draws: Floats, current: Floats, usable: Bools, sizes: Floats, pooled: bool) -> tuple[Floats, float, float]:
    """Each heater's amperes, the meter's offset, and its noise."""
    usable, heaters = usable & ~np.isnan(current), draws.shape[1]
    if usable.sum() < 2 * BLOCK_TICKS:
        return np.zeros(heaters), 0.0, 1.0
    design, current = np.column_stack([draws[usable] * sizes / sizes.max(), np.ones(usable.sum())]), current[usable]
    uneven = np.eye(heaters + 1) - np.pad(np.full((heaters, heaters), 1 / heaters), (0, 1))
    weights = np.linalg.lstsq(
        design.T @ design + (1.0 if pooled else EVEN_STIFFNESS) * len(design) * uneven, design.T @ current
    )[0]
    noise = max(_noise((current - design @ weights)[:, None])[0], LEAST_NOISE_SHARE * np.abs(current).max(), 1e-9)
    return weights[:-1] * sizes / sizes.max(), float(weights[-1]), float(noise)


def _noise(misses: Floats) -> Floats:
    """Misses that last count for more than their size, as evidence is summed over time."""
    blocks = misses[: len(misses) // BLOCK_TICKS * BLOCK_TICKS].reshape(-1, BLOCK_TICKS, misses.shape[1]).mean(axis=1)
    return np.sqrt(np.maximum((misses**2).mean(axis=0), BLOCK_TICKS * (blocks**2).mean(axis=0)))
