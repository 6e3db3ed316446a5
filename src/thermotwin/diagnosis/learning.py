"""`fit`: from healthy logs to a `Monitor`."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Literal

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import listed
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.diagnosis.healthy import LEAST_ROWS
from thermotwin.diagnosis.heater_paper import learn_detector
from thermotwin.diagnosis.heaters import fit_locator
from thermotwin.diagnosis.intake import as_logs, rows_of
from thermotwin.diagnosis.monitor import Monitor, checked_limits
from thermotwin.diagnosis.sampling import continued, sample
from thermotwin.diagnosis.three_sigma import ThreeSigma
from thermotwin.diagnosis.twin import Twin
from thermotwin.diagnosis.validator_fit import fit_validators, has_changed, refit
from thermotwin.learners.ensemble import Narx
from thermotwin.models.forecast.catalog import fit_forecaster, for_changed_machine
from thermotwin.models.forecast.methods import method_of
from thermotwin.models.glitches import glitches
from thermotwin.models.heaters.recipe import Detector
from thermotwin.models.narx import fit_narx, reweight
from thermotwin.models.signals import is_thermal
from thermotwin.models.sttr.dataset import with_rare_channel
from thermotwin.models.sttr.predictor import SttrPredictor
from thermotwin.models.sttr.recipe import Sttr
from thermotwin.models.suggest import Names, suggest_roles

Rule = Literal["default", "three-sigma"]

MOST_TEMPERATURES, MOST_OTHERS = 2000, 100
LEAST_TIME_CONSTANTS = 10  # a shorter history has seen each way of running once at most
STEADY_SHARE = 0.1  # of its magnitude: a load that varied by less cannot show what it does


def fit(
    logs: Log | Iterable[Log],
    *,
    temperatures: Names = None,
    inputs: Names = None,
    watched: Names = None,
    heaters: Mapping[str, str] | None = None,
    current: str | None = None,
    limits: Mapping[str, float] | None = None,
    horizon: float | None = None,
    base: Monitor | None = None,
    changed: bool = False,
    learner: str | Narx = "default",
    rule: Rule = "default",
    forecaster: str | Sttr | None = None,
    detector: str | Detector = "default",
    seed: int = 0,
    progress: Progress = silent,
    executor: Executor | None = None,
) -> Monitor:
    """Learn a machine from its healthy logs.

    With no roles given, they are taken from the channels' names and units; `monitor.roles` shows them.

    Args:
        logs: One log, several, or the chunks of a history larger than memory.
        temperatures: Sensors that have thermal mass. Once these are given, no other role is guessed.
        inputs: Causes, such as load and ambient temperature.
        watched: Other measurements, whose anomalies count.
        heaters: Each heater's command, and the sensor of its zone.
        current: The heaters' bus current.
        limits: High limits, in the logs' units.
        horizon: Seconds to forecast. With limits and no horizon, about one thermal time constant.
        base: A monitor to build on. Its roles, limits and methods are kept, and so is what it learnt.
        changed: With `base`: the machine was repaired, or these logs are of another unit of the same type.
            This is also assumed where the logs plainly contradict `base`.
        learner: One of the converter paper's learners, by name or with its settings, for the estimates.
        rule: "three-sigma" for the converter paper's rule in place of the default verdicts.
        forecaster: "default", or a paper's by name or with its settings. If None, only a limit or a horizon adds one.
        detector: One of the heater paper's open-heater detectors, by name or with its settings.
        seed: Of every random choice.
        progress: Called with what is being done, and the share of it that is finished.
        executor: Where the inverter paper's feature selection runs its partitions.
    """
    if rule not in ("default", "three-sigma"):
        raise InputError(f"There is no rule {rule!r}. Choose default or three-sigma.")
    narx = None if learner == "default" else Narx(learner) if isinstance(learner, str) else learner
    recipe = None if detector == "default" else Detector(detector) if isinstance(detector, str) else detector
    method = "default" if forecaster is None else forecaster
    method_of(method)  # a wrong name is refused before the long work
    kept, total = sample(as_logs(logs))
    if total < LEAST_ROWS:
        raise InputError(f"The healthy logs have {total} rows, and learning needs {LEAST_ROWS}. Give a longer log.")
    given = {"temperatures": temperatures, "inputs": inputs, "watched": watched, "heaters": heaters, "current": current}
    roles = _roles(kept, given, base, changed)
    if isinstance(forecaster, Sttr) and not base:
        roles = with_rare_channel(roles, kept, forecaster)
    limits = checked_limits(limits or {}, roles)
    healthy = continued([rows_of(log, roles) for log in kept])
    remarks = _clean(healthy, roles)
    if not base:  # a short, steady log that only adds to a model may rightly hold one reading
        _check_alive(healthy, roles)

    if recipe and not roles.heaters:
        raise InputError("A heater detector needs heaters. Name each command and its sensor, such as --heater u1=t1.")
    if base and not changed and any(has_changed(validator, healthy) for validator in base.twin.validators):
        changed = True
        remarks.append(
            "Under familiar loads these logs contradict the earlier model, so the machine is taken to have changed, "
            "or to be another unit. The new logs set what is normal."
        )
    if (rows := sum(len(log.time) for log in healthy)) < total:
        remarks.append(f"It learnt from {rows:,} of the {total:,} rows, in stretches spread evenly over them.")

    twin, residuals = _validating(healthy, roles, base, changed, seed, progress)
    sources = dict.fromkeys([*twin.sources, *(log.source for log in kept)])
    twin = replace(twin, sources=tuple(sources), rows=twin.rows + rows, remarks=(*remarks, *twin.remarks))
    twin = Monitor(twin).with_limits(limits).twin
    if narx or (base and base.twin.narx):
        twin, residuals = _with_narx(twin, healthy, narx, base, seed, progress)
    if rule == "three-sigma" or (base and base.twin.three_sigma):
        period_s = twin.validators[0].timescale.period_s
        twin = replace(twin, three_sigma=ThreeSigma.fit(roles.temperatures, residuals, period_s))
    if roles.heaters:
        twin = _with_heaters(twin, healthy, recipe, changed, seed, progress)
    limited = set(twin.limits) & set(roles.temperatures)
    errors_c = np.array([np.sqrt(np.nanmean(each**2)) for each in residuals])
    if horizon is not None or forecaster or (limited and not twin.forecaster):
        ahead = fit_forecaster(
            healthy, roles, horizon, name=method, stand_in_error_c=errors_c, seed=seed, progress=progress,
            executor=executor,
        )  # fmt: skip
        said = ahead.predictor.remarks if isinstance(ahead.predictor, SttrPredictor) else ()
        twin = replace(twin, forecaster=ahead, remarks=(*twin.remarks, *said))
    elif changed and twin.forecaster:
        twin = replace(twin, forecaster=for_changed_machine(twin.forecaster, healthy, roles, errors_c, seed, progress))
    return Monitor(twin)


def _validating(
    logs: Sequence[Rows], roles: Roles, base: Monitor | None, changed: bool, seed: int, progress: Progress
) -> tuple[Twin, list[Floats]]:
    """A twin with its validators, and all else that `base` had; and each temperature's cross-validated residuals."""
    if base:
        learnt = [refit(validator, logs, changed, seed, progress) for validator in base.twin.validators]
        twin = replace(base.twin, validators=tuple(validator for validator, _ in learnt), remarks=())
    else:
        learnt = fit_validators(logs, roles, seed, progress)
        twin = Twin(roles, tuple(validator for validator, _ in learnt))
        twin = replace(twin, remarks=tuple(_shortcomings(logs, twin)))
    by_name = {
        name: column for part, misses in learnt for name, column in zip(part.roles.temperatures, misses.T, strict=True)
    }
    return twin, [by_name[name] for name in roles.temperatures]


