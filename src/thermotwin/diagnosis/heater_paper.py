"""The heater paper's detectors as a stage of the monitor, in place of the default locator."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.errors import InputError
from thermotwin.core.event import Ledger
from thermotwin.core.log import Log
from thermotwin.core.names import listed
from thermotwin.core.progress import Progress
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale
from thermotwin.diagnosis.heater_events import Announcer
from thermotwin.diagnosis.heaters import fit_locator
from thermotwin.diagnosis.intake import rows_of
from thermotwin.diagnosis.sampling import continued
from thermotwin.models.heaters.minute_fit import Labelled, fit_detector, outputs_for, simulate_faults
from thermotwin.models.heaters.minutes import CUTOFF, Averager, MinuteDetector
from thermotwin.models.heaters.recipe import Detector

LABEL = "open:{}"  # the column that is 1 while a heater is open


def labelled_rows(logs: Sequence[Log], roles: Roles, needs_labels: bool = True) -> Labelled:
    """The logs as one run of rows. A heater with no column of labels was never open."""
    columns = [LABEL.format(heater) for heater in roles.heaters]
    if needs_labels and not any(column in log for log in logs for column in columns):
        raise InputError(
            f"{listed(log.source for log in logs)} has no labels. Add a column such as {columns[0]!r} for each heater "
            "that was opened: 1 while it is open, and else 0."
        )
    opened = [
        np.column_stack([log[column] > 0.5 if column in log else np.zeros(len(log), bool) for column in columns])
        for log in logs
    ]
    runs = continued([rows_of(log, roles) for log in logs])
    return Labelled(Rows(*map(np.concatenate, zip(*runs, strict=True))), np.concatenate(opened))


def learn_detector(
    recipe: Detector, healthy: Sequence[Rows], roles: Roles, seed: int, progress: Progress
) -> tuple[MinuteDetector, list[str]]:
    """The detector, and remarks on it."""
    output_of = outputs_for(recipe, len(roles.heaters))
    if recipe.name == "rule":
        return MinuteDetector("rule", output_of, recipe.threshold_c), []
    if recipe.labelled:
        examples, source = labelled_rows(recipe.labelled, roles, recipe.labels == "truth"), "labelled logs"
    else:
        locator, _ = fit_locator(healthy, roles)
        if locator is None or locator.zones.pooled:
            raise InputError(
                "The healthy logs do not show what each heater does, so no faults can be simulated to train on. Add a "
                "log in which each command varies by itself, or give labelled logs."
            )
        examples, source = simulate_faults(locator.zones, healthy, output_of, seed), "simulated faults"
    detector, accuracy = fit_detector(recipe, examples, roles, seed, progress)
    return detector, [
        f"The {recipe.name} heater detector was trained on {source}, and matches the labels of {accuracy:.1%} of their "
        "last fifth's minutes. Most minutes have no fault: `thermotwin evaluate heaters` counts the faults found."
    ]


class Detecting:
    """A detector at work. A minute's verdict stands from its end until the end of the next."""

    def __init__(self, detector: MinuteDetector, roles: Roles, ledger: Ledger, scales: Mapping[str, Scale]) -> None:
        self.detector, self.sensors, self.scales = detector, list(roles.heaters.values()), scales
        self.averager, self.announcer = Averager(roles), Announcer(list(roles.heaters), ledger)
        self.opened = np.zeros(len(roles.heaters), bool)

    def advance(self, rows: Rows) -> Bools:
        """Rows × heaters: which are called open."""
        minutes = self.averager.advance(rows)
        verdicts = self.opened[None]
        if len(minutes.row):
            scores = self.detector.scores(minutes)
            verdicts = np.concatenate([verdicts, scores > self.detector.cutoff])
            for minute in np.flatnonzero(np.diff(verdicts, axis=0).any(axis=1)):
                opened = frozenset(np.flatnonzero(verdicts[minute + 1]).tolist())
                self.announcer.tell(
                    float(rows.time[minutes.row[minute]]), opened, partial(self._evidence, scores[minute])
                )
        self.opened = verdicts[-1]
        return verdicts[np.searchsorted(minutes.row, np.arange(len(rows.time)), side="right")]

    def _evidence(self, scores: Floats, heaters: list[int]) -> str:
        score, name = scores[heaters].min(), self.detector.name
        if self.detector.classifier:
            return f"From the last minute's mean readings, the {name} detector rates this {score:.2f}, over {CUTOFF}."
        scale = self.scales[self.sensors[heaters[0]]]
        moved, limit = (f"{size * scale.per_celsius:.2f} {scale.symbol}" for size in (score, self.detector.threshold_c))
        return (
            f"A one-minute mean of {listed(self.sensors[heater] for heater in heaters)} moved by {moved} or more, over "
            f"the rule's {limit}. A heat-up or a new set point does that too."
        )
