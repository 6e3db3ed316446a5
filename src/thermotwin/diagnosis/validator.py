"""What the default diagnosis has learnt about one set of channels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thermotwin.core.arrays import Bools, Ints, expect
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.calibration import Normal
from thermotwin.diagnosis.verdict import Belief
from thermotwin.diagnosis.wiring import ScoreWiring, SignWiring, wire_scores, wire_signs
from thermotwin.models.familiarity import Familiarity
from thermotwin.models.signals import DEPTH
from thermotwin.models.timescale import Timescale
from thermotwin.models.touch_up import TouchUp
from thermotwin.models.virtual_sensors import VirtualSensors

MOST_WIRINGS = 32  # remembered, for faults that come and go
MAIN_PEERS, LEAST_SHARE = 3, 0.15
MOST_UNEXPLAINED = 0.9  # of a channel's spread; with a larger error, nothing vouches for it


@dataclass(frozen=True, eq=False)
class Validator:
    roles: Roles
    columns: Ints  # where its channels stand among the monitor's
    timescale: Timescale
    sensors: VirtualSensors
    normal: Normal
    familiarity: Familiarity
    touch_ups: tuple[TouchUp | None, ...]  # for each temperature

    def __post_init__(self) -> None:
        count, views = len(self.roles.channels), self.normal.views
        for array in (self.columns, self.normal.channels, self.sensors.sees[0]):
            expect(array, count)
        if not (np.array_equal(views["channel"], self.sensors.target) and (views["group"] == self.sensors.group).all()):
            raise ValueError("the limits belong to other virtual sensors")
        if (self.sensors.group[:count] >= 0).any() or (self.sensors.group[count:] < 0).any():
            raise ValueError("the views are out of order")
        expect(self.familiarity.loads, None, below=count)
        expect(self.familiarity.ambients, None, below=count)
        for _, touch_up in zip(self.roles.temperatures, self.touch_ups, strict=True):
            if touch_up and (len(touch_up.uses), touch_up.forest.width) != (count, len(self.sensors.mean) + 1):
                raise ValueError("a stand-in belongs to other virtual sensors")
        expect(np.bincount(self.sensors.group[count:]), None, below=count + 1)

    @cached_property
    def peers(self) -> Bools:
        """Channels × channels: those that each estimate mainly rests on."""
        shares = self.sensors.reliance
        rank = np.argsort(np.argsort(-shares, axis=1, kind="stable"), axis=1)
        spread = np.sqrt(np.diag(self.sensors.covariance)[: len(shares) * DEPTH : DEPTH].clip(0))
        explained = (
            self.sensors.errors[: len(shares)] < MOST_UNEXPLAINED * spread * self.sensors.signals.scale[: len(shares)]
        )
        return (rank < MAIN_PEERS) & (shares > LEAST_SHARE * shares.max(axis=1, keepdims=True)) & explained[:, None]

    def vouching(self, channel: int) -> tuple[str, ...]:
        """The names of a channel's main peers, the strongest first."""
        order = np.argsort(-self.sensors.reliance[channel], kind="stable")
        return tuple(self.roles.channels[peer] for peer in order if self.peers[channel, peer])

    @cached_property
    def _wirings(self) -> dict[Belief, tuple[SignWiring, ScoreWiring]]:
        return {}

    def wiring(self, belief: Belief) -> tuple[SignWiring, ScoreWiring]:
        if wiring := self._wirings.get(belief):
            return wiring
        broken, hot, suspect, sinking = self.masks(belief)
        # A sensor in a hot part should follow its peers there, or it is stuck. One elsewhere need not.
        elsewhere = ~self.peers[:, hot].any(axis=1) & ~hot
        wiring = (
            wire_signs(
                self.sensors, self.normal.channels, self.normal.peaks, broken | np.outer(elsewhere, hot), suspect
            ),
            wire_scores(self.sensors, self.normal.views, broken, suspect | hot, sinking),
        )
        if len(self._wirings) > MOST_WIRINGS:
            self._wirings.clear()
        self._wirings[belief] = wiring
        return wiring

    def masks(self, belief: Belief) -> Bools:
        """Which channels are broken, hot, suspect and sinking."""
        sets = belief.broken, frozenset().union(*belief.hot), belief.suspect, belief.sinking
        return np.array([[channel in each for channel in range(len(self.columns))] for each in sets])
