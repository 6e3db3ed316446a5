"""The demo's two simulated runs of the cooling loop."""

from dataclasses import replace
from datetime import UTC, datetime

from thermotwin.core.clock import Clock
from thermotwin.core.log import Log
from thermotwin.machines.cooling_loop import PERIOD_S, CoolingLoop
from thermotwin.machines.machine import Spell, record

MINUTE = 60.0
HEALTHY_START, FAULTY_START = datetime(2026, 6, 1, 6, tzinfo=UTC), datetime(2026, 6, 2, 6, tzinfo=UTC)
HEALTHY_S, FAULTY_S = 240 * MINUTE, 120 * MINUTE

SPELLS = (
    Spell("open:t_in", 10 * MINUTE, 18 * MINUTE),  # a sensor fault
    Spell("fan", 30 * MINUTE, 47 * MINUTE),  # a real overheat
    Spell("stuck:t_in", 95 * MINUTE),  # and one that a stuck sensor masks
    Spell("fan", 100 * MINUTE),
)


def healthy_run(seed: int = 0) -> Log:
    return _dated(record(CoolingLoop(2 * seed), HEALTHY_S, PERIOD_S).log, HEALTHY_START)


def faulty_run(seed: int = 0) -> Log:
    return _dated(record(CoolingLoop(2 * seed + 1), FAULTY_S, PERIOD_S, spells=SPELLS).log, FAULTY_START)


def story() -> list[str]:
    """What really happens in the faulty run."""
    clock, start = Clock(dated=True), FAULTY_START.timestamp()
    return [
        f"{clock.text(start + spell.start_s)}  {CoolingLoop.faults[spell.fault]}, "
        + (f"for {(spell.end_s - spell.start_s) / MINUTE:g} min." if spell.end_s < FAULTY_S else "until the end.")
        for spell in SPELLS
    ]


def _dated(log: Log, start: datetime) -> Log:
    return replace(log, time=log.time + start.timestamp(), clock=Clock(dated=True))
