"""Roles for a machine's channels: those that the user gave, and the rest from names, units and readings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import listed, match
from thermotwin.core.roles import Roles
from thermotwin.core.units import scale_of
from thermotwin.models import vocabulary
from thermotwin.models.choose_inputs import MOST_BLOCKS, block_means, choose

FEW = 6  # this many loads are all inputs, and this many other measurements all watched
SMOOTH = 0.05  # a thermal mass changes from row to row by less than this share of its variance
HOTTEST = 4000  # in any scale; a column above it holds raw counts
SAMPLE_ROWS = 50_000

Names = Sequence[str] | str | None


def suggest_roles(
    logs: Log | Sequence[Log],
    *,
    temperatures: Names = None,
    inputs: Names = None,
    watched: Names = None,
    heaters: Mapping[str, str] | None = None,
    current: str | None = None,
) -> Roles:
    """Every channel's role, and the reason for it. Once `temperatures` is given, nothing is guessed."""
    history = _History([logs] if isinstance(logs, Log) else list(logs))
    given = {"temperature": temperatures, "input": inputs, "watched": watched, "heater": heaters, "current": current}
    roles: dict[str, str] = {}
    for role, names in given.items():
        for name in map(history.channel, [names] if isinstance(names, str) else names or ()):
            if roles.setdefault(name, role) != role:
                raise InputError(f"{name!r} is given two roles, {roles[name]} and {role}. Give it one.")
    zones = {history.channel(command): history.channel(sensor) for command, sensor in (heaters or {}).items()}
    draft = _Draft(history, roles, zones, dict.fromkeys(roles, "given"))
    if temperatures is None:
        draft.guess({role for role, names in given.items() if names is None})
    return draft.finished()


