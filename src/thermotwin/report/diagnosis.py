"""The report of a diagnosis: the conclusion, a timeline, then the evidence for each channel."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go

from thermotwin.core.clock import duration_text
from thermotwin.core.names import listed
from thermotwin.diagnosis.results import Diagnosis
from thermotwin.report.diagnosis_figures import Span, channel_plot, load_of, timeline
from thermotwin.report.findings import Finding
from thermotwin.report.outcome import Outcome
from thermotwin.report.page import render, write_html
from thermotwin.report.sketch import Sketch
from thermotwin.report.tables import events_table, roles_table, summary_table
from thermotwin.report.thumbnail import Thumbnail, thumbnail

if TYPE_CHECKING:
    from thermotwin.diagnosis.monitor import Monitor

MOST_PLOTS = 32
PLOTS_WITHOUT_EVENTS = 3
CLOSE_UP_BELOW = 0.1  # an event whose surroundings take less than this share of the log gets a close-up
MARGIN_POINTS = 40  # at least this many are drawn on each side of an event


@dataclass(frozen=True)
class Evidence:
    """One channel's part of the report."""

    name: str
    findings: list[Finding]
    plot: go.Figure
    close_up: go.Figure | None


def write_report(result: Diagnosis | Outcome, path: str | os.PathLike[str], monitor: "Monitor | None" = None) -> None:
    """Write one HTML file that opens offline. With the monitor, it also says how well each sensor was learnt."""
    outcome = Outcome.of(result) if isinstance(result, Diagnosis) else result
    write_html(path, render("diagnosis.html", **contents(outcome, monitor)))


def contents(outcome: Outcome, monitor: "Monitor | None" = None, most_plots: int = MOST_PLOTS) -> dict[str, Any]:
    """What the template shows."""
    sketch, clock = outcome.sketch or Sketch(), outcome.clock
    conclusion = outcome.conclusion
    findings = [finding for headline in conclusion for finding in headline.findings]
    affected = _affected(findings, sketch)
    vouchers = {sensor.name: sensor.vouched_by for sensor in monitor.summary} if monitor else {}
    shown = affected[:most_plots] or _hottest(outcome, sketch)
    return {
        "title": f"Diagnosis of {_file_names(outcome.sources)}",
        "subtitle": f"{clock.text(outcome.start)} to {clock.text(outcome.end)}"
        f" ({duration_text(outcome.end - outcome.start)}, {outcome.rows:,} rows)",
        "plots": True,
        "conclusion": conclusion,
        "thumbnail": lambda finding: _thumbnail(finding, outcome, sketch),
        "scope": _scope(outcome, affected),
        "notes": _notes(outcome, monitor),
        "timeline": timeline(outcome, sketch, affected[:most_plots]) if affected or outcome.unfamiliar_rows else None,
        "evidence": [_evidence(name, findings, outcome, sketch, vouchers.get(name, ())) for name in shown],
        "not_plotted": listed(affected[most_plots:], 100),
        "events": events_table(outcome.events),
        "learnt_from": f"{monitor.twin.rows:,} rows of {_file_names(monitor.sources)}" if monitor else "",
        "summary": summary_table(monitor.summary) if monitor else None,
        "roles": roles_table(outcome.roles),
    }


def _file_names(sources: Sequence[str]) -> str:
    return listed((PurePath(source).name for source in sources), 3)


def _affected(findings: Sequence[Finding], sketch: Sketch) -> list[str]:
    names = (name for finding in findings for name in finding.channels)
    return [name for name in dict.fromkeys(names) if name in sketch.traces]


def _hottest(outcome: Outcome, sketch: Sketch) -> list[str]:
    """Sensors that have a limit come first, nearest to it first."""

    def rank(name: str) -> tuple[bool, float]:
        peak = np.fmax.reduce(sketch.traces[name].series()[1], initial=-np.inf)
        return name not in outcome.limits, outcome.limits.get(name, 0) - peak

    return sorted(outcome.roles.temperatures, key=rank)[:PLOTS_WITHOUT_EVENTS]


def _scope(outcome: Outcome, affected: Sequence[str]) -> str:
    sensors = outcome.roles.temperatures
    quiet = len(set(sensors) - set(affected))
    sentences = [f"{quiet} of {len(sensors)} temperature sensors raised no event."] if quiet else []
    if outcome.events and not any(event.verdict == "equipment" for event in outcome.events):
        sentences.append("No event was traced to the equipment.")
    if outcome.unfamiliar_rows:
        share = outcome.unfamiliar_rows / outcome.rows
        part = f"{share:.0%}" if share >= 0.01 else "Under 1%"
        sentences.append(f"{part} of the log ran under conditions that the healthy logs never showed.")
    return " ".join(sentences)


def _notes(outcome: Outcome, monitor: "Monitor | None") -> list[str]:
    return list(dict.fromkeys([*outcome.remarks, *(monitor.remarks if monitor else ())]))


def _evidence(
    name: str, findings: Sequence[Finding], outcome: Outcome, sketch: Sketch, vouched_by: Sequence[str]
) -> Evidence:
    own = [finding for finding in findings if name in finding.channels]
    load = load_of(outcome, vouched_by)
    start, end = _around(own[0], outcome, sketch) if own else (outcome.start, outcome.end)
    brief = end - start < CLOSE_UP_BELOW * (outcome.end - outcome.start)
    close_up = channel_plot(outcome, sketch, name, load, (start, end)) if brief else None
    return Evidence(name, own, channel_plot(outcome, sketch, name, load), close_up)


def _thumbnail(finding: Finding, outcome: Outcome, sketch: Sketch) -> Thumbnail | None:
    event = finding.worst
    name = next((name for name in event.channels if name in sketch.traces), None)
    if name is None:
        return None
    series = sketch.traces[name].series(*_around(finding, outcome, sketch))
    limit = outcome.limits.get(name, np.nan) if event.kind.startswith("limit") else np.nan
    return thumbnail(series, (event.raised, event.raised + finding.length_s(event)), outcome.units.get(name, ""), limit)


def _around(finding: Finding, outcome: Outcome, sketch: Sketch) -> Span:
    """The time of a finding's worst event, and as much again on each side."""
    event = finding.worst
    length_s = finding.length_s(event)
    margin_s = max(length_s, MARGIN_POINTS * sketch.width * (outcome.end - outcome.start) / outcome.rows)
    return max(outcome.start, event.raised - margin_s), min(outcome.end, event.raised + length_s + margin_s)
