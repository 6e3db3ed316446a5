"""A history as logs, for `export` and `fit`."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.progress import Progress, silent
from thermotwin.core.units import convert
from thermotwin.historian.database import FILE_NAME
from thermotwin.historian.history import History
from thermotwin.historian.layout import Kind, Layout, Records

CHUNK_ROWS = 20_000


def is_data_folder(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(Path(path) / FILE_NAME)  # noqa: PTH113 (Path.is_file fails on too long a name)


def kept_asset(paths: Iterable[Path]) -> Asset | None:
    """The asset of the first of these that a run recorded in."""
    for folder in filter(is_data_folder, paths):
        with History(folder) as history:
            return history.asset()
    return None


def commands_onward(log: Log, folder: Path) -> Log:
    """A recorded row holds the command that was in force as it was read. Here it holds the one that followed."""
    asset = kept_asset([folder])
    heaters = [name for name in (asset.heaters if asset else ()) if name in log.columns]
    return replace(log, columns=dict(log.columns) | {name: np.append(log[name][1:], np.nan) for name in heaters})


def read_history(folder: str | os.PathLike[str], start: float = -math.inf, end: float = math.inf) -> Log:
    """The readings that runs recorded in a data folder."""
    with History(folder) as history:
        chunks = list(read_chunks(history, start, end))
    columns = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0].channels}
    return replace(chunks[0], time=np.concatenate([chunk.time for chunk in chunks]), columns=columns)


def read_chunks(
    history: History,
    start: float = -math.inf,
    end: float = math.inf,
    *,
    channels: Sequence[str] | None = None,
    kinds: Sequence[Kind] = ("reading",),
    progress: Progress = silent,
) -> Iterator[Log]:
    """Rows in the order recorded, each chunk with every column. Kinds other than readings are named `t1_estimate`."""
    bounds = history.select("SELECT min(id), max(id) FROM readings WHERE time BETWEEN ? AND ?", start, end)
    if not bounds or bounds[0][0] is None:
        when = " in that span" if history.span() else ""
        raise InputError(f"{history.folder} holds no readings{when}. Name a folder that `run --data` recorded in.")
    (first, last), layouts, clock = bounds[0], history.layouts(), history.clock()
    labels = _labels(list(layouts.values()), channels, kinds)
    units = {name: unit for layout in layouts.values() for name, unit in layout.units.items()}
    labelled_units = {
        label: units[name] for (kind, name), label in labels.items() if name in units and kind not in ("quality", "gap")
    }
    query = "SELECT layout, time, record FROM readings WHERE id BETWEEN ? AND ? AND +time BETWEEN ? AND ? ORDER BY id"
    for low in range(first, last + 1, CHUNK_ROWS):
        progress("Reading the history", (low - first) / (last - first + 1))
        rows = history.select(query, low, min(low + CHUNK_ROWS - 1, last), start, end)
        for number, group in groupby(rows, key=lambda row: row[0]):
            _, times, blobs = zip(*group, strict=True)
            records = layouts[number].unpack(blobs)
            columns = {label: _column(layouts[number], records, *key, units) for key, label in labels.items()}
            yield Log(np.array(times), columns, labelled_units, clock, source=str(history.folder))


def _labels(
    layouts: list[Layout], channels: Sequence[str] | None, kinds: Sequence[Kind]
) -> dict[tuple[Kind, str], str]:
    known = dict.fromkeys(name for layout in reversed(layouts) for name in layout.series["reading"])
    if unknown := [name for name in channels or () if name not in known]:
        raise InputError(f"The history has no channel {unknown[0]!r}. It has: {', '.join(known)}.")
    labels: dict[tuple[Kind, str], str] = {}
    for kind in kinds:
        for name in channels or known:
            if any(name in layout.series[kind] for layout in layouts):
                label = name if kind == "reading" else f"{name}_{kind}"
                while kind != "reading" and label in known:
                    label += "_"
                labels[kind, name] = label
    return labels


def _column(layout: Layout, records: Records, kind: Kind, name: str, units: dict[str, str]) -> np.ndarray:
    """Temperatures that were recorded in another unit are brought to the latest one."""
    if name not in layout.series[kind]:
        return np.full(len(records), np.nan)
    values = records[kind][:, layout.series[kind].index(name)].astype(np.float64)
    then, now = layout.units.get(name), units.get(name)
    if kind not in ("quality", "gap"):
        values = convert(values, then, now) - (convert(0.0, then, now) if kind == "band" else 0.0)
    return values if kind == "reading" else values.round(4)  # float32 would show as 23.399999618530273
