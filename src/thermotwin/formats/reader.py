"""Reading logs as loggers and spreadsheets save them. docs/logs.md says what is understood, and the options."""

import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from thermotwin.core.errors import InputError
from thermotwin.core.log import Decision, Log
from thermotwin.core.progress import Progress, silent
from thermotwin.core.stamps import date_order
from thermotwin.core.timeline import Timeline
from thermotwin.formats.binary import parquet_table, workbook_table
from thermotwin.formats.conversion import Conversion, whole
from thermotwin.formats.delimited import text_table
from thermotwin.formats.history import arranged, joined
from thermotwin.formats.options import GB, MOST_BYTES_WHOLE, Options
from thermotwin.formats.sources import ZIP, Paths, Source, sources_of

CHUNK_ROWS = 250_000
SMALL_HISTORY_BYTES = 200_000_000  # only files held together can be checked for overlap
HEAD_BYTES = 1 << 16
MOST_REMARKS = 3  # on one topic, however many files there are
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_DAMAGE = (OSError, EOFError, UnicodeError, NotImplementedError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read(paths: Paths, **options: Any) -> Log:
    """A CSV, text, Parquet or Excel file, or several files, a folder or an archive of them, as one log.

    `log.decisions` says how it was read, and the keywords of `formats.options.Options` override each decision.
    A guess, or a row that is left out, is also reported as a `ReadWarning`.
    """
    return joined(read_all(paths, **options))


def read_all(paths: Paths, **options: Any) -> list[Log]:
    """One log for each file of a history, oldest first."""
    sources = sources_of(paths)
    if sum(source.stored for source in sources) > MOST_BYTES_WHOLE:
        raise InputError(
            f"{sources[0].name}: over {MOST_BYTES_WHOLE / GB:g} GB cannot be held at once. Read it in chunks."
        )
    return _history(sources, Options.of(options))


def read_chunks(paths: Paths, rows: int = CHUNK_ROWS, **options: Any) -> Iterator[Log]:
    """The rows of `read_all`, at most `rows` at a time, holding only a few chunks of a CSV or Parquet file.

    A workbook, a table that must be sorted or reshaped, and a history of small files are read whole first.
    """
    if rows < 1:
        raise InputError("A chunk needs at least one row.")
    given, sources = Options.of(options), sources_of(paths)
    small = len(sources) > 1 and sum(source.stored for source in sources) < SMALL_HISTORY_BYTES
    for log in _history(sources, given) if small else _streamed(sources, given):
        for start in range(0, len(log), rows):
            yield log.rows(slice(start, start + rows))


def _history(sources: list[Source], options: Options) -> list[Log]:
    held = 0

    def whole_of(conversion: Conversion) -> Log:
        nonlocal held
        log = whole(conversion.chunks(), held)
        held += len(log) * len(log.columns)
        return replace(log, decisions=tuple(conversion.decisions))

    logs = arranged([log for log, _ in _surveyed(sources, options, whole_of).values()])
    _say([(d.topic, _remark(log.source, d)) for log in logs for d in log.decisions if d.doubtful], options)
    return logs


def _streamed(sources: list[Source], options: Options) -> Iterator[Log]:
    plans = dict.fromkeys(sources, options)
    if len(sources) > 1:
        starts = _surveyed(sources, options, lambda conversion: next(conversion.chunks()).rows([0]))
        dated = all(log.clock.dated for log, _ in starts.values())
        plans = {source: starts[source][1] for source in sorted(starts, key=lambda s: dated * starts[s][0].time[0])}
    remarks = []
    for source, progress in _shares(list(plans), options.progress):
        with _blaming(source):
            conversion = _conversion(source, replace(plans[source], progress=progress))
            yield from conversion.chunks()
        remarks += [(d.topic, _remark(source.name, d)) for d in conversion.decisions if d.doubtful]
    _say(remarks, options)


def _surveyed(
    sources: list[Source], options: Options, take: Callable[[Conversion], Log]
) -> dict[Source, tuple[Log, Options]]:
    """What `take` makes of each file, and the options that read it so. What is no log in a folder is passed over."""
    found: dict[Source, tuple[Log, Options]] = {}
    lines: dict[Source, Timeline] = {}
    passed = []
    for source, progress in _shares(sources, options.progress):
        try:
            with _blaming(source):
                conversion = _conversion(source, replace(options, progress=progress))
                found[source] = take(conversion), options
            if (line := conversion.times.timeline) and line.order:
                lines[source] = line
        except InputError as error:
            if not source.optional:
                raise
            passed.append(error)
    if not found:
        raise passed[0]
    _say([("passed over", f"Passed over a file. {error}") for error in passed], options)
    for source, order in _shared_date_order(lines).items():
        with _blaming(source):
            settled = replace(options, date_order=order, progress=silent)
            found[source] = take(_conversion(source, settled)), settled
    return found


def _shares(sources: list[Source], progress: Progress) -> Iterator[tuple[Source, Progress]]:
    """Each file, with a report of progress within it that counts towards the whole."""
    total, before = 1 + sum(source.stored for source in sources), 0
    for source in sources:
        yield source, lambda task, done: progress(task, (before + done * source.stored) / total)  # noqa: B023
        before += source.stored


def _conversion(source: Source, options: Options) -> Conversion:
    source.check_size(source.stored)
    with source.open() as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(b"PAR1"):
        table = parquet_table(source)
    elif head.startswith((ZIP, _OLD_EXCEL)):
        table = workbook_table(source, options)
    else:
        table = text_table(source, head, options)
    return Conversion(table, source.name, options)


@contextmanager
def _blaming(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {source.name}: {error}") from error
    except (*_DAMAGE, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"Cannot read {source.name}: it is damaged or cut short ({cause}). Copy or export it again."
        ) from error


def _shared_date_order(lines: dict[Source, Timeline]) -> dict[Source, str]:
    """One day's file cannot show which number is the day, but its neighbours can."""
    unsure = [source for source, line in lines.items() if line.order and not line.order.sure]
    if not unsure or len(lines) < 2:
        return {}
    order = date_order([date for line in lines.values() for date in line.dates], lines[unsure[0]].example)
    return dict.fromkeys(unsure, order.order) if order.sure else {}


def _remark(source: str, decision: Decision) -> str:
    return f"{source}: {decision.text}." + (f" To change that, give {decision.option}." if decision.option else "")


def _say(remarks: list[tuple[str, str]], options: Options) -> None:
    said: Counter[str] = Counter()
    for topic, text in remarks:
        said[topic] += 1
        if said[topic] <= MOST_REMARKS:
            options.remark(text)
    for topic, count in said.items():
        if count > MOST_REMARKS:
            options.remark(
                f"And {count - MOST_REMARKS} more like that ({topic}): `thermotwin inspect` shows each file's."
            )
