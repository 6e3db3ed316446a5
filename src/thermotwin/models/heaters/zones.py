"""How heated zones follow their heaters, and what their readings leave unexplained.

Each zone's reading is linear in all zones' smoothed past readings and in every heater's lagged power. The bus current
is linear in the commands. Heat that was commanded and never came therefore leaves a known pattern in the misses.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints, expect
from thermotwin.core.kernels import kernel
from thermotwin.core.roles import Roles
from thermotwin.models.heaters.ticks import Ticker, Ticks

READING_LAG, POWER_LAGS = 20.0, np.array([0.0, 2, 4, 8, 16, 32])  # ticks
READING_GAIN = -np.expm1(-1 / READING_LAG)
POWER_GAINS = np.append(1.0, -np.expm1(-1 / POWER_LAGS[1:]))
SETTLING = 100  # ticks before the lags have forgotten what they did not see, before a log or in a gap
WINDOW = 128  # ticks of misses that are kept
LONGEST_STEP = 16  # ticks
RECENT_GAIN, SUSPECT = 1 / 8, 1.0  # a zone's recent miss, in units of its noise, from which a search is worth its cost
SUSPECT_CURRENT = 6.0  # the same, for one miss of the current
REJOINS = 6.0  # a reading that leapt away is believed again once it misses by less than this many times its noise


@dataclass(frozen=True, eq=False)
class Wiring:
    """From rows to ticks of: each zone's reading, each heater's power, other inputs, each heater's draw, current."""

    tick_s: float
    zones: Ints  # columns of the rows, as are the next three
    heaters: Ints
    inputs: Ints
    current: int | None
    zone_of: Ints  # each heater's place among the zones
    full: Floats  # each heater's highest healthy command
    power_law: int  # 2 for a command in volts, 1 for a duty
    current_law: int

    @classmethod
    def of(cls, roles: Roles, tick_s: float, full: Floats, power_law: int, current_law: int) -> "Wiring":
        zones = list(dict.fromkeys(roles.heaters.values()))
        columns = [
            np.array([roles.channels.index(name) for name in names], np.int64)
            for names in (zones, roles.heaters, roles.inputs)
        ]
        current = roles.channels.index(roles.current) if roles.current else None
        zone_of = np.array([zones.index(sensor) for sensor in roles.heaters.values()])
        return cls(tick_s, columns[0], columns[1], columns[2], current, zone_of, full, power_law, current_law)

    def __post_init__(self) -> None:
        expect(self.zone_of, len(self.heaters), below=len(self.zones))
        expect(self.full, len(self.heaters))
        if not 0 < self.tick_s < np.inf:
            raise ValueError("the tick is not positive")

    def check(self, channels: int) -> None:
        for columns in (self.zones, self.heaters, self.inputs, np.array([self.current or 0])):
            expect(columns, None, below=channels)

    def start(self) -> Ticker:
        held = np.arange(len(self.zones) + 2 * len(self.heaters) + len(self.inputs) + 1) >= len(self.zones)
        return Ticker(self.tick_s, held, LONGEST_STEP * self.tick_s)

    def advance(self, ticker: Ticker, step_s: Floats, values: Floats) -> Ticks:
        shares = np.maximum(values[:, self.heaters], 0) / self.full
        current = np.full(len(values), np.nan) if self.current is None else values[:, self.current]
        columns = values[:, self.zones], shares**self.power_law, values[:, self.inputs], shares**self.current_law
        return ticker.advance(step_s, np.column_stack([*columns, current]))


class Weights(NamedTuple):
    """Arrays over outputs have each zone, and then the current."""

    readings: Floats  # zones × zones
    drives: Floats  # zones × (heaters and inputs) × lags
    amperes: Floats  # what each heater draws at its full command
    offsets: Floats  # outputs
    noise: Floats  # outputs: the miss of white noise that would do as much harm as the healthy misses
    leaps: Floats  # zones: the change of a miss, from one tick to the next, that no heater can cause
    alerts: Floats  # heaters × zones: the recent misses that make each suspect


