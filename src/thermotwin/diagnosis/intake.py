"""From a log to the rows that models see: channels matched by name, temperatures in °C, steps that go forward."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import listed, match
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.core.units import CELSIUS, TEMPERATURE_SCALES, Scale, scale_of
from thermotwin.models.timescale import usual_step

LARGEST_READING = 1e30  # loggers write an overload as 9.9e37, and its square would overflow


def as_logs(given: Log | Iterable[Log]) -> Iterator[Log]:
    """One log or several, as several."""
    several = isinstance(given, Iterable) and not isinstance(given, Log | str) and not hasattr(given, "columns")
    log = None
    for log in given if several else [given]:  # type: ignore[union-attr]
        if not isinstance(log, Log):
            raise InputError(
                f"Expected a Log, not a {type(log).__name__}. "
                "Make one with thermotwin.read(path) or thermotwin.Log.from_frame(table)."
            )
        yield log
    if log is None:
        raise InputError("There is no log. Give at least one.")


def scales_of(roles: Roles, units: Mapping[str, str]) -> dict[str, Scale]:
    """Each channel's unit: the one given, or else the one that the healthy logs had."""
    scales = {}
    for name in roles.channels:
        learnt = roles.units.get(name, "")
        unit = units.get(name) or learnt
        if name in roles.temperatures:
            scales[name] = TEMPERATURE_SCALES.get(unit, CELSIUS)
        elif unit.casefold() != learnt.casefold() and learnt and not {unit, learnt} <= TEMPERATURE_SCALES.keys():
            raise InputError(f"{name} is in {unit}, but was in {learnt} in the healthy logs. Convert it to {learnt}.")
        else:
            scales[name] = scale_of(unit)
    return scales


def own_channels(log: Log, roles: Roles, shown: Mapping[str, Scale] | None = None) -> tuple[Log, list[str]]:
    """The log with just the model's channels, under the model's names, and the channels that it lacks.

    It keeps its units, unless it is part of a history that is `shown` in others.
    """
    found = match(roles.channels, log.columns)
    lacking = [name for name in roles.channels if name not in found]
    if 2 * len(lacking) > len(roles.channels) or set(lacking) >= set(roles.temperatures):
        raise InputError(
            f"{log.source} lacks the model's channels {listed(lacking)}. It has {listed(log.columns)}. "
            "Give a log of the machine that the model learnt, or rename its columns."
        )
    if not len(log):
        raise InputError(f"{log.source} has no rows. Give a log with readings.")
    nothing = np.full(len(log) if lacking else 0, np.nan)
    columns = {name: log.columns[found[name]] if name in found else nothing for name in roles.channels}
    scales = scales_of(roles, {name: log.units.get(own, "") for name, own in found.items()})
    for name, scale in (shown or {}).items():
        if scale != scales[name]:
            columns[name] = scale.from_celsius(scales[name].to_celsius(columns[name]))
    units = {name: scale.symbol for name, scale in (shown or scales).items()}
    return Log(log.time, columns, units, log.clock, log.source), lacking


def steps(time: Floats, before: float, usual_s: float) -> Floats:
    """Seconds since the row before. Where a clock stands still or steps back, one usual step has passed."""
    step_s = np.diff(time, prepend=before)
    return np.where(step_s > 0, step_s, usual_s)


def values_of(log: Log) -> Floats:
    """The readings of a log from `own_channels`, with temperatures in °C."""
    values = np.empty((len(log), len(log.columns)))
    for number, (name, column) in enumerate(log.columns.items()):
        values[:, number] = (
            column if log.units[name] not in ("°F", "K") else scale_of(log.units[name]).to_celsius(column)
        )
    values[~(np.abs(values) < LARGEST_READING)] = np.nan
    return values


def rows_of(log: Log, roles: Roles) -> Rows:
    """A whole log."""
    own, _ = own_channels(log, roles)
    forward = np.diff(log.time)
    usual_s = usual_step(forward[forward > 0]) if (forward > 0).any() else 1.0
    return Rows(log.time, steps(log.time, -np.inf, usual_s), values_of(own))


def plan_of(future: Log, roles: Roles, scales: Mapping[str, Scale], now: float) -> Rows:
    """Planned inputs as rows, whose time is seconds from now. What is not planned is NaN."""
    found = match(roles.causes, future.columns)
    if not found or not len(future):
        causes = listed(roles.causes) or "it has none"
        raise InputError(f"{future.source} plans none of the model's inputs ({causes}). Give a column for one of them.")
    given = scales_of(
        roles, {name: future.units.get(found.get(name, ""), "") or scales[name].symbol for name in scales}
    )
    values = np.full((len(future), len(roles.channels)), np.nan)
    for name, own in found.items():
        values[:, roles.channels.index(name)] = given[name].to_celsius(future.columns[own])
    time = future.time - (now if future.clock.dated else 0.0)
    return Rows(time, steps(time, -np.inf, 1.0), values)
