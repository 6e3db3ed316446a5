"""Healthy logs as windows for training, validation and test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.clock import duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import match
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.core.units import scale_of
from thermotwin.learners.preparation import Encoder, is_counter, is_status, outliers, split
from thermotwin.models.forecast.predictor import outcomes
from thermotwin.models.forecast.window import Window
from thermotwin.models.signals import is_thermal
from thermotwin.models.sttr.predictor import Framing, Ranked
from thermotwin.models.sttr.recipe import COMPARISONS, Condition, Sttr
from thermotwin.models.suggest import suggest_roles

MOST_LEADS = 8
FEWEST_WINDOWS = 8  # in each part
LEAST_CHANGE_C = 1e-3  # the unit of a temperature that never moved


class Windows(NamedTuple):
    features: Floats  # samples × steps × encoded features
    changes_c: Floats  # samples × leads × temperatures, from the window's last step
    last_c: Floats  # samples × temperatures
    rare: Bools  # whether the rare condition held at some step

    def where(self, chosen: Any) -> "Windows":
        """The windows that a slice or a mask picks."""
        return Windows._make(array[chosen] for array in self)

    @classmethod
    def joined(cls, parts: Sequence["Windows"]) -> "Windows":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Dataset:
    roles: Roles
    framing: Framing
    training: Windows
    validation: Windows
    test: Windows
    unusable: dict[str, str]  # channels that are never features, and why
    rare_channel: str | None  # the one that the rare condition tests
    ranking: tuple[Ranked, ...] = ()


def with_rare_channel(roles: Roles, logs: Sequence[Log], recipe: Sttr) -> Roles:
    """The channel that the rare condition tests becomes an input, if it has no role yet."""
    if recipe.condition is None or match([recipe.condition.channel], roles.channels):
        return roles
    wider = suggest_roles(logs, temperatures=roles.temperatures, inputs=[recipe.condition.channel])
    reasons = roles.reasons | dict.fromkeys(wider.inputs, "the rare condition tests it")
    return replace(roles, inputs=roles.inputs + wider.inputs, units=wider.units | roles.units, reasons=reasons)


def prepare(logs: Sequence[Rows], roles: Roles, horizon_s: float, recipe: Sttr) -> Dataset:
    """Split 80/10/10 by time. Only the training part is filtered and sets the scales, and no target crosses a cut."""
    values, sensors = np.vstack([rows.values for rows in logs]), len(roles.temperatures)
    parts = split(len(values))
    rare_channel, rare = _holds(recipe.condition, values, roles)
    statuses = _statuses(values[parts[0]], roles)
    unusable = _unusable(values[parts[0]], roles)
    filtered = values.copy()
    if recipe.iqr:
        # The rare condition is an outlier by definition, and is what augmentation must learn from.
        filtered[parts[0]][outliers(values[parts[0]]) & ~statuses & ~rare[parts[0], None]] = np.nan
    encoder = Encoder.fit(filtered[parts[0]], statuses)
    encoder = encoder.only(np.array([roles.channels[index] not in unusable for index in encoder.source], dtype=bool))

    step_s, ahead = _steps(logs, horizon_s)
    framing = Framing(Window(max(point.window for point in recipe.grid), step_s), ahead, encoder, np.ones(sensors))
    # The condition rides along as a last column, so that it is windowed as the readings are.
    tables = [np.column_stack([table, rare]) for table in (filtered, values, values)]
    counts = recipe.samples, recipe.samples // 4, recipe.samples  # validation is paid for at every epoch
    training, validation, test = (_windows(logs, *part, framing) for part in zip(tables, parts, counts, strict=True))
    if min(len(windows.rare) for windows in (training, validation, test)) < FEWEST_WINDOWS:
        raise InputError(
            f"These {len(values):,} rows give {len(training.rare)}, {len(validation.rare)} and {len(test.rare)} "
            f"windows for training, validation and test, and each needs {FEWEST_WINDOWS}. Give a shorter horizon, or "
            f"readings of every temperature over at least {duration_text(10 * (ahead + FEWEST_WINDOWS) * step_s)}."
        )
    typical_c = np.maximum(np.sqrt(np.mean(training.changes_c**2, axis=(0, 1))), LEAST_CHANGE_C)
    return Dataset(roles, replace(framing, typical_c=typical_c), training, validation, test, unusable, rare_channel)


def _steps(logs: Sequence[Rows], horizon_s: float) -> tuple[float, int]:
    """The length of a step, a whole number of rows, and how many of them cover the horizon."""
    steps_s = np.concatenate([rows.step_s[1:] for rows in logs])
    if not (0 < horizon_s < math.inf and steps_s.size):
        raise InputError("A forecast needs a positive horizon in seconds, and a log of several rows.")
    period_s = float(np.median(steps_s))
    rows = max(math.ceil(round(horizon_s / period_s, 6)), 1)
    stride = math.ceil(rows / MOST_LEADS)
    return stride * period_s, math.ceil(rows / stride)


def _holds(condition: Condition | None, values: Floats, roles: Roles) -> tuple[str | None, Bools]:
    """The channel that a condition tests, and the rows where it holds."""
    if condition is None:
        return None, np.zeros(len(values), dtype=bool)
    name = match([condition.channel], roles.channels).get(condition.channel)
    if name is None:
        raise InputError(
            f"The rare condition tests {condition.channel!r}, which is not one of the model's channels "
            f"({', '.join(roles.channels)}). Check its name, or add it to the inputs."
        )
    column = values[:, roles.channels.index(name)]
    level = scale_of(roles.units.get(name, "")).to_celsius(condition.level)
    return name, COMPARISONS[condition.comparison](column, level) & np.isfinite(column)


def _statuses(training: Floats, roles: Roles) -> Bools:
    """A temperature, or anything with a unit, is a measurement however few values it took."""
    measured = np.array([is_thermal(name, roles) or bool(roles.units.get(name)) for name in roles.channels])
    return ~measured & [is_status(column) for column in training.T]


def _unusable(training: Floats, roles: Roles) -> dict[str, str]:
    reasons = {}
    for name, column in zip(roles.channels, training.T, strict=True):
        known = column[np.isfinite(column)]
        if name in roles.temperatures:
            if not known.size:
                raise InputError(
                    f"{name} has no reading in the first 80% of the rows. Leave it out of the temperatures."
                )
        elif not known.size or np.ptp(known) == 0:
            reasons[name] = "it never changes"
        elif is_counter(known):
            reasons[name] = "a counter, which tells the time and not the heat"
    return reasons


def _windows(logs: Sequence[Rows], table: Floats, part: slice, most: int, framing: Framing) -> Windows:
    """A window may look back into an earlier part, but its targets lie in its own."""
    found, first, every = [], 0, max(math.ceil((part.stop - part.start) / most), 1)
    for log in logs:
        end = min(first + len(log.time), part.stop)
        origins = np.arange(max(part.start, first), end, every) - first
        if len(origins):
            rows = Rows(log.time[: end - first], log.step_s[: end - first], table[first:end])
            windows = framing.window.advance(framing.window.start(), rows, origins)
            last_c = rows.values[origins, : framing.sensors]
            changes_c = outcomes(rows, origins, framing.leads, framing.sensors) - last_c[:, None]
            found.append(Windows(framing.encoder.encode(windows), changes_c, last_c, windows[..., -1].max(axis=1) > 0))
        first += len(log.time)
    if not found:
        return Windows(np.empty(0), np.empty(0), np.empty(0), np.empty(0, dtype=bool))
    whole = Windows.joined(found)
    return whole.where(np.isfinite(whole.changes_c).all(axis=(1, 2)))
