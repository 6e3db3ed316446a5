"""Which channels each estimate may use, given what is believed, and the weights and limits that follow."""

from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.records import Records
from thermotwin.diagnosis.signs import WITNESSES
from thermotwin.models.familiarity import whitening
from thermotwin.models.signals import DEPTH
from thermotwin.models.virtual_sensors import Linear, VirtualSensors, linear

LOST_CHANNEL_RMS = 8.0  # a limit widens by this many times the error that losing channels adds


class Wiring(NamedTuple):
    for_signs: Linear  # channels × (1 + WITNESSES) estimates
    for_scores: Linear  # each view's estimate and spreads, then the whitened loads
    views: Records  # scores.VIEW
    weights: Floats  # of the views


def causes_of(roles: Roles) -> Bools:
    return np.isin(roles.channels, roles.causes)


def sign_weights(sensors: VirtualSensors, broken: Bools) -> Floats:
    """Each channel's estimate from all sound channels, and then without each of its main peers in turn."""
    count = len(broken)
    peers = np.argsort(-sensors.reliance * ~broken, axis=1, kind="stable")
    lost = np.tile(broken, (count, 1 + WITNESSES, 1))
    for witness in range(min(WITNESSES, count)):
        lost[range(count), 1 + witness, peers[:, witness]] = True
    weights, _ = sensors.without(np.repeat(np.arange(count), 1 + WITNESSES), lost.reshape(-1, count))
    return weights[:, 0].reshape(count, 1 + WITNESSES, -1)


def wire(sensors: VirtualSensors, views: Records, roles: Roles, broken: Bools, suspect: Bools, hot: Bools) -> Wiring:
    """Nothing is estimated from a broken or suspect channel. Only a broken sensor's stand-in follows hot ones."""
    stands_in = broken[sensors.target] & (sensors.group < 0)
    weights, added = sensors.without(np.arange(len(views)), broken | suspect | (hot & ~stands_in[:, None]))
    views = views.copy()
    views["active"] &= ~broken[sensors.target]
    views["limit"] = np.hypot(views["limit"], LOST_CHANNEL_RMS * added[:, None])
    # A lag starts at the first reading, so its difference from its neighbour starts at 0 and not at a usual size.
    for lag in range(1, DEPTH):
        slopes = weights[:, 0, lag:-1:DEPTH]
        views["start"][:, lag] = np.sqrt(np.abs((slopes @ sensors.covariance[lag::DEPTH, lag::DEPTH] * slopes).sum(1)))
    outputs = np.vstack([*weights, whitening(sensors, causes_of(roles) & ~broken)])
    return Wiring(linear(sign_weights(sensors, broken)), linear(outputs), views, weights)
