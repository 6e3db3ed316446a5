"""Learning the zones' model from healthy logs, by least squares."""

from collections.abc import Sequence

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
LEAST_TICKS, FOLDS = 200, 5
PENALTIES = np.array([1e-7, 1e-5])
# Where heaters were always driven alike, these credit a zone's heat to its own heater, and share the current evenly.
FAR_STIFFNESS, EVEN_STIFFNESS = 300.0, 1e-4
LEAST_NOISE_C, LEAST_NOISE_SHARE = 0.02, 0.005  # of a reading, and of the highest current
BLOCK_TICKS = 16


def fit_zones(logs: Sequence[Rows], roles: Roles) -> ZoneModel | None:
    """At the shortest tick that shows the heaters clearly. None if the logs are too short."""
    _, step_s, values = (np.concatenate(part) for part in zip(*logs, strict=True))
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


def _combined(models: list[ZoneModel], roles: Roles) -> ZoneModel:
    """The law that suits the heat, and the one that suits the current. The unit decides where the logs cannot."""
    volts = all(roles.units.get(name) == "V" for name in roles.heaters)
    heat = min(models, key=lambda m: m.noise[:-1].mean() * (0.98 if m.wiring.power_law == 1 + volts else 1))
    draw = min(models, key=lambda m: m.noise[-1] * (0.98 if m.wiring.current_law == 1 else 1))
    wiring = Wiring.of(roles, heat.wiring.tick_s, heat.wiring.full, heat.wiring.power_law, draw.wiring.current_law)
    offsets, noise = np.append(heat.offsets[:-1], draw.offsets[-1]), np.append(heat.noise[:-1], draw.noise[-1])
    return ZoneModel(wiring, heat.readings, heat.drives, draw.amperes, offsets, noise, heat.period_s)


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
    if usable.sum() < LEAST_TICKS:
        return None
    smooth = np.roll(_lagged(readings, steps, np.array([0, READING_LAG]))[..., 1], 1, axis=0)
    features = np.column_stack([smooth, _lagged(drives, steps, POWER_LAGS).reshape(len(steps), -1)])[usable]
    weights, offsets = _regress(features, readings[usable], wiring)
    noise = np.maximum(_noise(readings[usable] - features @ weights.T - offsets), LEAST_NOISE_C)
    amperes, offset, current_noise = _draws(draws, current[:, 0], usable)
    return ZoneModel(
        wiring, weights[:, :zones].copy(), weights[:, zones:].reshape(zones, -1, len(POWER_LAGS)).copy(), amperes,
        np.append(offsets, offset), np.append(noise, current_noise), period_s,
    )  # fmt: skip


def _lagged(signals: Floats, steps: Floats, lags: Floats) -> Floats:
    return lag_bank(np.ascontiguousarray(signals), steps, lags, start_bank(signals.shape[1], len(lags))).cumsum(axis=2)


def _regress(features: Floats, readings: Floats, wiring: Wiring) -> tuple[Floats, Floats]:
    """Each zone's weights and offset. What is learnt is its lead over its own smoothed past."""
    zones, heaters, depth, width = readings.shape[1], len(wiring.heaters), len(POWER_LAGS), features.shape[1]
    scale = np.ones(width)
    scale[zones + heaters * depth :] = np.maximum(np.abs(features[:, zones + heaters * depth :]).max(axis=0), 1e-9)
    columns = np.column_stack([features / scale, readings - features[:, :zones]])
    folds = Folds(np.array([gram(part) for part in np.array_split(columns, FOLDS)]))
    fits = []
    for zone in range(zones):
        stiffness = np.ones(width)
        stiffness[:zones] = FAR_STIFFNESS
        stiffness[zones : zones + heaters * depth] = np.repeat(
            np.where(wiring.zone_of == zone, 1, FAR_STIFFNESS), depth
        )
        fits.append(folds.fit(width + zone, np.arange(width), PENALTIES, stiffness).weights[-1])
    return np.array(fits)[:, :width] / scale + np.eye(zones, width), np.array(fits)[:, -1]


def _draws(draws: Floats, current: Floats, usable: Bools) -> tuple[Floats, float, float]:
    """Each heater's amperes, the meter's offset, and its noise."""
    usable, heaters = usable & ~np.isnan(current), draws.shape[1]
    if usable.sum() < 2 * BLOCK_TICKS:
        return np.zeros(heaters), 0.0, 1.0
    design, current = np.column_stack([draws[usable], np.ones(usable.sum())]), current[usable]
    uneven = np.eye(heaters + 1) - np.pad(np.full((heaters, heaters), 1 / heaters), (0, 1))
    weights = np.linalg.lstsq(design.T @ design + EVEN_STIFFNESS * len(design) * uneven, design.T @ current)[0]
    noise = max(_noise((current - design @ weights)[:, None])[0], LEAST_NOISE_SHARE * np.abs(current).max(), 1e-9)
    return weights[:-1].copy(), float(weights[-1]), float(noise)


def _noise(misses: Floats) -> Floats:
    """Misses that last count for more than their size, as evidence is summed over time."""
    blocks = misses[: len(misses) // BLOCK_TICKS * BLOCK_TICKS].reshape(-1, BLOCK_TICKS, misses.shape[1]).mean(axis=1)
    return np.sqrt(np.maximum((misses**2).mean(axis=0), BLOCK_TICKS * (blocks**2).mean(axis=0)))