class _History:
    """The channels of several logs, under the first spelling of each."""

    def __init__(self, logs: list[Log]) -> None:
        if not logs:
            raise InputError("There is no log to learn from. Give at least one.")
        self.logs = logs
        self.units: dict[str, str] = {}
        self.spellings: list[dict[str, str]] = []
        for log in logs:
            found = match(self.units, log.columns)
            found |= {name: name for name in log.columns if name not in found.values()}
            self.units |= {name: self.units.get(name) or log.units.get(own, "") for name, own in found.items()}
            self.spellings.append(found)

    def channel(self, given: str) -> str:
        name = match([str(given)], self.units).get(str(given))
        if name is None:
            raise InputError(f"{self.logs[0].source} has no channel {given!r}. It has: {listed(self.units, 40)}.")
        if states := self.states(name):
            raise InputError(f"{name!r} holds words ({listed(states, 4)}), not readings, so it cannot have a role.")
        return name

    def states(self, name: str) -> tuple[str, ...]:
        every = (log.states.get(own.get(name, ""), ()) for log, own in zip(self.logs, self.spellings, strict=True))
        return next(filter(None, every), ())

    def pieces(self, name: str) -> list[Floats]:
        """The channel in each log, with temperatures in °C."""
        return [
            scale_of(log.units.get(own[name], "")).to_celsius(log[own[name]])
            if name in own
            else np.full(len(log), np.nan)
            for log, own in zip(self.logs, self.spellings, strict=True)
        ]

    def blocks(self, names: Sequence[str]) -> list[Floats]:
        size = max(1, sum(map(len, self.logs)) // MOST_BLOCKS)
        means = [[block_means(piece, size) for piece in self.pieces(name)] for name in names]
        return [np.column_stack(columns) for columns in zip(*means, strict=True)]


@dataclass
class _Draft:
    history: _History
    roles: dict[str, str]
    zones: dict[str, str]
    reasons: dict[str, str]

    def named(self, role: str) -> tuple[str, ...]:
        return tuple(name for name, its in self.roles.items() if its == role)

    def give(self, name: str, role: str, reason: str | None = None) -> None:
        self.roles[name] = role
        self.reasons[name] = reason or self.reasons[name]

    def guess(self, open_roles: set[str]) -> None:
        for sensor in self.zones.values():
            if sensor not in self.roles:
                self.give(sensor, "temperature", "a heater's zone")
        meanings = self._usable()
        self._guess_temperatures(meanings)
        if "heater" in open_roles:
            self._guess_heaters(meanings)
        if "current" in open_roles and self.zones:
            free = [name for name in meanings if name not in self.roles]
            currents = [name for name in free if vocabulary.is_bus_current(name, self.history.units[name])]
            if len(currents) == 1:
                self.give(currents[0], "current", "the only current beside the heaters")
        if "input" in open_roles:
            self._guess_inputs(meanings)
        measured = [name for name, meaning in meanings.items() if meaning == "measurement" and name not in self.roles]
        if "watched" in open_roles and len(measured) <= FEW and len(meanings) - len(self.roles) <= 2 * FEW:
            for name in measured:
                self.give(name, "watched")
        self.reasons |= {name: "not needed as an input" for name in meanings if name not in self.roles}

    def _usable(self) -> dict[str, vocabulary.Meaning]:
        """What each channel that is worth a role seems to be. The others get their reason."""
        meanings: dict[str, vocabulary.Meaning] = {}
        seen: dict[int, str] = {}
        for name, unit in self.history.units.items():
            meaning, reason = vocabulary.meaning_of(name, unit)
            pieces = self.history.pieces(name)
            twin = seen.setdefault(hash(b"".join(piece.tobytes() for piece in pieces)), name)
            if name in self.roles:
                continue
            flaw = "status words" if self.history.states(name) else _flaw(pieces, meaning)
            if twin != name and not flaw and (twin in meanings or twin in self.roles):
                flaw = f"a duplicate of {twin}"
            self.reasons[name] = flaw or reason
            if not flaw and meaning != "other":
                meanings[name] = meaning
        for name, better in _other_statistics(list(meanings)).items():
            self.reasons[name] = f"another statistic of {better}"
            del meanings[name]
        return meanings

    def _guess_temperatures(self, meanings: Mapping[str, str]) -> None:
        for name in (name for name, meaning in meanings.items() if meaning == "temperature"):
            self.give(name, "temperature")
        if self.named("temperature"):
            return
        unnamed = [name for name, meaning in meanings.items() if meaning == "unknown" and not self.history.units[name]]
        for name in unnamed or [name for name, meaning in meanings.items() if meaning == "ambient"]:
            if len(meanings) == 1 or not unnamed:
                self.give(name, "temperature", "the only column that can be a temperature")
            elif _roughness(self.history.pieces(name)) < SMOOTH:
                self.give(
                    name, "temperature", "a guess: no column is named like a temperature, and this moves like one"
                )

    def _guess_heaters(self, meanings: Mapping[str, str]) -> None:
        commands = [name for name, meaning in meanings.items() if meaning == "heater"]
        numbers = Counter(map(vocabulary.zone_of, commands))
        for command in commands:
            zone = vocabulary.zone_of(command)
            sensors = [name for name in self.named("temperature") if vocabulary.zone_of(name) == zone]
            if zone is not None and numbers[zone] == len(sensors) == 1:
                self.zones[command] = sensors[0]
                self.give(command, "heater", f"named like the heater of {sensors[0]}")

    def _guess_inputs(self, meanings: Mapping[str, str]) -> None:
        free = {name: meaning for name, meaning in meanings.items() if name not in self.roles}
        loads = [name for name, meaning in free.items() if meaning in ("load", "heater")]
        for name, meaning in free.items():
            if meaning == "ambient" or (name in loads and len(loads) <= FEW):
                self.give(name, "input")
        taken = [*self.named("input"), *self.zones]
        named = [name for name in loads if name not in self.roles]
        unnamed = [name for name, meaning in free.items() if meaning == "unknown"]
        # Among many columns some fit by chance, so those that say nothing count only where no named load does.
        if not self._choose(taken, named):
            self._choose(taken, unnamed)

    def _choose(self, taken: list[str], others: list[str]) -> bool:
        others = [name for name in others if any(np.ptp(np.nan_to_num(p)) for p in self.history.pieces(name) if len(p))]
        if not others or not self.named("temperature"):
            return False
        names = taken + others
        temperatures, candidates = map(self.history.blocks, (self.named("temperature"), names))
        chosen = choose(temperatures, candidates, len(taken))
        for index, share in chosen.items():
            reason = f"explains {share:.0%} of the temperatures' remaining error; it may only stand in for the load"
            self.give(names[index], "input", reason)
        return bool(chosen)

    def finished(self) -> Roles:
        temperatures = self.named("temperature")
        if not temperatures:
            found = [f"{name} ({reason})" for name, reason in self.reasons.items()] or self.history.units
            raise InputError(
                f"No column of {self.history.logs[0].source} looks like a working temperature sensor. "
                f"Name them with --temperature. The columns are: {listed(found)}."
            )
        for command, sensor in self.zones.items():
            if sensor not in temperatures:
                raise InputError(f"Heater {command!r} heats {sensor!r}, which is not among the temperatures. Add it.")
        units = {name: unit for name in self.roles if (unit := self.history.units[name])}
        reasons = {name: self.reasons.get(name, "not given a role") for name in self.history.units}
        current = next(iter(self.named("current")), None)
        return Roles(temperatures, self.named("input"), self.named("watched"), self.zones, current, units, reasons)


def _flaw(pieces: list[Floats], meaning: str) -> str:
    """Why these readings cannot be a working sensor's, or ""."""
    rows = sum(map(len, pieces))
    pieces = [piece[~np.isnan(piece)] for piece in pieces]
    values = np.concatenate(pieces)
    if len(values) < 0.2 * rows or not len(values):
        return "hardly any readings" if len(values) else "no readings"
    if values.min() == values.max():
        return "" if meaning == "heater" and values[0] else "constant"  # a step test may begin on the first row
    sample = values[:: 1 + len(values) // SAMPLE_ROWS]
    if meaning in ("temperature", "ambient"):
        return "far outside any temperature" if np.quantile(np.abs(sample), 0.9) > HOTTEST else ""
    steps = np.concatenate([np.diff(piece) for piece in pieces])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if meaning in ("unknown", "other") and rises > 20 and falls <= 0.01 * rises and not _may_be_heating(steps):
        return "a counter or a row number"
    if _wraps(values, steps):
        return "it wraps around below zero, as a signed register read as unsigned does"
    if meaning == "unknown" and np.mean(sample == np.median(sample)) > 0.99:
        return "almost constant"
    return ""


def _wraps(values: Floats, steps: Floats) -> bool:
    """Its top lies just under a power of two, at some decimal scale, and it leaps there from the bottom."""
    top = values.max()
    tops = np.outer(2.0 ** np.array([12, 16, 32]), 10.0 ** -np.arange(4))
    if values.min() < 0 or not ((top < tops) & (top > 0.998 * tops)).any():
        return False
    saturated = np.mean(values[values > top / 2] == top) > 0.5
    return bool(np.abs(steps).max(initial=0) > top / 2 and not saturated)


def _may_be_heating(steps: Floats) -> bool:
    """A heat-up only rises too, but by fractions, and ever more slowly."""
    early, late = (part.sum() for part in np.array_split(steps, 2))
    return bool((steps % 1).any() and late < 0.8 * early)


def _roughness(pieces: list[Floats]) -> float:
    steps = np.concatenate([np.diff(piece) for piece in pieces])
    steps = steps[~np.isnan(steps)]
    return float(np.mean(steps**2) / np.nanvar(np.concatenate(pieces))) if len(steps) else np.inf


def _other_statistics(names: list[str]) -> dict[str, str]:
    """A sensor's minimum and maximum are not witnesses for its mean: each such name, with the one that is kept."""
    sensors: dict[str, list[tuple[int, str]]] = {}
    for name in names:
        if statistic := vocabulary.statistic_of(name):
            sensors.setdefault(statistic[0], []).append((statistic[1], name))
    return {name: min(ranked)[1] for ranked in sensors.values() for rank, name in ranked if rank > min(ranked)[0]}
