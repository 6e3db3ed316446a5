"""What a monitor finds on this machine: faults laid over healthy logs that it never learnt from."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.event import Event
from thermotwin.core.log import Log
from thermotwin.core.names import listed, match
from thermotwin.core.progress import Progress, silent
from thermotwin.core.units import scale_of
from thermotwin.diagnosis.monitor import Monitor
from thermotwin.diagnosis.results import Diagnosis
from thermotwin.evaluation.fault_trials import Kind, Stretch, in_alarm, naming
from thermotwin.machines.faults import SENSOR_FAULTS
from thermotwin.models.timescale import usual_step

SIZES_C = (0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 7.5, 10, 15, 20, 30)  # tried for the smallest fault found
SIZED: tuple[Kind, ...] = ("bias", "drift", "noise", "hotspot", "overheat", "masked")
LEAST_FAULT_ROWS = 20
LASTING = 10  # thermal time constants, by default
TOGETHER = 0.9  # the correlation from which sensors are taken to lie on one part


@dataclass(frozen=True)
class FaultPlan:
    """The faults to try. Sizes are in °C, whatever the log's unit."""

    size_c: float = 5.0  # of a bias, of a drift at its end, and of noise's standard deviation
    rise_c: float = 10.0  # of real heat at its end
    repeats: int = 5  # onsets, spread over the logs
    lasting_s: float | None = None  # None: ten thermal time constants, or a third of the longest log
    sensors: Sequence[str] = ()  # (): all
    groups: Sequence[Sequence[str]] = ()  # sensors that overheat together; (): those that move together

    def __post_init__(self) -> None:
        lasting_s = 1 if self.lasting_s is None else self.lasting_s
        if not all(0 < number < math.inf for number in (self.size_c, self.rise_c, lasting_s)):
            raise InputError("A fault's size, rise and duration must be numbers above 0.")
        if not 1 <= self.repeats <= 1000:
            raise InputError(f"Cannot try each fault {self.repeats} times. Give 1 to 1000 repeats.")
        if any(len(set(group)) < 2 for group in self.groups):
            raise InputError("A group needs two sensors or more. Heat under one sensor is always tried.")


@dataclass(frozen=True)
class FaultScore:
    """One kind of fault on one sensor or group. Each trial is right, undetermined, wrong or missed."""

    channels: tuple[str, ...]
    kind: Kind
    unit: str
    size: float | None
    trials: int
    right: int
    undetermined: int
    wrong: int
    delay_s: float | None  # the median, of those found
    smallest: float | None  # the least size found in every trial; None if the kind has no size, or none was

    @property
    def found(self) -> int:
        return self.right + self.undetermined + self.wrong


@dataclass(frozen=True)
class FalseAlarms:
    """On the logs as they are."""

    channel: str
    count: int
    share: float  # of the rows, in alarm


@dataclass(frozen=True, eq=False)
class FaultEvaluation:
    scores: list[FaultScore]
    false_alarms: list[FalseAlarms]
    clean: list[Diagnosis]  # of each log as it is
    tested_s: float
    lasting_s: float

    @property
    def events(self) -> list[Event]:
        return [event for diagnosis in self.clean for event in diagnosis.events]

    @property
    def unfamiliar(self) -> float:
        """The share of the rows under conditions that the monitor was never shown."""
        return float(np.concatenate([diagnosis.unfamiliar for diagnosis in self.clean]).mean())

    def to_dict(self) -> dict[str, Any]:
        return {
            "tested_s": self.tested_s,
            "lasting_s": self.lasting_s,
            "unfamiliar": self.unfamiliar,
            "faults": [asdict(score) | {"found": score.found} for score in self.scores],
            "false_alarms": [asdict(alarms) for alarms in self.false_alarms],
            "events": [event.to_dict() for event in self.events],
        }


def evaluate_faults(
    monitor: Monitor, logs: Sequence[Log], plan: FaultPlan | None = None, *, seed: int = 0, progress: Progress = silent
) -> FaultEvaluation:
    """`logs` are healthy, and the monitor has not learnt from them."""
    plan = plan or FaultPlan()
    if monitor.limits:  # a fault that happens to cross one has not been diagnosed
        monitor = Monitor(replace(monitor.twin, limits={}))
    clean = [monitor.diagnose(log) for log in logs]
    logs = [replace(each.log, time=_rising(each.log.time, monitor.period_s)) for each in clean]
    targets = _targets(monitor.roles.temperatures, logs, plan)
    stretches = _stretches(monitor, logs, plan, seed)
    scores = []
    for number, (kind, channels) in enumerate(targets):
        progress(f"Trying faults ({kind} on {listed(channels, 2)})", number / len(targets))
        scores.append(_score(stretches, kind, channels, plan))
    return FaultEvaluation(
        scores,
        [_false_alarms(name, clean) for name in monitor.roles.channels],
        clean,
        tested_s=sum(len(log) * _period_s(log) for log in logs if len(log) > 1),
        lasting_s=float(np.median([each.lasting_s for each in stretches])),
    )


def _rising(time: Floats, period_s: float) -> Floats:
    """Where the clock stood still or stepped back, one period passed."""
    steps = np.diff(time)
    return time if (steps > 0).all() else np.cumsum([time[0], *np.where(steps > 0, steps, period_s)])


