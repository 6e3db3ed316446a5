"""The default open-heater locator, which learns from healthy logs alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Bools, Ints
from thermotwin.core.clock import Clock, duration_text
from thermotwin.core.event import Ledger
from thermotwin.core.names import listed
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale
from thermotwin.diagnosis.heater_events import Announcer
from thermotwin.diagnosis.intake import scales_of
from thermotwin.models.heaters.search import OLDEST_ONSET, Finding, accept, search
from thermotwin.models.heaters.zone_fit import fit_zones
from thermotwin.models.heaters.zones import WINDOW, ZoneModel, follow

# Log likelihood ratios.
BY_HEAT_ALONE, BY_CURRENT, BY_HEAT_WITH_CURRENT, LEAD, FADED = 40.0, 18.0, 4.0, 3.5, 15.0
MOST_UNEXPLAINED = 0.4
LONE_RIVAL = 0.9  # with hardly a neighbour to tell by, a sensor's drift of just that rate always fits about as well
LEAST_TICKS = 3  # a shorter change may be a command that was logged a row early or late
LEAST_TICKS_BY_HEAT, LEAST_BY_HEAT_S = 5, 12.0  # before it can be told from a sensor's error
REFINING_TICKS = 25
IDLE_TICKS = 16  # between searches, once a whole window of them has found nothing
LEAST_EFFECT = 2.0  # times the noise; the loss of a heater that does less cannot be seen
CAUTION, MOST_CAUTIONS = 1.5, 6
DRIVEN_ALIKE = (
    "The heaters were always driven alike, so an open one is named late, and missed if it is open from the start. "
    "Add a log of half an hour or more in which each heater's command varies by itself."
)


@dataclass(frozen=True, eq=False)
class Locator:
    zones: ZoneModel

    @property
    def locatable(self) -> Bools:
        return self.zones.effects >= LEAST_EFFECT

    @property
    def merit(self) -> tuple[int, bool, float]:
        return int(self.locatable.sum()), not self.zones.pooled, float(self.zones.effects.min())

    def check(self, roles: Roles) -> None:
        self.zones.wiring.check(len(roles.channels))
        if len(self.zones.amperes) != len(roles.heaters):
            raise ValueError("its heaters do not add up")

    def start(self, roles: Roles, ledger: Ledger, scales: Mapping[str, Scale]) -> "Locating":
        return Locating(self.zones, roles, ledger, scales)


def fit_locator(
    logs: Sequence[Rows], roles: Roles, base: Locator | None = None, changed: bool = False
) -> tuple[Locator | None, list[str]]:
    """The locator, and remarks on it. `base` is kept unless the new logs show the heaters better, or refute it."""
    zones = fit_zones(logs, roles)
    locator = _quietened(Locator(zones), logs, roles) if zones else None
    if base:
        kept = _quietened(base, logs, roles)
        locator = max(filter(None, [locator, kept]), key=lambda each: each.merit[: 2 if changed else 3])
    unseen = [name for n, name in enumerate(roles.heaters) if not (locator and locator.locatable[n])]
    remark = (
        f"The healthy logs do not show clearly what {listed(unseen)} {'does' if len(unseen) == 1 else 'do'}, so an "
        "open circuit there will be missed. Add a log of half an hour or more in which each heater's command varies."
    )
    if locator and locator.zones.pooled and not unseen:
        return locator, [DRIVEN_ALIKE]
    return locator if locator and locator.locatable.any() else None, [remark] * bool(unseen)


def _quietened(locator: Locator, logs: Sequence[Rows], roles: Roles) -> Locator:
    """Allow for more noise until the healthy logs raise no event."""
    for _ in range(MOST_CAUTIONS):
        ledger = Ledger(Clock())
        for log in logs:
            locator.start(roles, ledger, scales_of(roles, {})).advance(log)
        if not ledger.news():
            break
        locator = Locator(replace(locator.zones, noise=CAUTION * locator.zones.noise))
    return locator


@dataclass
class Change:
    """One that was announced, and whose heaters may yet be named better."""

    heaters: Ints
    onset: int  # ticks, as is the next
    found: int
    peak: float


class Locating:
    """A locator at work. The kernel runs until a zone strays from its heater; only then is a search made."""

    def __init__(self, zones: ZoneModel, roles: Roles, ledger: Ledger, scales: Mapping[str, Scale]) -> None:
        self.zones, self.roles, self.scales = zones, roles, scales
        self.weights, self.ticker, self.memory = zones.weights(), zones.wiring.start(), zones.start()
        self.locatable, self.announcer = Locator(zones).locatable, Announcer(list(roles.heaters), ledger)
        self.opened = self.memory.open.copy()  # as announced; the memory follows once the names are final
        self.change: Change | None = None
        self.last_onset, self.due, self.failures = -WINDOW, 0, 0
        search(zones, self.memory, 1)  # so that nothing is compiled when a heater opens

    def advance(self, rows: Rows) -> Bools:
        """Rows × heaters: which are believed open."""
        wiring, memory = self.zones.wiring, self.memory
        ticks = wiring.advance(self.ticker, rows.step_s, rows.values)
        coarseness = ticks.spacing * wiring.tick_s / max(self.zones.period_s, wiring.tick_s)
        opened, start = np.tile(self.opened, (len(rows.time), 1)), 0
        while start < len(ticks.row):
            span = slice(start, start + 1 if self.change else None)
            wait = self.due - memory.clock[0] - 1
            start += follow(ticks.values[span], coarseness[span], self.weights, memory, wait)
            if self.change:
                start = span.start
            if start < len(ticks.row):
                row, before = ticks.row[start], self.opened
                self._reconsider(float(rows.time[row]))
                if self.opened is not before:
                    opened[row:] = self.opened
            start += 1
        return opened

    def _reconsider(self, time: float) -> None:
        now, change = int(self.memory.clock[0]), self.change
        finding = search(self.zones, self.memory, now - self.last_onset)
        ratio = finding.by_heat + finding.by_current
        if change and (ratio < change.peak - FADED or now - change.found > REFINING_TICKS):
            accept(self.zones, self.memory, change.heaters, now - change.onset)
            self.change, self.last_onset = None, change.onset
        elif self._convinces(finding):
            self.change = Change(finding.heaters, now - finding.age, change.found if change else now, ratio)
            self.failures = 0
            if change is None or not np.array_equal(change.heaters, finding.heaters):
                self._announce(time, finding, change)
        elif not change:
            self.failures = self.failures + 1 if now < self.due + WINDOW else 0
            self.due = now + (IDLE_TICKS if self.failures > WINDOW else 1)

    def _convinces(self, finding: Finding) -> bool:
        if finding.lead < LEAD or finding.unexplained > MOST_UNEXPLAINED or not self.locatable[finding.heaters].all():
            return False
        if self.zones.pooled and finding.age >= OLDEST_ONSET and not self.memory.open[finding.heaters].all():
            return False  # without the onset, a pool cannot tell which
        if finding.current_would_show > 2 * BY_CURRENT:  # a cold workpiece takes no current away
            return (
                finding.by_current > BY_CURRENT
                and finding.by_heat > BY_HEAT_WITH_CURRENT
                and finding.age >= LEAST_TICKS
            )
        rival = finding.by_sensor * (1.0 if len(self.zones.readings) > 2 else LONE_RIVAL)
        enough = finding.by_current >= 0 and finding.by_heat > max(BY_HEAT_ALONE, rival)
        return enough and finding.age >= max(LEAST_TICKS_BY_HEAT, LEAST_BY_HEAT_S / self.zones.wiring.tick_s)

    def _announce(self, time: float, finding: Finding, instead_of: Change | None) -> None:
        if instead_of:
            self.announcer.withdraw(frozenset(instead_of.heaters.tolist()), time)
        self.opened = self.memory.open.copy()
        self.opened[finding.heaters] ^= True
        opened = frozenset(np.flatnonzero(self.opened).tolist())
        self.announcer.tell(time, opened, lambda heaters: self._evidence(heaters, finding))

    def _evidence(self, heaters: list[int], finding: Finding) -> str:
        if not set(heaters) <= set(finding.heaters.tolist()):
            return "Another heater that was open has been reconnected, but this loss of heat remains."
        memory, wiring = self.memory, self.zones.wiring
        slot, zones = (memory.clock[0] - 1) % WINDOW, np.unique(wiring.zone_of[heaters])
        sensors = [self.roles.channels[column] for column in wiring.zones[zones]]
        scale = self.scales[sensors[0]]
        behind = -memory.misses[slot, zones].mean() * scale.per_celsius
        span = f"{'For over' if finding.age == WINDOW else 'In the last'} {duration_text(finding.age * wiring.tick_s)}"
        text = f"{span}, {listed(sensors)} fell at least {behind:.2g} {scale.symbol} short of the heat commanded"
        if self.roles.current and finding.by_current > BY_CURRENT:
            unit = self.scales[self.roles.current].symbol
            short, share = (
                f"{amperes:.2g} {unit}".strip()
                for amperes in (-memory.misses[slot, -1], memory.asked[slot, 1, heaters].sum())
            )
            return f"{text}, and {self.roles.current} is {short} short, where that heat takes {share}."
        return f"{text}. With no current to confirm it, a cold load on that zone could look the same."