class Memory(NamedTuple):
    """The last three are rings of `WINDOW` ticks."""

    open: Bools  # the heaters that are taken to give no heat
    clock: Ints  # ticks in all, ticks since the last gap
    smooth: Floats
    lags: Floats  # (heaters and inputs) × lags, of what was delivered
    last_miss: Floats
    blind: Bools  # zones whose reading leapt
    recent: Floats
    misses: Floats  # of each output
    trust: Floats  # of each output: 1 / the miss's standard deviation, or 0
    asked: Floats  # 2 × heaters: power, and amperes


@dataclass(frozen=True, eq=False)
class ZoneModel:
    wiring: Wiring
    readings: Floats  # as in `Weights`
    drives: Floats
    amperes: Floats
    offsets: Floats
    noise: Floats
    period_s: float  # of the healthy logs
    pooled: bool  # the heaters were always driven alike, so only the mean of the zones' misses can be trusted

    def __post_init__(self) -> None:
        zones, heaters = len(self.wiring.zones), len(self.wiring.heaters)
        expect(self.readings, zones, zones)
        expect(self.drives, zones, heaters + len(self.wiring.inputs), len(POWER_LAGS))
        expect(self.amperes, heaters)
        expect(self.offsets, zones + 1)
        expect(self.noise, zones + 1)
        if not ((self.noise > 0).all() and self.period_s > 0):
            raise ValueError("the noise is not positive")

    @property
    def effects(self) -> Floats:
        """Heaters: the lasting miss that the loss of its full power leaves in its zone or the pool, over the noise."""
        zone = self.wiring.zone_of
        return (
            self.drives[zone, range(len(zone))].sum(axis=1) / self.noise[zone] * len(self.readings) ** (self.pooled / 2)
        )

    def weights(self) -> Weights:
        at_once = np.abs(self.drives[:, : len(self.amperes)] @ POWER_GAINS).sum(axis=1)
        leaps = 15 * self.noise[:-1] + 2 * at_once
        own = np.eye(len(self.readings))[self.wiring.zone_of]
        alerts = np.full_like(own, len(self.readings) ** -0.5) if self.pooled else own
        return Weights(self.readings, self.drives, self.amperes, self.offsets, self.noise, leaps, alerts)

    def start(self) -> Memory:
        zones, heaters = len(self.readings), len(self.amperes)
        return Memory(
            np.zeros(heaters, bool), np.zeros(2, np.int64), np.full(zones, np.nan),
            np.full(self.drives.shape[1:], np.nan), np.zeros(zones), np.zeros(zones, bool), np.zeros(zones),
            np.zeros((WINDOW, zones + 1)), np.zeros((WINDOW, zones + 1)), np.zeros((WINDOW, 2, heaters)),
        )  # fmt: skip


@kernel()
def follow(values: Floats, coarseness: Floats, weights: Weights, memory: Memory, wait: int) -> int:
    """Work through ticks, and stop on one that makes a heater suspect, after `wait` of them. Give it, or their number.

    `coarseness` is how many times further apart the rows lie than those of the healthy logs; infinite after a gap.
    """
    zones, heaters = len(memory.smooth), len(memory.open)
    for tick in range(len(values)):
        if np.isinf(coarseness[tick]) or memory.blind.all():
            memory.smooth[:], memory.lags[:], memory.trust[:] = np.nan, np.nan, 0.0
            memory.clock[1], memory.blind[:], memory.recent[:] = 0, False, 0.0
        slot = memory.clock[0] % WINDOW
        memory.clock[:] += 1
        _drive(values[tick, zones:], weights, memory, slot)
        # Between coarse rows the readings are interpolated, and the commands may have changed unseen.
        trust = max(coarseness[tick], 1.0) ** -0.75 if memory.clock[1] > SETTLING else 0.0
        memory.trust[slot, zones] *= trust
        _compare(values[tick, :zones], trust, weights, memory, slot)
        if tick < wait:
            continue
        if abs(memory.misses[slot, zones]) * memory.trust[slot, zones] > SUSPECT_CURRENT:
            return tick
        for heater in range(heaters):
            alert = 0.0
            for zone in range(zones):
                alert += weights.alerts[heater, zone] * memory.recent[zone]
            if alert * (1 if memory.open[heater] else -1) > SUSPECT:
                return tick
    return len(values)


