"""Learning virtual sensors, and the groups of temperatures that heat together, from fold Gram matrices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.progress import Progress
from thermotwin.core.roles import Roles
from thermotwin.learners.ridge import PENALTIES, Fit, Folds
from thermotwin.models.signals import DEPTH, Signals
from thermotwin.models.virtual_sensors import VirtualSensors, main_spreads, unity_prior

DEPTHS = (2, 4, DEPTH)
MOST_SIGNALS = 16  # in any one fit; of more, those that a first fit leans on most are kept
GROUP_CONTRAST = 1.3  # a cluster is a group when the next join is this much looser


class View(NamedTuple):
    target: int
    group: int
    sees: Bools


def choose_views(signals: Signals, grams: Floats, roles: Roles, climbing: Bools) -> list[View]:
    """Each channel from all that may explain it, then each group's members from outside it; group 0 is the whole.

    A temperature that was still `climbing` as every log ended tells the time more than the heat, so only its like
    may use it.
    """
    sensors, number = len(roles.temperatures), np.arange(len(roles.channels))
    causes = np.isin(roles.channels, roles.causes)

    def view(target: int, group: int, members: list[int]) -> View:
        usable = (causes | (number < sensors)) & (~climbing | climbing[target])
        return View(target, group, usable & ~np.isin(number, members))

    everything = list(range(sensors))
    views = [view(n, -1, [n]) for n in range(sensors + len(roles.inputs))]
    # A command is known and needs no estimate. What is merely watched is explained by the causes alone.
    views += [View(n, -1, causes & ~causes[n]) for n in number[len(views) :].tolist()]
    groups = [everything] if sensors > 1 else []
    if sensors > 2:
        folds = Folds(grams, unity_prior(signals))
        groups += _groups(folds, [_fit(folds, signals, n, causes) for n in everything])
    return views + [view(n, group, members) for group, members in enumerate(groups) for n in members]


def fit_sensors(
    signals: Signals, blends: Sequence[Floats], views: list[View], progress: Progress
) -> tuple[VirtualSensors, Floats]:
    """The virtual sensors, and their weights as learnt without each fold: views × folds × (features + 1).

    `blends` are Gram matrices by fold. Of several, which mix old and new logs in falling proportion, the first is
    kept, and each view averages its fits to all of them by how they do on the middle one.
    """
    grams, all_folds, fits = blends[0], [Folds(blend, unity_prior(signals)) for blend in blends], []
    judge = all_folds[len(blends) // 2]
    for done, (channel, _, usable) in enumerate(views):
        progress("Learning virtual sensors", done / len(views))
        judged = [judge.average(channel * DEPTH, [_fit(folds, signals, channel, usable)]) for folds in all_folds]
        fits.append(all_folds[0].average(channel * DEPTH, judged))
    target, group, sees = (np.array(column) for column in zip(*views, strict=True))
    weights = np.array([fit.weights for fit in fits]) * signals.scale[target, None, None]
    weights[..., -1] += signals.centre[target, None]
    errors = np.sqrt([fit.error for fit in fits]) * signals.scale[target]
    spreads = main_spreads((weights[:, :-1] - weights[:, -1:]) / np.sqrt(len(grams)), grams)
    kept = np.concatenate([weights[:, -1:], spreads], axis=1)
    return VirtualSensors(signals, grams, target, group, sees, kept, errors), weights[:, :-1]


def _fit(folds: Folds, signals: Signals, channel: int, sees: Bools) -> Fit:
    """The average of many small fits, which beats any one of them and is still a single vector of weights."""
    target = channel * DEPTH
    banks = [np.arange(DEPTH) + DEPTH * signal for signal in np.flatnonzero(sees[signals.channel])]
    if not banks:
        return folds.fit(target, np.empty(0, np.int64))
    fits = folds.greedy(target, banks) + folds.greedy(target, [bank[:3] for bank in banks])
    if len(banks) > MOST_SIGNALS:
        fits.append(folds.fit(target, np.concatenate(banks), np.array([3e-3])))
        banks = [banks[n] for n in np.argsort(-folds.reliance(banks, fits[-1]), kind="stable")[:MOST_SIGNALS]]
    fits += [folds.fit(target, np.concatenate([bank[:depth] for bank in banks]), PENALTIES) for depth in DEPTHS]
    for _ in range(2):
        fits.append(folds.reweighted(target, banks, fits[-1]))
    return folds.average(target, fits)


def _groups(folds: Folds, fits: list[Fit]) -> list[list[int]]:
    """Clusters of sensors that the loads alone miss in the same way, short of the whole machine."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    count = len(fits)
    misses = np.array([fit.weights[-1, :-1] for fit in fits])
    misses[range(count), np.arange(count) * DEPTH] -= 1
    shared = misses @ folds.covariances[-1] @ misses.T
    spread = np.sqrt(np.diag(shared)) + 1e-9
    distance = np.sqrt(np.clip(1 - shared / np.outer(spread, spread), 0, None))
    joins = linkage(squareform(distance, checks=False), "average")
    members, heights, groups = [[n] for n in range(count)], [0.0] * count, []
    for left, right, height, _ in joins:
        sides = int(left), int(right)
        groups += [members[side] for side in sides if side >= count and height > GROUP_CONTRAST * heights[side]]
        members.append(sorted(members[sides[0]] + members[sides[1]]))
        heights.append(height)
    return groups
