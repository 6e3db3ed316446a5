"""Which channels each estimate may use, given what is believed, and the weights and limits that follow."""

from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.diagnosis.records import Records, table
from thermotwin.diagnosis.signs import WITNESSES
from thermotwin.models.signals import ROOM_C
from thermotwin.models.virtual_sensors import Linear, VirtualSensors, linear

LOST_CHANNEL_RMS = 5.0  # a limit widens by this many times the error that losing channels adds
START_RMS = (5.0, 3.0)  # for a watched channel, and for a temperature, whose limit has a floor as well


class SignWiring(NamedTuple):
    estimates: Linear  # channels × (1 + WITNESSES)
    channels: Records  # signs.CHANNEL
    peaks: Records  # signs.PEAKS


class ScoreWiring(NamedTuple):
    outputs: Linear  # views × scores.OUTPUTS
    views: Records  # scores.VIEW
    weights: Floats  # of the views' estimates


def sign_weights(sensors: VirtualSensors, unusable: Bools) -> Floats:
    """Each channel's estimate from the channels usable to it, and then without each of its main peers in turn."""
    count = len(unusable)
    peers = np.argsort(-sensors.reliance * ~unusable, axis=1, kind="stable")
    lost = np.repeat(unusable[:, None], 1 + WITNESSES, axis=1)
    for witness in range(min(WITNESSES, count)):
        lost[range(count), 1 + witness, peers[:, witness]] = True
    weights, _ = sensors.without(np.repeat(np.arange(count), 1 + WITNESSES), lost.reshape(-1, count), validate=False)
    return weights[:, 0].reshape(count, 1 + WITNESSES, -1)


def wire_signs(
    sensors: VirtualSensors, channels: Records, peaks: Records, unusable: Bools, suspect: Bools
) -> SignWiring:
    """The more a channel's estimate has lost, the more of its healthy changes come as a surprise."""
    _, added = sensors.without(np.arange(len(unusable)), unusable)
    channels, (explained, unexplained) = channels.copy(), peaks.copy()
    blind = np.minimum(added / (channels["error"] + 1e-12), 1)[:, None]
    table(explained)[:-1] += blind * np.maximum(table(unexplained)[:-1] - table(explained)[:-1], 0)
    channels["error"] = np.hypot(channels["error"], added)
    explained["move"] = np.hypot(explained["move"], 2 * added)
    explained["frozen_s"] *= np.where(suspect[channels["peer"]], 3, 1)  # it may be right not to follow that peer
    return SignWiring(linear(sign_weights(sensors, unusable)), channels, explained)


def wire_scores(sensors: VirtualSensors, views: Records, broken: Bools, odd: Bools, sinking: Bools) -> ScoreWiring:
    """No view uses a broken or odd channel, but a stand-in follows those that run hot: it must not hide heat."""
    stands_in = broken[sensors.target] & (sensors.group < 0)
    lost = broken | np.where(stands_in[:, None], sinking, odd)
    weights, added = sensors.without(np.arange(len(views)), lost)
    views = views.copy()
    views["active"] &= ~broken[sensors.target]
    views["limit"] = np.hypot(views["limit"], LOST_CHANNEL_RMS * added[:, None])
    views["start"] = sensors.start_errors(weights[:, 0])
    views["start"] *= np.where(np.isnan(views["low"][sensors.target]), *START_RMS)[:, None, None] ** 2

    # Unfamiliar loads can upset two things: how far a sensor stands from the closest temperature that its view may
    # use, and how far the estimate departs from simply following that temperature.
    apart = np.where(sensors.sees & ~lost, sensors.apart[sensors.target], np.inf)
    closest, anchored, usual = apart.argmin(axis=1), np.isfinite(apart.min(axis=1)), sensors.usual[sensors.target]
    views["stake"] = np.where(
        anchored, apart.min(axis=1), np.abs(usual - ROOM_C * sensors.signals.thermal[sensors.target])
    )
    views["anchored"] = anchored & np.isfinite(views["low"][closest])
    departures = weights[:, 0] - sensors.levels[closest] * anchored[:, None]
    departures[:, -1] -= usual
    return ScoreWiring(linear(np.hstack([weights, departures[:, None]])), views, weights[:, 0])
