"""What every simulated machine offers, and how one is recorded."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles

MOST_ROWS = 5_000_000

Drive = Callable[[float, Mapping[str, float]], Mapping[str, float]]
"""(seconds since the start, readings) -> commands"""


@dataclass(frozen=True)
class Channel:
    name: str
    role: Literal["temperature", "input", "watched", "heater", "current"]
    unit: str
    limit: float | None = None  # a temperature's high limit
    heats: str | None = None  # a heater's sensor
    range: tuple[float, float] | None = None  # a heater's commands, from off to full
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)  # more keys for its asset-file table

    def table(self) -> dict[str, Any]:
        """Its keys in an asset file, less the wiring."""
        off = self.range[0] if self.heats and self.range else None
        keys = {"role": self.role, "unit": self.unit, "limit": self.limit, "heats": self.heats, "range": self.range}
        return {key: value for key, value in (keys | {"off": off}).items() if value is not None} | dict(self.settings)


class Machine(Protocol):
    @property
    def channels(self) -> tuple[Channel, ...]: ...

    @property
    def faults(self) -> Mapping[str, str]:
        """The name of each fault that can be switched on, and what it is."""

    @property
    def truth(self) -> Mapping[str, float]:
        """Each temperature as a perfect sensor would read it now."""

    def step(self, commands: Mapping[str, float], dt_s: float) -> dict[str, float]:
        """Apply the commands, let `dt_s` pass (it may be 0), and read every channel. A command holds until replaced."""

    def switch(self, fault: str, on: bool) -> None:
        """Start or end a fault. Call `check_fault` first."""


@dataclass(frozen=True)
class Spell:
    """A fault that stands from `start_s` until `end_s`."""

    fault: str
    start_s: float
    end_s: float = float("inf")


class Recording(NamedTuple):
    log: Log
    truth: Log  # the true temperatures, and a column for each scheduled fault: 1 while it stands, else 0


def check_fault(machine: Machine, fault: str) -> None:
    if fault not in machine.faults:
        raise InputError(f"This machine has no fault {fault!r}. It has: {', '.join(machine.faults)}.")


def roles_of(machine: Machine) -> Roles:
    def named(role: str) -> tuple[str, ...]:
        return tuple(channel.name for channel in machine.channels if channel.role == role)

    return Roles(
        named("temperature"),
        named("input"),
        named("watched"),
        heaters={channel.name: channel.heats for channel in machine.channels if channel.heats},
        current=next(iter(named("current")), None),
        units={channel.name: channel.unit for channel in machine.channels},
    )


def record(
    machine: Machine,
    duration_s: float,
    period_s: float = 1.0,
    *,
    drive: Drive | None = None,
    spells: Iterable[Spell] = (),
    progress: Progress = silent,
) -> Recording:
    """Run a machine. A row holds what was measured at its time, and the causes that acted until the next row."""
    if not (period_s > 0 and 1 <= duration_s / period_s <= MOST_ROWS):
        raise InputError(
            f"{duration_s:g} s at a period of {period_s:g} s is not 1 to {MOST_ROWS:,} rows. Change one of them."
        )
    time = np.arange(round(duration_s / period_s), dtype=np.float64) * period_s
    standing: dict[str, np.ndarray] = {}
    for spell in spells:
        check_fault(machine, spell.fault)
        standing[spell.fault] = standing.get(spell.fault, False) | ((spell.start_s <= time) & (time < spell.end_s))

    names = [channel.name for channel in machine.channels]
    measured = {channel.name for channel in machine.channels if channel.role in ("temperature", "watched")}
    values, true = np.empty((len(names), len(time))), np.empty((len(machine.truth), len(time)))
    before = machine.step({}, 0.0)
    for row, now in enumerate(time.tolist()):
        for fault, on in standing.items():
            if on[row] != (row > 0 and on[row - 1]):
                machine.switch(fault, bool(on[row]))
        true[:, row] = list(machine.truth.values())
        after = machine.step(drive(now, before) if drive else {}, period_s)
        values[:, row] = [(before if name in measured else after)[name] for name in names]
        before = after
        if row % 500 == 0:
            progress("Simulating", row / len(time))

    units = {channel.name: channel.unit for channel in machine.channels}
    truth = dict(zip(machine.truth, true, strict=True)) | {fault: on.astype(float) for fault, on in standing.items()}
    return Recording(
        Log(time, dict(zip(names, values, strict=True)), units, source="the simulated log"),
        Log(time, truth, {name: units.get(name, "°C") for name in machine.truth}, source="the simulated truth"),
    )
