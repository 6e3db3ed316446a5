"""Several logs as one machine's history."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision, Log
from thermotwin.core.names import distinct, factor_between, is_temperature, match
from thermotwin.core.units import TEMPERATURE_SCALES
from thermotwin.formats.align import align


def joined(logs: Sequence[Log]) -> Log:
    """One after another, under the first log's names and units. A channel that a log lacks has no readings there."""
    if len(logs) == 1:
        return logs[0]
    if len({log.clock.dated for log in logs}) > 1:
        dated, undated = (next(log.source for log in logs if log.clock.dated == which) for which in (True, False))
        raise InputError(f"{dated} has dates and {undated} has none, so they cannot be one log. Read them separately.")
    pieces: dict[str, dict[int, Floats]] = {}
    units: dict[str, str] = {}
    states: dict[str, list[str]] = {}
    for index, log in enumerate(logs):
        known = {own: name for name, own in match(pieces, log.columns).items()}
        for own, values in log.columns.items():
            name = known.get(own, own)
            if own in log.units:
                values = _converted(values, log.units[own], units.setdefault(name, log.units[own]))
            if own in log.states:
                values = _recoded(values, log.states[own], states.setdefault(name, []))
            pieces.setdefault(name, {})[index] = values
    columns = {
        name: np.concatenate([found[i] if i in found else np.full(len(log), np.nan) for i, log in enumerate(logs)])
        for name, found in pieces.items()
    }
    others = len({log.source for log in logs}) - 1
    source = logs[0].source + (f" and {others} more" if others else "")
    decisions = tuple(dict.fromkeys([*logs[0].decisions, *(d for log in logs for d in log.decisions if d.doubtful)]))
    words = {name: tuple(its) for name, its in states.items()}
    return Log(np.concatenate([log.time for log in logs]), columns, units, logs[0].clock, source, words, decisions)


def _converted(values: Floats, unit: str, wanted: str) -> Floats:
    if unit == wanted:
        return values
    if not {unit, wanted} <= TEMPERATURE_SCALES.keys():
        return values * (factor_between(unit, wanted) or 1.0)
    return TEMPERATURE_SCALES[wanted].from_celsius(TEMPERATURE_SCALES[unit].to_celsius(values))


def _recoded(codes: Floats, words: Sequence[str], known: list[str]) -> Floats:
    """Under the codes of `known`, which gains the words that it lacks."""
    places = {word: place for place, word in enumerate(dict.fromkeys([*known, *words]))}
    known[:] = places
    return np.array([*map(places.get, words), np.nan])[np.nan_to_num(codes, nan=-1).astype(int)]


def arranged(logs: list[Log]) -> list[Log]:
    """Dated logs oldest first, without the rows that overlapping exports repeat. Others stay in the order given."""
    if len(logs) < 2 or not all(log.clock.dated for log in logs):
        return logs
    logs = sorted(logs, key=lambda log: log.time[0])
    if _side_by_side(logs):
        return [_merged(logs)]
    kept = logs[:1]
    for log in logs[1:]:
        repeated = _repeated(kept[-1], log)
        if count := int(repeated.sum()):
            text = f"{count:,} rows of {log.source} repeat rows of {kept[-1].source}, and were read once"
            kept[-1] = replace(kept[-1], decisions=(*kept[-1].decisions, Decision("overlap", text, doubtful=True)))
        if count < len(log):
            kept.append(log.rows(~repeated) if count else log)
    return kept


def _repeated(earlier: Log, later: Log) -> np.ndarray:
    shared = match(earlier.columns.keys() - earlier.states.keys(), later.columns)
    if later.time[0] > earlier.time[-1] or len(shared) < len(later.columns) - len(later.states):
        return np.zeros(len(later), bool)
    places = np.searchsorted(earlier.time, later.time).clip(max=len(earlier) - 1)
    same = earlier.time[places] == later.time
    for name, own in shared.items():
        same &= np.isclose(earlier[name][places], later[own], rtol=1e-9, equal_nan=True)
    return same


def _side_by_side(logs: list[Log]) -> bool:
    """Files that cover the same time, each with channels of its own."""
    shared = min(log.time[-1] for log in logs) - logs[-1].time[0]
    if shared <= 0.5 * min(log.time[-1] - log.time[0] for log in logs):
        return False
    if all(len(log.columns) == 1 for log in logs):
        return not _repeated(logs[0], logs[1]).mean() > 0.9
    names = [name for name in logs[0].columns if is_temperature(name, logs[0].units.get(name, ""))] or logs[0].channels
    return not any(match(names, log.columns) for log in logs[1:])


def _merged(logs: list[Log]) -> Log:
    found = [(log, name) for log in logs for name in log.columns if name not in log.states]
    every = [name for _, name in found]
    names = distinct(name if every.count(name) == 1 else f"{PurePath(log.source).stem} {name}" for log, name in found)
    time, columns = align({new: (log.time, log[name]) for new, (log, name) in zip(names, found, strict=True)})
    units = {new: log.units[name] for new, (log, name) in zip(names, found, strict=True) if name in log.units}
    decision = Decision(
        "shape", f"{len(logs)} files cover the same time, so their channels were put side by side", doubtful=True
    )
    decisions = (*dict.fromkeys(d for log in logs for d in log.decisions if d.doubtful or log is logs[0]), decision)
    return Log(time, columns, units, logs[0].clock, f"{logs[0].source} and {len(logs) - 1} more", {}, decisions)