@kernel(inline="always")
def _drive(values: Floats, weights: Weights, memory: Memory, slot: int) -> None:
    lags, heaters = memory.lags, len(memory.open)
    miss = values[-1] - weights.offsets[-1]
    for drive in range(len(lags)):
        value = values[drive]
        if drive < heaters:
            if np.isnan(value):  # nobody knows what the heater was asked for
                memory.clock[1], value = 0, 0.0
            drawn = weights.amperes[drive] * values[len(lags) + drive]
            memory.asked[slot, 0, drive], memory.asked[slot, 1, drive] = value, 0.0 if np.isnan(drawn) else drawn
            value, miss = (0.0, miss) if memory.open[drive] else (value, miss - drawn)
        elif np.isnan(value):
            value = lags[drive, 0]
        for lag, gain in enumerate(POWER_GAINS):
            before = lags[drive, lag]
            lags[drive, lag] = value if np.isnan(before) else before + gain * (value - before)
    known = not np.isnan(miss)
    memory.misses[slot, -1], memory.trust[slot, -1] = miss if known else 0.0, known / weights.noise[-1]


@kernel(inline="always")
def _compare(readings: Floats, trust: float, weights: Weights, memory: Memory, slot: int) -> None:
    """A zone with no reading, or one that leapt, goes by its prediction."""
    smooth, lags, misses = memory.smooth, memory.lags, memory.misses[slot]
    for zone, reading in enumerate(readings):
        if np.isnan(smooth[zone]) and not np.isnan(readings).all():
            smooth[zone] = np.nanmean(readings) if np.isnan(reading) else reading
    for zone, reading in enumerate(readings):
        expected = weights.offsets[zone]
        for other in range(len(smooth)):
            expected += weights.readings[zone, other] * smooth[other]
        for drive in range(len(lags)):
            for lag in range(len(POWER_GAINS)):
                expected += weights.drives[zone, drive, lag] * lags[drive, lag]
        miss = reading - expected
        if not np.isnan(miss):
            leapt = abs(miss - memory.last_miss[zone]) > weights.leaps[zone] and trust > 0
            memory.blind[zone] = (leapt or memory.blind[zone]) and abs(miss) > REJOINS * weights.noise[zone]
            memory.last_miss[zone] = miss
        seen = not (np.isnan(miss) or memory.blind[zone])
        memory.trust[slot, zone] = seen * trust / weights.noise[zone]
        misses[zone] = reading if seen or np.isnan(expected) else expected  # until every zone has used `smooth`
    for zone in range(len(readings)):
        if not np.isnan(misses[zone]):
            smooth[zone] += READING_GAIN * (misses[zone] - smooth[zone])
        misses[zone] = memory.last_miss[zone] if memory.trust[slot, zone] else 0.0
        if not np.isnan(readings[zone]):
            memory.recent[zone] += RECENT_GAIN * (misses[zone] * memory.trust[slot, zone] - memory.recent[zone])


@kernel()
def loss_of_heat(readings: Floats, drives: Floats, withheld: Floats) -> Floats:
    """Ticks × zones: how much colder each zone runs if this power (ticks × heaters) is withheld."""
    colder, smooth = np.zeros((len(withheld), len(readings))), np.zeros(len(readings))
    lags = np.zeros((withheld.shape[1], len(POWER_GAINS)))
    for tick, powers in enumerate(withheld):
        lags += POWER_GAINS * (np.expand_dims(powers, 1) - lags)
        for zone in range(len(readings)):
            colder[tick, zone] = (readings[zone] * smooth).sum() + (drives[zone, : len(lags)] * lags).sum()
        smooth += READING_GAIN * (colder[tick] - smooth)
    return colder
