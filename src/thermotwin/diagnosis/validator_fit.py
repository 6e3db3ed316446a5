"""Learning the default diagnosis, afresh or on top of an earlier model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from thermotwin.core.arrays import Floats, Ints
from thermotwin.core.progress import Progress
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.diagnosis.calibration import calibrate
from thermotwin.diagnosis.healthy import LEAST_ROWS, Healthy
from thermotwin.diagnosis.validation import UNFAMILIAR
from thermotwin.diagnosis.validator import Validator
from thermotwin.models.familiarity import Familiarity
from thermotwin.models.sensor_fit import View, choose_views, fit_sensors
from thermotwin.models.signals import DEPTH, Signals, learn_signals
from thermotwin.models.timescale import measure
from thermotwin.models.touch_up import MOST_ROWS, TouchUp, fit_touch_ups
from thermotwin.models.virtual_sensors import VirtualSensors, linear

MOST_TOGETHER = 40  # temperatures in one validator, whose cost grows with their cube
SAMPLE_ROWS = 5000
OLD_SHARES = (0.3, 0.02, 0.002)  # of the new logs' weight: after a change, the old only fill in what the new lack
CHANGED_ERRORS = 2.0  # times its cross-validated error, for the median sensor under familiar loads


def fit_validators(logs: Sequence[Rows], roles: Roles, seed: int, progress: Progress) -> list[tuple[Validator, Floats]]:
    """Each validator, with its temperatures' cross-validated residuals."""
    timescale, sections = measure(logs, len(roles.temperatures)), _sections(logs, roles)
    learnt = []
    for number, section in enumerate(sections):
        columns = np.array([roles.channels.index(name) for name in section.channels])
        healthy = Healthy.join(logs, columns, section, timescale)
        signals = learn_signals(healthy.rows.values[healthy.usable], section)

        def within(task: str, done: float, number: int = number) -> None:
            progress(task, (number + done) / len(sections))

        grams = healthy.grams(signals)
        sensors, held_out = fit_sensors(
            signals, [grams], choose_views(signals, grams, section, healthy.climb > 0), within
        )
        normal, residuals = calibrate(healthy, sensors, held_out, healthy.climb)
        causes, thermal = np.isin(section.channels, section.causes), signals.thermal[: len(columns)]
        blank = Familiarity.blank(np.flatnonzero(causes & ~thermal), np.flatnonzero(causes & thermal))
        familiarity = _taught(blank, healthy, signals)
        touch_ups = _touch_ups(sensors, healthy, seed, within)
        learnt.append((Validator(section, columns, timescale, sensors, normal, familiarity, touch_ups), residuals))
    return learnt


def has_changed(base: Validator, logs: Sequence[Rows]) -> bool:
    """Whether these healthy logs contradict the model where it should know."""
    healthy, sensors = Healthy.join(logs, base.columns, base.roles, base.timescale), base.sensors
    (_, step_s, values), count = healthy.rows, len(base.roles.temperatures)
    scaled = sensors.signals.advance(sensors.signals.start(), values)
    novel = base.familiarity.advance(base.familiarity.start(), scaled, values, step_s, base.timescale.tick_s)
    familiar, estimate = healthy.usable & (novel[:, 0] < UNFAMILIAR[0]), linear(sensors.weights[:count, 0])
    if familiar.sum() < LEAST_ROWS:
        return False
    blocks = healthy.features(sensors.signals)
    misses = np.concatenate([values[block, :count] - estimate(features) for _, block, features in blocks])[familiar]
    return bool(np.median(np.sqrt(np.nanmean(misses**2, axis=0)) / sensors.errors[:count]) > CHANGED_ERRORS)


