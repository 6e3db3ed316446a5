"""How results show in a notebook: tables in the notebook's own style, and plots that need no network.

Plotly loads only when something is shown.
"""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from thermotwin.core.forecast import Forecast
from thermotwin.core.log import Log
from thermotwin.core.names import is_temperature
from thermotwin.diagnosis.results import Diagnosis
from thermotwin.report.cells import Table
from thermotwin.report.frames import to_pandas
from thermotwin.report.tables import events_table, roles_table, summary_table

if TYPE_CHECKING:
    from thermotwin.diagnosis.monitor import Monitor

MOST_PLOTS = 4
MOST_EVENTS = 8  # more are shown as findings, so that the plots stay in sight
MOST_LINES = 8  # in one plot


def attach() -> None:
    """Give each result its display and its `to_pandas`. A monitor gets them once its heavy module has been loaded."""
    views: dict[Any, Any] = {Log: log_html, Diagnosis: diagnosis_html, Forecast: forecast_html}
    if module := sys.modules.get("thermotwin.diagnosis.monitor"):
        views[module.Monitor] = monitor_html
    for kind, view in views.items():
        kind._repr_html_, kind.to_pandas = view, to_pandas


def log_html(log: Log) -> str:
    from thermotwin.report.figures import PALETTE, add_line, panels

    rows = []
    by_unit: dict[str, list[str]] = {}
    for name, values in log.columns.items():
        known, unit = values[np.isfinite(values)], log.units.get(name, "")
        extremes = (f"{known.min():.5g}", f"{known.max():.5g}") if known.size else ("", "")
        rows.append((name, unit, *extremes, len(values) - known.size))
        by_unit.setdefault(unit or ("" if is_temperature(name) else name), []).append(name)
    table = Table(("Channel", "Unit", "Lowest", "Highest", "Missing"), rows)
    if not (len(log) and rows):
        return _html([repr(log)], [table])
    groups = sorted(by_unit.items(), key=lambda group: -len(group[1]))[:MOST_PLOTS]
    plot = panels(*(log.units.get(names[0], "") for _, names in groups), clock=log.clock)
    lines = [(panel, name) for panel, (_, names) in enumerate(groups, start=1) for name in names[:MOST_LINES]]
    for index, (panel, name) in enumerate(lines):
        add_line(plot, log.time, log[name], name, clock=log.clock, panel=panel, color=PALETTE[index % len(PALETTE)])
    return _html([f"{log.source}: {len(log):,} rows"], [table], [plot.update_layout(showlegend=True)])


def monitor_html(monitor: "Monitor") -> str:
    return _html(["A learnt machine"], [summary_table(monitor.summary), roles_table(monitor.roles), *monitor.remarks])


def diagnosis_html(diagnosis: Diagnosis) -> str:
    from thermotwin.report.diagnosis import contents
    from thermotwin.report.figures import literal
    from thermotwin.report.outcome import Outcome

    events, report = diagnosis.events, contents(Outcome.of(diagnosis), most_plots=MOST_PLOTS)
    plots = [report["timeline"]] if report["timeline"] else []
    for channel in report["evidence"]:
        plots.append(channel.plot.update_layout(title={"text": literal(channel.name), "x": 0.01}, margin={"t": 72}))
    blocks = [report["scope"], *([events_table(events)] if 0 < len(events) <= MOST_EVENTS else []), *report["notes"]]
    if events[MOST_EVENTS:]:
        findings = [finding for headline in report["conclusion"] for finding in headline.findings]
        rows = [(finding.worst.verdict, finding.title, finding.when) for finding in findings]
        blocks[1:1] = [Table(("Verdict", "Finding", "When"), rows), f"`.events` lists all {len(events)} events."]
    return _html([*map(str, report["conclusion"])], blocks, plots)


def forecast_html(forecast: Forecast) -> str:
    from thermotwin.report.forecast import by_urgency, forecast_answer, forecast_figure, forecast_notes, forecast_table

    plots = [forecast_figure(forecast, name) for name in by_urgency(forecast)[:MOST_PLOTS]]
    headline = f"Forecast from {forecast.clock.text(forecast.origin)}, with 90% intervals"
    return _html(
        [*filter(None, [forecast_answer(forecast)]), headline],
        [forecast_table(forecast), *forecast_notes(forecast)],
        plots,
    )


def _html(headlines: list[str], blocks: list[Any], plots: list[Any] | None = None) -> str:
    from thermotwin.report.page import render

    # The plots have a frame of their own, so that their script and the notebook's cannot disturb each other.
    frame = render("notebook_frame.html", title="", plots=plots) if plots else ""
    height = sum(plot.layout.height for plot in plots or ())
    return render("notebook.html", headlines=headlines, blocks=blocks, frame=frame, height=height)
