"""From readings to the scaled signals that feed the lag bank: each channel, and the square and root of each load."""

from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints, expect
from thermotwin.core.kernels import inlined, kernel
from thermotwin.core.names import is_temperature
from thermotwin.core.roles import Roles

LAG_TICKS = np.array([0.0, 2, 6, 20, 60, 200])  # longer lags let a fit tell the logs apart, and then fail on new ones
DEPTH = len(LAG_TICKS)
VALUE, SQUARE, ROOT = 0, 1, 2  # ohmic losses go as the square; fans and pumps that start early look like the root
# A load outside its healthy range may be a glitch, such as a small negative number read as unsigned.
ODD_ROWS, WILD_ROWS = 4, 60  # before it is believed: somewhat outside, and several times outside
WILD_MAGNITUDES = 2.0
ROOM_C = 20.0  # the ambient, where none is known
LEAST_SPREAD = 0.3  # of a load's magnitude: a load that hardly varied must not be magnified into a cause


@dataclass(frozen=True)
class Signals:
    """The first signals are the channels themselves, in order."""

    channel: Ints
    shape: Ints
    thermal: Bools  # a temperature, ambient included; these share one scale, so that their weights can sum to one
    centre: Floats
    scale: Floats
    bounds: Floats  # signals × (odd below, odd above, wild below, wild above), in the channel's unit

    def __post_init__(self) -> None:
        count = len(self.channel)
        for array in (self.channel, self.shape, self.thermal, self.centre, self.scale):
            expect(array, count)
        expect(self.bounds, count, 4)
        expect(self.channel, count, below=int((self.shape == VALUE).sum()))

    def __len__(self) -> int:
        return len(self.channel)

    def start(self) -> Floats:
        """For each signal: for how many rows it has been odd, and its last reading."""
        return np.zeros((len(self), 2))

    def advance(self, state: Floats, values: Floats) -> Floats:
        return _signals(values, self.channel, self.shape, self.centre, self.scale, self.bounds, state)

    def widened(self, other: "Signals") -> "Signals":
        """The same signals, to which no load that the other knows is odd."""
        lows = np.arange(4) % 2 == 0
        return replace(
            self, bounds=np.where(lows, np.fmin(self.bounds, other.bounds), np.fmax(self.bounds, other.bounds))
        )

    def features_of(self, channels: Bools) -> Bools:
        """Which of the bank's features come from these channels."""
        return np.repeat(channels[self.channel], DEPTH)


def learn_signals(values: Floats, roles: Roles) -> Signals:
    sensors, names = len(roles.temperatures), roles.channels
    thermal = np.array([is_thermal(name, roles) for name in names])
    loads = [number for number, name in enumerate(names) if name in roles.causes and not thermal[number]]
    channel = np.array([*range(len(names)), *loads, *loads])
    shape = np.repeat([VALUE, SQUARE, ROOT], [len(names), len(loads), len(loads)])
    low, high = np.nanquantile(values, [0.002, 0.998], axis=0)[:, channel]
    margin = np.where(np.isin(channel, loads), (high - low) / 2, np.inf)
    wild = margin + WILD_MAGNITUDES * np.maximum(abs(low), abs(high))
    bounds = np.column_stack([low - margin, high + margin, low - wild, high + wild])

    raw = Signals(channel, shape, thermal[channel], np.zeros(len(channel)), np.ones(len(channel)), bounds)
    signals = raw.advance(raw.start(), values)
    spread = np.nanstd(signals, axis=0)
    scale = np.maximum(spread, LEAST_SPREAD * np.nanquantile(np.abs(signals), 0.998, axis=0))
    bounds[scale == 0, 2:] += (-1, 1)  # a load that was always 0 has no magnitude to go by
    scale[raw.thermal] = max(np.median(spread[:sensors]), 0.1)
    return Signals(channel, shape, raw.thermal, np.nanmean(signals, axis=0), np.where(scale > 0, scale, 1.0), bounds)


def is_thermal(name: str, roles: Roles) -> bool:
    return name in roles.temperatures or (name in roles.inputs and is_temperature(name, roles.units.get(name, "")))


@inlined
def _believed(value: float, bounds: Floats, state: Floats) -> float:
    """What to make of an odd reading: itself, one nearer its healthy range, or none."""
    repeated, state[0], state[1] = value == state[1], state[0] + 1, value
    if bounds[2] <= value <= bounds[3]:
        return value if state[0] > ODD_ROWS else min(max(value, bounds[0]), bounds[1])
    return np.nan if repeated or state[0] <= WILD_ROWS else min(max(value, bounds[2]), bounds[3])


@kernel()
def _signals(
    values: Floats, channel: Ints, shape: Ints, centre: Floats, scale: Floats, bounds: Floats, state: Floats
) -> Floats:
    signals = np.empty((len(values), len(channel)))
    for row in range(len(values)):
        for signal in range(len(channel)):
            value = values[row, channel[signal]]
            if value < bounds[signal, 0] or value > bounds[signal, 1]:
                value = _believed(value, bounds[signal], state[signal])
            else:
                state[signal, 0] = 0
            if shape[signal] == SQUARE:
                value = value * value
            elif shape[signal] == ROOT:
                value = np.sqrt(abs(value))
            signals[row, signal] = (value - centre[signal]) / scale[signal]
    return signals
