"""Training the heater paper's detectors, on labelled logs or on faults that the twin simulates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints
from thermotwin.core.errors import InputError, require
from thermotwin.core.progress import Progress
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.learners.boosting import fit_xgboost
from thermotwin.models.heaters.minutes import MINUTE_S, Averager, Classifier, MinuteDetector, by_output, mostly
from thermotwin.models.heaters.recipe import Detector
from thermotwin.models.heaters.zones import ZoneModel, loss_of_heat

TRAINING_END, VALIDATION_END = 0.7, 0.8  # the paper's chronological split
LEAST_MINUTES, SIMULATED_MINUTES = 30, 3000
OPEN_S, APART_S = (60, 120), (300, 900)  # how long a simulated fault lasts, and the time to the next


class Labelled(NamedTuple):
    rows: Rows
    opened: Bools  # rows × heaters


def outputs_for(recipe: Detector, heaters: int) -> Ints:
    return np.arange(heaters) // (2 if recipe.outputs == "pairs" else 1)


def simulate_faults(zones: ZoneModel, healthy: Sequence[Rows], output_of: Ints, seed: int) -> Labelled:
    """The healthy logs over and over, less the heat of one output's heaters at a time. No controller responds."""
    rng, wiring, seconds = np.random.default_rng(seed), zones.wiring, 0.0
    parts: list[tuple[Floats, Floats, Floats, Bools]] = []
    while seconds < SIMULATED_MINUTES * MINUTE_S:
        log = healthy[len(parts) % len(healthy)]
        ticks = wiring.advance(wiring.start(), log.step_s, log.values)
        opened, tick = np.zeros((len(ticks.row), len(output_of)), bool), 0
        while (tick := tick + int(np.ceil(rng.uniform(*APART_S) / wiring.tick_s))) < len(opened):
            ticks_open = int(np.ceil(rng.uniform(*OPEN_S) / wiring.tick_s))
            opened[tick : tick + ticks_open] = output_of == rng.integers(output_of.max() + 1)
            tick += ticks_open
        powers = np.nan_to_num(ticks.values[:, len(wiring.zones) :][:, : len(output_of)])
        values = log.values[ticks.row]
        values[:, wiring.zones] = ticks.values[:, : len(wiring.zones)]
        values[:, wiring.zones] -= loss_of_heat(zones.readings, zones.drives, powers * opened)
        parts.append((log.time[ticks.row], np.where(np.isinf(ticks.spacing), np.inf, wiring.tick_s), values, opened))
        seconds += len(opened) * wiring.tick_s
    *rows, opened = map(np.concatenate, zip(*parts, strict=True))
    return Labelled(Rows(*rows), opened)


def fit_detector(
    recipe: Detector, examples: Labelled, roles: Roles, seed: int, progress: Progress
) -> tuple[MinuteDetector, float]:
    """A learner trained on the first 70% of the minutes, and its share of exact verdicts on the last 20%."""
    output_of = outputs_for(recipe, len(roles.heaters))
    rule, minutes = MinuteDetector("rule", output_of, recipe.threshold_c), Averager(roles).advance(examples.rows)
    opened = rule.verdicts(minutes) if recipe.labels == "rule" else mostly(examples.rows.step_s, examples.opened)
    labels, features = by_output(opened, output_of), minutes.changes if recipe.changes else minutes.means
    whole = np.flatnonzero(~np.isnan(features).any(axis=1))
    training, validation, test = np.split(whole, np.searchsorted(whole, split(len(labels))))
    if len(whole) < LEAST_MINUTES or not (len(validation) and len(test)):
        raise InputError(
            f"The labelled logs have {len(whole)} minutes with a reading of every zone, and training needs "
            f"{LEAST_MINUTES}, spread over them. Give longer ones."
        )
    if not labels[training].any():
        raise InputError(
            f"No heater is open for half a minute in the first {TRAINING_END:.0%} of the labelled logs, so there is "
            "nothing to train on. Give logs with earlier faults, or none to train on simulated ones."
        )
    centre, scale = features[training].mean(axis=0), np.maximum(features[training].std(axis=0), 1e-6)
    samples = [((features[part] - centre) / scale, labels[part].astype(float)) for part in (training, validation)]
    classifier = _train(recipe, samples, centre, scale, seed, progress)
    detector = replace(rule, name=recipe.name, classifier=classifier)
    verdicts = detector.verdicts(minutes)[test]
    return detector, float((by_output(verdicts, output_of) == labels[test]).all(axis=1).mean())


def split(minutes: int) -> tuple[int, int]:
    """The first minute of the validation part, and of the test part."""
    return round(TRAINING_END * minutes), round(VALIDATION_END * minutes)


def _train(
    recipe: Detector, samples: list[tuple[Floats, Floats]], centre: Floats, scale: Floats, seed: int, progress: Progress
) -> Classifier:
    if recipe.name == "xgboost":
        forest = fit_xgboost(*samples[0], recipe.loss, seed, progress)
        return Classifier(forest, centre, scale, recipe.loss != "mse", recipe.changes)
    networks = require("thermotwin.learners.deep.classifiers", "deep")
    network = networks.fit_classifier(recipe.name, *samples, recipe.loss, recipe.epochs, seed, progress)
    return Classifier(network, centre, scale, recipe.loss == "bce-logits", recipe.changes)
