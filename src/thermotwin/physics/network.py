"""Heated zones that exchange heat.

With x a zone's rise over its ambient, and q its drive after the delay and the lag:

    time_constant · dx/dt = gain · q − x + Σ coupling · (x of the other zone − x)

So each zone's `Process` is its response when all of them warm together.
"""

from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect
from thermotwin.core.kernels import kernel
from thermotwin.physics.process import Process, drive_of

_SHORTEST_LAG = 1e-4  # in steps; it stands in for none


@dataclass(frozen=True, eq=False)
class Network:
    zones: tuple[Process, ...]
    coupling: Floats  # [i, j]: the conductance between zones i and j, as a multiple of zone i's own to ambient

    def __post_init__(self) -> None:
        expect(self.coupling, len(self.zones), len(self.zones))

    def each(self, name: str) -> Floats:
        """One number of every zone's process."""
        return np.array([getattr(zone, name) for zone in self.zones], dtype=float)

    def drives(self, commands: Floats) -> Floats:
        """From commands, with a zone in each column."""
        return np.stack([drive_of(commands[..., i], zone.law) for i, zone in enumerate(self.zones)], axis=-1)

    def exchange(self) -> Floats:
        """The matrix that takes rises to the heat that leaves each zone, as a rise."""
        return np.diag(1 + self.coupling.sum(axis=1)) - self.coupling


class Simulation:
    """A network's temperatures, in steps of one length. It begins at `start`, with `drives` applied for long."""

    def __init__(self, network: Network, step_s: float, start: Floats, drives: Floats) -> None:
        from scipy.linalg import expm

        count, self._ambient = len(network.zones), network.each("ambient")
        per_lag = np.diag(1 / np.maximum(network.each("lag"), _SHORTEST_LAG * step_s))
        per_time_constant, none = np.diag(1 / network.each("time_constant")), np.zeros((count, count))
        gain = per_time_constant * network.each("gain")
        # The rates of (rise, lagged drive, delayed drive, drive drawn away); the last two are held over a step.
        rates = np.zeros((4 * count, 4 * count))
        rates[:count] = np.hstack([-per_time_constant @ network.exchange(), gain, none, -gain])
        rates[count : 2 * count] = np.hstack([none, -per_lag, per_lag, none])
        self._transition = np.ascontiguousarray(expm(rates * step_s)[: 2 * count])
        self._state = np.concatenate([start - self._ambient, drives, drives, np.zeros(count)])
        self._delays = network.each("delay") / step_s
        self._queue = np.tile(np.asarray(drives, dtype=float), (int(self._delays.max()) + 2, 1))
        self._steps = np.zeros(1, dtype=np.int64)
        self.drawn = self._state[3 * count :]  # may be changed between steps

    @property
    def temperatures(self) -> Floats:
        return self._ambient + self._state[: len(self._ambient)]

    def advance(self, drives: Floats) -> Floats:
        """Apply each row of drives for a step. Returns the temperatures at the start of each."""
        drives = np.ascontiguousarray(drives, dtype=float)
        expect(drives, None, len(self._ambient))
        return self._ambient + _advance(self._transition, self._state, self._queue, self._steps, self._delays, drives)


@kernel()
def _advance(transition: Floats, state: Floats, queue: Floats, steps: Ints, delays: Floats, drives: Floats) -> Floats:
    rows, count = drives.shape
    rises, following = np.empty((rows, count)), np.empty(2 * count)
    for row in range(rows):
        for zone in range(count):
            rises[row, zone] = state[zone]
            queue[steps[0] % len(queue), zone] = drives[row, zone]
            back, part = steps[0] - int(delays[zone]), delays[zone] % 1
            newer, older = queue[back % len(queue), zone], queue[(back - 1) % len(queue), zone]
            state[2 * count + zone] = newer + part * (older - newer)
        steps[0] += 1
        for i in range(2 * count):
            total = 0.0
            for j in range(4 * count):
                total += transition[i, j] * state[j]
            following[i] = total
        for i in range(2 * count):
            state[i] = following[i]
    return rises