def refit(
    base: Validator, logs: Sequence[Rows], changed: bool, seed: int, progress: Progress
) -> tuple[Validator, Floats]:
    """Learn from new logs and from the Gram matrices that `base` kept of its own.

    If the machine has `changed`, the old logs are first shifted to its new levels, and count for less.
    """
    healthy, before = Healthy.join(logs, base.columns, base.roles, base.timescale), base.sensors
    signals = before.signals.widened(learn_signals(healthy.rows.values[healthy.usable], base.roles))
    new, old = healthy.grams(signals), before.grams
    shares = [1.0]
    if changed:
        old = _shifted(before, new.sum(axis=0), len(base.roles.temperatures))
        shares = [min(1.0, share * new[:, -1, -1].sum() / old[:, -1, -1].sum()) for share in OLD_SHARES]
    new, old = (np.pad(grams, ((0, max(len(new), len(old)) - len(grams)), (0, 0), (0, 0))) for grams in (new, old))
    views = list(map(View, before.target, before.group, before.sees))
    sensors, held_out = fit_sensors(signals, [new + share * old for share in shares], views, progress)
    never_settled = np.isin(np.arange(len(base.columns)), before.target[base.normal.views["climb"] > 0])
    normal, residuals = calibrate(healthy, sensors, held_out, healthy.climb * never_settled)
    familiarity = _taught(base.familiarity, healthy, signals)
    learnt = sensors, normal.joined(base.normal), familiarity, _touch_ups(sensors, healthy, seed, progress)
    return Validator(base.roles, base.columns, base.timescale, *learnt), residuals


def _touch_ups(sensors: VirtualSensors, healthy: Healthy, seed: int, progress: Progress) -> tuple[TouchUp | None, ...]:
    rows = np.flatnonzero(healthy.usable)
    picked = np.zeros(len(healthy.usable), bool)
    picked[rows[:: 1 + len(rows) // MOST_ROWS]] = True
    features = np.concatenate([features[picked[block]] for _, block, features in healthy.features(sensors.signals)])
    # Trees cannot be carried over from earlier logs, so they count for less where those make up most rows.
    trust = min(1.5 * len(rows) / sensors.grams[:, -1, -1].sum(), 1.0)
    readings = healthy.rows.values[picked, : len(healthy.roles.temperatures)]
    return fit_touch_ups(sensors, features, readings, trust, seed, progress)


def _taught(familiarity: Familiarity, healthy: Healthy, signals: Signals) -> Familiarity:
    _, step_s, values = healthy.rows
    return familiarity.taught(signals.advance(signals.start(), values), values, step_s / healthy.timescale.tick_s)


def _shifted(sensors: VirtualSensors, new: Floats, temperatures: int) -> Floats:
    """The old Gram matrices as if each temperature had had the offset that best explains the new mean residuals."""
    scale, centre = sensors.signals.scale, sensors.signals.centre
    views = np.flatnonzero(sensors.target < temperatures)
    target, mean = sensors.target[views], new[-1] / new[-1, -1]
    residuals = mean[target * DEPTH] * scale[target] + centre[target] - sensors.weights[views, 0] @ mean
    effects = np.eye(temperatures)[target] - sensors.gains(sensors.weights[views, 0])[:, :temperatures]
    trust = 1 / (sensors.errors[views] + 0.1)
    offsets = np.linalg.lstsq(effects * trust[:, None], residuals * trust)[0]
    shift = np.eye(len(mean))
    shift[: temperatures * DEPTH : DEPTH, -1] = offsets / scale[:temperatures]
    return shift @ sensors.grams @ shift.T


def _sections(logs: Sequence[Rows], roles: Roles) -> list[Roles]:
    """The whole machine, or else sets of temperatures that move alike, each with all the causes."""
    count = len(roles.temperatures)
    if count <= MOST_TOGETHER:
        return [replace(roles, reasons={})]
    from scipy.cluster.hierarchy import leaves_list, linkage

    stride = 1 + sum(len(log.time) for log in logs) // SAMPLE_ROWS
    readings = np.concatenate([log.values[::stride, :count] for log in logs])
    shapes = np.nan_to_num((readings - np.nanmean(readings, axis=0)) / (np.nanstd(readings, axis=0) + 1e-9))
    order: Ints = leaves_list(linkage(shapes.T, "ward"))
    sections: list[Roles] = []
    for part in np.array_split(order, -(-count // (MOST_TOGETHER // 2))):
        names = tuple(roles.temperatures[number] for number in sorted(part))
        section = replace(roles, temperatures=names, reasons={})
        sections.append(replace(section, watched=(), current=None) if sections else section)
    return sections
