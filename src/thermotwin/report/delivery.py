"""Diagnosing logs of any size, and writing the validated readings and the report."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from thermotwin.core.event import Quality
from thermotwin.core.log import Log
from thermotwin.diagnosis.monitor import Monitor
from thermotwin.diagnosis.results import Diagnosis
from thermotwin.formats.writer import columns_of, write_chunks
from thermotwin.report.outcome import Outcome
from thermotwin.report.sketch import Sketch

ROUND_S = 100
_WORDS = [quality.name.lower() for quality in Quality]


def deliver(monitor: Monitor, chunks: Iterable[Log], report: Path | None = None, output: Path | None = None) -> Outcome:
    """Hold one chunk at a time. No file is replaced until the last chunk has been diagnosed."""
    outcome = Outcome(Sketch() if report else None)

    def diagnosed() -> Iterator[Diagnosis]:
        for chunk in _end_to_end(monitor.diagnose_chunks(chunks)):
            outcome.add(chunk)
            yield chunk

    if output:
        write_chunks(output, map(validated_columns, diagnosed()))
    else:
        deque(diagnosed(), maxlen=0)
    if report:
        from thermotwin.report.diagnosis import write_report  # Plotly waits until it is needed

        write_report(outcome, report, monitor)
    return outcome


def _end_to_end(chunks: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    """Files without dates that each count from zero are put one after another, so that a time names one row."""
    offset_s, end, source = 0, -math.inf, ""
    raised: dict[int, float] = {}
    remarks = []
    for chunk in chunks:
        log = chunk.log
        if not log.clock.dated and log.source != source and log.time[0] + offset_s <= end:
            offset_s = ROUND_S * (int(end - log.time[0]) // ROUND_S + 1)
            remarks.append(
                f"{log.source} has no dates, so it follows the file before: {offset_s} s is added to its times."
            )
        end, source = float(log.time[-1]) + offset_s, log.source
        events = [
            replace(
                event,
                raised=raised.setdefault(event.number, event.raised + offset_s),
                end=None if event.end is None else event.end + offset_s,
            )
            for event in chunk.events
        ]
        yield replace(
            chunk, log=replace(log, time=log.time + offset_s), events=events, remarks=[*chunk.remarks, *remarks]
        )


def validated_columns(diagnosis: Diagnosis) -> dict[str, Any]:
    """The time, then each temperature's validated reading with its quality beside it."""
    time, *readings = columns_of(replace(diagnosis.log, columns=diagnosis.validated)).items()
    words = pl.Series(_WORDS, dtype=pl.Enum(_WORDS))
    columns = dict([time])
    for name, (heading, values) in zip(diagnosis.validated, readings, strict=True):
        columns |= {heading: values, f"{name} quality": words.gather(diagnosis.quality[name])}
    return columns
