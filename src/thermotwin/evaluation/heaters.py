"""Open-heater detectors against the true state of the relays, on the last fifth of a labelled history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.event import Ledger
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.diagnosis.heater_paper import LABEL, Detecting, labelled_rows, learn_detector
from thermotwin.diagnosis.heaters import Locator, fit_locator
from thermotwin.diagnosis.intake import rows_of, scales_of
from thermotwin.machines.block import HEATERS, Block, commissioning, steady
from thermotwin.machines.machine import Spell, record
from thermotwin.models.heaters.minute_fit import LEAST_MINUTES, Labelled, split
from thermotwin.models.heaters.minutes import MINUTE_S, Averager, mostly
from thermotwin.models.heaters.recipe import NAMES, Detector
from thermotwin.models.suggest import suggest_roles

USUAL = ("default", *NAMES)
GRACE_S = 2 * MINUTE_S  # after a fault, in which a detector may still speak of it
SETTLED_S = 20_000.0
PAPER_MINUTES, PAPER_VOLTS, PAPER_APART_S = 1234, 15.0, (600, 1140)  # about 85 faults, as in its Table 2


@dataclass(frozen=True)
class Score:
    """Counts are of minutes, with a fault or without. A share with nothing to count is NaN."""

    detector: str
    accuracy: float  # minutes in which exactly the open heaters are named
    precision: float
    recall: float
    f1: float
    true_negatives: int
    false_positives: int
    false_negatives: int
    true_positives: int
    found: int  # faults whose heaters were all named, perhaps among others
    located: int  # and with no other
    median_delay_s: float  # until a fault was found
    longest_delay_s: float
    false_alarms: int  # with no fault in the last two minutes


@dataclass(frozen=True)
class Comparison:
    minutes: int  # tested on
    faults: int
    scores: list[Score]
    remarks: list[str]


def with_labels(log: Log, truth: Log) -> Log:
    """The log with the `open:COMMAND` columns of `truth`, whose rows hold until the next."""
    latest = np.searchsorted(truth.time, log.time + 1e-6) - 1
    labels = {name: truth[name][latest] * (latest >= 0) for name in truth.channels if _is_label(name)}
    return replace(log, columns={**log.columns, **labels})


def _is_label(name: str) -> bool:
    return name.startswith(LABEL.format(""))


def paper_experiment(
    minutes: int = PAPER_MINUTES, seed: int = 0, progress: Progress = silent
) -> tuple[list[Log], list[Log]]:
    """The simulated block, settled at 15 V, with each pair of heaters cut in turn; and two healthy hours of it."""
    rng, names, spells, start_s = np.random.default_rng(seed), list(HEATERS), list[Spell](), 0.0
    while (start_s := start_s + float(rng.integers(*PAPER_APART_S))) < minutes * MINUTE_S - GRACE_S:
        first = len(spells) % len(names)
        spells += [Spell(LABEL.format(name), start_s, start_s + MINUTE_S) for name in names[first : first + 2]]
    block = Block(seed)
    block.step(dict.fromkeys(HEATERS, PAPER_VOLTS), SETTLED_S)
    faulty = record(block, minutes * MINUTE_S, drive=steady(PAPER_VOLTS), spells=spells, progress=progress)
    return [with_labels(*faulty)], [record(Block(seed + 1), 7200, drive=commissioning(seed)).log]


def compare_detectors(
    logs: Sequence[Log],
    names: Sequence[str] = USUAL,
    recipes: Sequence[Detector] = (Detector(),),
    *,
    healthy: Sequence[Log] = (),
    simulated: bool = False,
    seed: int = 0,
    progress: Progress = silent,
    **given: Any,
) -> Comparison:
    """Each named detector, and each learner with each recipe's settings.

    The learners train on the first 70% of `logs`, or with `simulated` on faults laid over the healthy rows. Those are
    `healthy`, or else the rows of that 70% with no fault; the default learns from them alone. `given` are roles,
    as for `fit`.
    """
    readings = [replace(log, columns={n: log[n] for n in log.channels if not _is_label(n)}) for log in logs]
    roles = suggest_roles([*healthy, *readings], **given)
    if not roles.heaters:
        raise InputError("No channel is a heater. Name each command and its sensor, such as --heater u1=t1.")
    chosen = _chosen(names, [replace(recipe, labelled=() if simulated else logs) for recipe in recipes])
    trial = Trial(labelled_rows(logs, roles), roles)
    sound = [rows_of(log, roles) for log in healthy] or [trial.fault_free()]
    scores, remarks, scales = [], list[str](), scales_of(roles, {})
    for label, recipe in chosen.items():
        detector, _ = learn_detector(recipe, sound, roles, seed, progress)
        called = Detecting(detector, roles, Ledger(Clock()), scales).advance(trial.rows)
        scores.append(trial.score(label, called, called[trial.ends]))
    if "default" in names:
        progress("Locating open heaters", 0.0)
        locator, remarks = fit_locator(sound, roles)
        scores = [*(_default_scores(locator, trial, roles) if locator else ()), *scores]
    return Comparison(len(trial.ends) - trial.first_minute, len(trial.faults), scores, remarks)


def _default_scores(locator: Locator, trial: "Trial", roles: Roles) -> Iterator[Score]:
    """The paper's detectors see no current, so the default is also scored without."""
    views = {"default": trial.rows.values}
    if roles.current:
        views["default, no current"] = np.where(np.array(roles.channels) == roles.current, np.nan, trial.rows.values)
    for label, values in views.items():
        called = locator.start(roles, Ledger(Clock()), scales_of(roles, {})).advance(trial.rows._replace(values=values))
        yield trial.score(label, called, mostly(trial.rows.step_s, called))