def _period_s(log: Log) -> float:
    return usual_step(np.diff(log.time))


def _false_alarms(name: str, clean: Sequence[Diagnosis]) -> FalseAlarms:
    events = [naming(each.events, [name]) for each in clean]
    alarmed = [in_alarm(np.sort(each.log.time), mine) for each, mine in zip(clean, events, strict=True)]
    return FalseAlarms(name, sum(map(len, events)), float(np.concatenate(alarmed).mean()))


def _targets(temperatures: Sequence[str], logs: Sequence[Log], plan: FaultPlan) -> list[tuple[Kind, tuple[str, ...]]]:
    def known(names: Sequence[str]) -> tuple[str, ...]:
        found = match(names, temperatures)
        if strange := [name for name in names if name not in found]:
            raise InputError(f"{strange[0]!r} is not one of the model's temperatures: {listed(temperatures, 40)}.")
        return tuple(found.values())

    sensors = known(plan.sensors) or tuple(temperatures)
    groups = [*map(known, plan.groups)] or [each for each in _groups(temperatures, logs) if set(each) & set(sensors)]
    alone: tuple[Kind, ...] = (*SENSOR_FAULTS, "hotspot")
    together: tuple[Kind, ...] = ("overheat", "masked")
    return [(kind, (name,)) for name in sensors for kind in alone] + [(k, group) for group in groups for k in together]


def _groups(temperatures: Sequence[str], logs: Sequence[Log]) -> list[tuple[str, ...]]:
    """Sensors that all move together; or all of them, where no two do."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(temperatures) < 2:
        return []
    readings = np.ma.masked_invalid([np.concatenate([log[name] for log in logs]) for name in temperatures])
    centred = (readings - readings.mean(axis=1, keepdims=True)).filled(0)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
    apart = (1 - centred @ centred.T)[np.triu_indices(len(temperatures), 1)].clip(0)
    labels = fcluster(linkage(apart, "average"), 1 - TOGETHER, "distance")
    groups = [tuple(compress(temperatures, labels == label)) for label in dict.fromkeys(labels)]
    return [group for group in groups if len(group) > 1] or [tuple(temperatures)]


def _stretches(monitor: Monitor, logs: Sequence[Log], plan: FaultPlan, seed: int) -> list[Stretch]:
    """One from each equal part of the possible onsets. Healthy rows lead up to it, for half to twice its length."""
    longest = max(logs, key=len)
    if len(longest) < 3 * LEAST_FAULT_ROWS:
        raise InputError(
            f"Faults need a log of {3 * LEAST_FAULT_ROWS} rows to be tried on, and the longest has {len(longest)}. "
            "Give a longer log, or hold back more of it."
        )
    period_s = _period_s(longest)
    usual = np.clip(LASTING * monitor.time_constant_s / period_s, 5 * LEAST_FAULT_ROWS, None)
    rows = round(plan.lasting_s / period_s if plan.lasting_s else min(usual, len(longest) // 3))
    if not LEAST_FAULT_ROWS <= rows <= len(longest) // 2:
        raise InputError(
            f"A fault of {plan.lasting_s:g} s does not fit these logs. "
            f"Give {LEAST_FAULT_ROWS * period_s:g} to {len(longest) // 2 * period_s:g} s."
        )
    choices = np.cumsum([0, *(max(len(log) - rows - rows // 2, 0) for log in logs)])
    shares = (np.arange(plan.repeats) + np.random.default_rng(seed).random(plan.repeats)) / plan.repeats
    stretches = []
    for number, choice in enumerate((shares * choices[-1]).astype(int)):
        which = np.searchsorted(choices, choice, side="right") - 1
        onset = int(choice - choices[which]) + rows // 2
        first = max(onset - 2 * rows, 0)
        stretches.append(Stretch(monitor, logs[which].rows(slice(first, onset + rows)), onset - first, seed + number))
    return stretches


def _score(stretches: Sequence[Stretch], kind: Kind, channels: tuple[str, ...], plan: FaultPlan) -> FaultScore:
    scale = scale_of(stretches[0].log.units.get(channels[0]) or "°C")
    size = (plan.size_c if kind in SENSOR_FAULTS else plan.rise_c) * scale.per_celsius
    # Each of a group's sensors takes its turn as the first, which is the one that sticks.
    turns = [channels[n % len(channels) :] + channels[: n % len(channels)] for n in range(len(stretches))]
    cases = [(each, turn) for each, turn in zip(stretches, turns, strict=True) if each.suits(kind, turn, size)]
    outcomes = [stretch.trial(kind, turn, size) for stretch, turn in cases]
    answers = Counter(outcome.answer for outcome in outcomes)
    delays = [outcome.delay_s for outcome in outcomes if outcome.answer != "missed"]

    def always_found(tried: float) -> bool:
        return all(stretch.trial(kind, turn, tried).answer != "missed" for stretch, turn in cases)

    sizes = [float(each * scale.per_celsius) for each in SIZES_C] if kind in SIZED and cases else []
    return FaultScore(
        channels,
        kind,
        scale.symbol,
        size if kind in SIZED else None,
        len(outcomes),
        answers["right"],
        answers["undetermined"],
        answers["wrong"],
        delay_s=float(np.median(delays)) if delays else None,
        smallest=next(iter(sizes[bisect_left(sizes, True, key=always_found) :]), None),
    )
