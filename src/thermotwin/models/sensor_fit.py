"""Learning virtual sensors, and the groups of temperatures that heat together, from fold Gram matrices."""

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


def fit_sensors(
    signals: Signals, grams: Floats, roles: Roles, groups: list[list[int]] | None, progress: Progress
) -> tuple[VirtualSensors, Floats]:
    """The virtual sensors, and their weights as learnt without each fold: views × folds × (features + 1)."""
    folds = Folds(grams, unity_prior(signals))
    channels, sensors = len(roles.channels), len(roles.temperatures)
    number = np.arange(channels)
    is_sensor, explains = number < sensors, number < sensors + len(roles.causes)
    causes = explains & ~is_sensor

    # A command is known and needs no estimate. What is merely watched is explained by the causes alone.
    own = [
        explains & (number != n) if name in (*roles.temperatures, *roles.inputs) else causes
        for n, name in enumerate(roles.channels)
    ]
    views = [
        (n, -1, sees & (name not in roles.heaters))
        for n, (name, sees) in enumerate(zip(roles.channels, own, strict=True))
    ]
    whole = [(n, 0, causes) for n in range(sensors)] if sensors > 1 else []
    fits = {view[:2]: _fit(folds, signals, view[0], view[2]) for view in whole}
    views += whole
    if groups is None:
        groups = _groups(folds, list(fits.values())) if sensors > 2 else []
    for group, members in enumerate(groups, start=1):
        views += [(n, group, explains & ~np.isin(number, members)) for n in members]
    for done, (target, group, sees) in enumerate(views):
        progress("Learning virtual sensors", done / len(views))
        if (target, group) not in fits:
            fits[target, group] = _fit(folds, signals, target, sees)

    target, group, sees = (np.array(column) for column in zip(*views, strict=True))
    weights = np.array([fits[view[:2]].weights for view in views]) * signals.scale[target, None, None]
    weights[..., -1] += signals.centre[target, None]
    errors = np.sqrt([fits[view[:2]].error for view in views]) * signals.scale[target]
    kept = np.concatenate(
        [weights[:, -1:], main_spreads((weights[:, :-1] - weights[:, -1:]) / np.sqrt(len(grams)), grams)], axis=1
    )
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