def _with_heaters(
    twin: Twin, logs: Sequence[Rows], recipe: Detector | None, changed: bool, seed: int, progress: Progress
) -> Twin:
    if recipe:
        detector, said = learn_detector(recipe, logs, twin.roles, seed, progress)
        return replace(twin, locator=None, detector=detector, remarks=(*twin.remarks, *said))
    if twin.detector:
        return twin
    progress("Learning the heaters", 0.0)
    locator, said = fit_locator(logs, twin.roles, twin.locator, changed)
    return replace(twin, locator=locator, remarks=(*twin.remarks, *said))


def _roles(logs: Sequence[Log], given: Mapping[str, object], base: Monitor | None, changed: bool) -> Roles:
    if base:
        if named := [role for role, names in given.items() if names]:
            raise InputError(f"A model that is built on keeps its roles. Leave out {listed(named)}, or learn afresh.")
        return base.roles
    if changed:
        raise InputError("A machine can only have changed from an earlier model. Give that model too.")
    roles = suggest_roles(logs, **given)  # type: ignore[arg-type]
    others = len(roles.channels) - len(roles.temperatures)
    if len(roles.temperatures) > MOST_TEMPERATURES or others > MOST_OTHERS:
        raise InputError(
            f"A model takes up to {MOST_TEMPERATURES} temperatures and {MOST_OTHERS} other channels, not "
            f"{len(roles.temperatures)} and {others}. Name fewer, or learn each part of the plant by itself."
        )
    return roles