def _chosen(names: Sequence[str], recipes: Sequence[Detector]) -> dict[str, Detector]:
    variants = (replace(recipe, name=name) for name in names if name != "default" for recipe in recipes)
    return {each.name if each.name == "rule" else f"{each.name}, {each.loss}": each for each in variants}


class Trial:
    """A detector runs through all the rows, and is scored on the test part."""

    def __init__(self, labelled: Labelled, roles: Roles) -> None:
        self.rows, self.opened = labelled
        self.ends = Averager(roles).advance(self.rows).row
        if len(self.ends) < LEAST_MINUTES:
            raise InputError(
                f"The logs have {len(self.ends)} minutes, and a comparison needs {LEAST_MINUTES}. Give more."
            )
        validation, self.first_minute = split(len(self.ends))
        self.training_rows, self.first_row = self.ends[validation - 1], self.ends[self.first_minute - 1]
        self.seconds = np.cumsum(np.minimum(self.rows.step_s, 1e6))
        self.faults = [row for row in _rises(self.opened) if row >= self.first_row]

    def fault_free(self) -> Rows:
        kept = np.flatnonzero(~self.opened[: self.training_rows].any(axis=1))
        step_s = np.where(np.diff(kept, prepend=-2) > 1, np.inf, self.rows.step_s[kept])
        return Rows(self.rows.time[kept], step_s, self.rows.values[kept])

    def score(self, detector: str, called: Bools, verdicts: Bools) -> Score:
        """`called` is what stands on each row, and `verdicts` what is said of each minute."""
        truth, verdicts = mostly(self.rows.step_s, self.opened)[self.first_minute :], verdicts[self.first_minute :]
        tn, fp, fn, tp = np.bincount(2 * truth.any(axis=1) + verdicts.any(axis=1), minlength=4).tolist()
        found, located = np.array([self._delays(row, called) for row in self.faults]).reshape(-1, 2).T
        found = found[np.isfinite(found)]
        last_fault_s = np.maximum.accumulate(np.where(self.opened.any(axis=1), self.seconds, -np.inf))
        false = [
            row for row in _rises(called) if row > self.first_row and self.seconds[row] - last_fault_s[row] > GRACE_S
        ]
        return Score(
            detector, float((truth == verdicts).all(axis=1).mean()), _share(tp, tp + fp), _share(tp, tp + fn),
            _share(2 * tp, 2 * tp + fp + fn), tn, fp, fn, tp, len(found), int(np.isfinite(located).sum()),
            _summary(np.median, found), _summary(np.max, found), len(false),
        )  # fmt: skip

    def _delays(self, row: int, called: Bools) -> tuple[float, float]:
        """Seconds until this fault's heaters are among those called open, and until they are the only ones."""
        heaters = self.opened[row]
        last = row + np.append((self.opened[row:] != heaters).any(axis=1), True).argmax() - 1
        span = slice(row, np.searchsorted(self.seconds, self.seconds[last] + GRACE_S, side="right"))
        delays = np.append(self.seconds[span] - self.seconds[row], np.inf)
        among, alone = called[span][:, heaters].all(axis=1), (called[span] == heaters).all(axis=1)
        return delays[np.append(among, True).argmax()], delays[np.append(alone, True).argmax()]


def _rises(states: Bools) -> list[int]:
    """The rows at which any column turns true."""
    return np.flatnonzero((np.diff(states.astype(np.int8), axis=0, prepend=0) > 0).any(axis=1)).tolist()


def _share(part: int, whole: int) -> float:
    return part / whole if whole else np.nan


def _summary(of: Any, delays: Floats) -> float:
    return float(of(delays)) if len(delays) else np.nan
