"""Putting a log's chunks in order of time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from tempfile import SpooledTemporaryFile

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision, Log
from thermotwin.formats.history import joined

SPOOL_BYTES = 1 << 27  # beyond this, chunks wait on disk for their turn
JUDGED_ROWS = 20_000


def in_order(chunks: Iterable[Log], given: str | None, decisions: list[Decision]) -> Iterator[Log]:
    """Oldest row first. A clock that steps back now and then is left as written: the rows are still in order."""
    first, chunks = _peek(iter(chunks))
    steps = np.diff(first.time[:JUDGED_ROWS])
    forward, back = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if len(steps) and not forward + back:
        raise InputError(
            f"its time stays at {first.clock.text(first.time[0])}. Name another with --time, or give --row-interval."
        )
    order = given or (
        "sorted" if min(forward, back) > max(2, 0.2 * (forward + back)) else "reversed" if back > forward else "written"
    )
    text = {"written": "as written", "reversed": "newest first, so reversed", "sorted": "out of order, so sorted"}[
        order
    ]
    decisions.append(Decision("order", text, "--row-order", doubtful=order == "sorted" and not given))
    if order == "sorted":
        whole = joined(list(chunks))
        chunks = iter([whole.rows(np.argsort(whole.time, kind="stable"))])
    elif order == "reversed":
        chunks = _reversed(chunks)
    if order != "sorted" and forward + back < 0.7 * len(steps):
        tick = float(np.median(np.abs(steps[steps != 0])))
        sharing = np.unique(first.time[:JUDGED_ROWS], return_counts=True)[1]
        decisions.append(Decision("order", f"rows share their stamps, so each {tick:g} s of rows is spread evenly"))
        chunks = _spread(chunks, tick, float(np.median(sharing[1:-1] if len(sharing) > 2 else sharing.max())))
    return chunks


def _peek(chunks: Iterator[Log]) -> tuple[Log, Iterator[Log]]:
    """Enough rows to judge by, however the file was cut into blocks."""
    seen: list[Log] = []
    while sum(map(len, seen)) < JUDGED_ROWS and (chunk := next(chunks, None)) is not None:
        seen.append(chunk)
    return joined(seen), chain(seen, chunks)


def _reversed(chunks: Iterator[Log]) -> Iterator[Log]:
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        places = []
        for last in chunks:
            places.append(spool.tell())
            spool.write(np.array([last.time, *last.columns.values()])[:, ::-1].tobytes())
        end = spool.tell()
        for place in reversed(places):
            spool.seek(place)
            time, *columns = np.frombuffer(spool.read(end - place)).reshape(1 + len(last.columns), -1).copy()
            yield replace(last, time=time, columns=dict(zip(last.columns, columns, strict=True)))
            end = place


def _spread(chunks: Iterator[Log], tick: float, usual: float) -> Iterator[Log]:
    """For stamps coarser than the rows, as when a spreadsheet has dropped the seconds."""
    held: list[Log] = []
    opening = True
    for chunk in chunks:
        log = joined([*held, chunk])
        cut = int(np.flatnonzero(np.diff(log.time, prepend=np.nan))[-1])
        held = [log.rows(np.s_[cut:])]  # the next chunk may go on with this stamp
        if cut:
            yield replace(log.rows(np.s_[:cut]), time=_within_ticks(log.time[:cut], tick, usual, opening))
            opening = False
    yield replace(held[0], time=_within_ticks(held[0].time, tick, usual, opening))


def _within_ticks(time: Floats, tick: float, usual: float, opening: bool) -> Floats:
    starts = np.flatnonzero(np.diff(time, prepend=np.nan))
    counts = np.diff(starts, append=len(time))
    if opening:  # the log began partway through its first tick
        starts[0] -= max(0, int(usual) - counts[0])
    return time + (np.arange(len(time)) - starts.repeat(counts)) * tick / np.maximum(counts, usual).repeat(counts)