def _clean(logs: Sequence[Rows], roles: Roles) -> list[str]:
    """Take glitches out of the logs, in place, and say how many there were."""
    counts: dict[str, int] = {}
    for column, name in enumerate(roles.channels):
        for log in logs if is_thermal(name, roles) else ():
            found = glitches(log.values[:, column])
            log.values[found, column] = np.nan
            counts[name] = counts.get(name, 0) + int(found.sum())
        if not any(np.isfinite(log.values[:, column]).any() for log in logs):
            raise InputError(
                f"{name} has no reading in the healthy logs. Leave it out, or give logs in which it works."
            )
    said = [f"{count:,} of {name}" for name, count in counts.items() if count]
    return [f"Readings that look like sensor glitches were left out of the learning: {listed(said)}."] if said else []


def _check_alive(logs: Sequence[Rows], roles: Roles) -> None:
    """A dead sensor's reading would be learnt as normal, and its repair taken for a fault."""
    for column, name in enumerate(roles.temperatures):
        readings = np.concatenate([log.values[:, column] for log in logs])
        if np.nanmin(readings) == np.nanmax(readings):
            raise InputError(
                f"{name} never changes in the healthy logs, so it may be dead or stuck. "
                "Leave it out, or give logs in which it varies."
            )


def _shortcomings(logs: Sequence[Rows], twin: Twin) -> list[str]:
    """Ways in which the logs are too short or too steady to learn from."""
    roles, timescale, remarks = twin.roles, twin.validators[0].timescale, []
    span_s = sum(len(log.time) for log in logs) * timescale.period_s
    if span_s < LEAST_TIME_CONSTANTS * timescale.time_constant_s:
        remarks.append(
            f"The healthy logs cover {duration_text(span_s)}, less than {LEAST_TIME_CONSTANTS} of the machine's time "
            f"constants of about {duration_text(timescale.time_constant_s)}. Ways of running that they lack may look "
            "like faults: add more healthy logs when you have them."
        )
    steady = []
    for name in (name for name in roles.causes if not is_thermal(name, roles)):
        low, high = np.nanquantile(
            np.concatenate([log.values[:, roles.channels.index(name)] for log in logs]), [0.02, 0.98]
        )
        steady += [name] * bool(high - low <= STEADY_SHARE * max(abs(low), abs(high)))
    if steady:
        remarks.append(
            f"{listed(steady)} hardly varied, so what a change does is unknown and the bands will be wide after one. "
            "Add healthy logs at other loads."
        )
    if not roles.causes:
        remarks.append("No input explains the temperatures, so a harder load can look like overheating. Name a load.")
    return remarks


def _with_narx(
    twin: Twin, logs: Sequence[Rows], settings: Narx | None, base: Monitor | None, seed: int, progress: Progress
) -> tuple[Twin, list[Floats]]:
    if base and base.twin.narx and not settings:
        sensors, residuals = reweight(base.twin.narx, logs, twin.roles)
    else:
        sensors, residuals = fit_narx(logs, twin.roles, settings or Narx(), seed=seed, progress=progress)
    errors = tuple(float(np.sqrt(np.nanmean(each**2))) for each in residuals)
    return replace(twin, narx=sensors, narx_errors=errors), residuals
