"""The plots of a diagnosis: when each event stood, and each channel against what was expected of it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.event import Event
from thermotwin.core.names import is_temperature
from thermotwin.report import figures
from thermotwin.report.figures import BLUE, GREY, INK, VERDICT_COLOURS, literal, positions, translucent
from thermotwin.report.findings import kind_text
from thermotwin.report.outcome import Outcome
from thermotwin.report.sketch import Sketch

Span = tuple[float, float]

UNFAMILIAR = "unfamiliar conditions"
UNFAMILIAR_COLOUR = "#9aa5b1"
LEAST_SHARE = 0.003  # of the time axis, that the shortest event is drawn as
MOST_SPANS = 400  # of one verdict in one plot: the longest
LANE_PX = 22
THICKNESS = {"equipment": 0.8, "sensor": 0.5, "undetermined": 0.24}  # of a lane, so that overlapping events all show


def timeline(outcome: Outcome, sketch: Sketch, channels: Sequence[str]) -> go.Figure:
    """A lane for each of these channels, and one for unfamiliar conditions."""
    unfamiliar = sketch.unfamiliar_stretches()
    lanes = [*channels, *([UNFAMILIAR] if unfamiliar else [])]
    figure = figures.panels("", clock=outcome.clock, heights=[LANE_PX * len(lanes)])
    whole = (outcome.start, outcome.end)

    def bars(name: str, colour: str, thickness: float, stripes: list[tuple[int, Span, str]]) -> None:
        if stripes:
            rows, spans, texts = zip(*stripes, strict=True)
            starts, ends = np.array([_visible(span, whole) for span in spans]).T
            length = (ends - starts) * (1000 if outcome.clock.dated else 1)  # a date axis counts milliseconds
            base, marker = positions(starts, outcome.clock), {"color": colour, "line": {"width": 0}}
            figure.add_bar(x=length, base=base, y=rows, name=name, hovertext=texts, marker=marker, width=thickness)

    for verdict, thickness in THICKNESS.items():
        stripes = [
            (lanes.index(name), _span(event, outcome), f"{kind_text(event.kind)}, {event.clock.text(event.raised)}")
            for event in _longest((event for event in outcome.events if event.verdict == verdict), outcome)
            for name in event.channels
            if name in lanes
        ]
        bars(verdict, VERDICT_COLOURS[verdict], thickness, stripes)
    bars(UNFAMILIAR, UNFAMILIAR_COLOUR, 0.3, [(len(lanes) - 1, span, UNFAMILIAR) for span in unfamiliar])

    figure.update_traces(orientation="h", hoverinfo="text")
    figure.update_yaxes(tickvals=[*range(len(lanes))], ticktext=[*map(literal, lanes)], range=[len(lanes) - 0.5, -0.5])
    figure.update_xaxes(range=positions(np.array(whole), outcome.clock), showgrid=True)
    return figure.update_layout(barmode="overlay", hovermode="closest", showlegend=True)


def channel_plot(
    outcome: Outcome, sketch: Sketch, name: str, load: str | None, window: Span | None = None
) -> go.Figure:
    """The reading against the estimate and its band, over the channel's events, with the load below."""
    clock, (start, end) = outcome.clock, window or (outcome.start, outcome.end)

    titles = [outcome.units.get(channel, "") for channel in (name, load) if channel]
    figure = figures.panels(*titles, clock=clock, heights=[220, 64][: len(titles)])
    figure.layout.shapes = _shading(outcome, sketch, name, (start, end))
    time, reading, *expected = sketch.traces[name].series(start, end)
    if expected:
        estimate, band = expected
        figures.add_band(figure, time, estimate - band, estimate + band, "normal range", clock=clock)
        figures.add_line(figure, time, estimate, "estimate", clock=clock, color=BLUE, width=1.2)
        _bridge_pauses(figure, outcome, time, reading, np.isnan(estimate))
        figure.layout.yaxis.range = _y_range(np.r_[reading, estimate, outcome.limits.get(name, np.nan)], band)
    figures.add_line(figure, time, reading, "reading", clock=clock, color=INK, width=1.2)
    if name in outcome.limits:
        figures.add_limit(figure, outcome.limits[name], f"limit {outcome.limits[name]:g} {titles[0]}")
        _mark_warnings(figure, outcome, name)
    if load:
        time, values = sketch.traces[load].series(start, end)
        figures.add_line(figure, time, values, load, clock=clock, panel=2, color=GREY, width=1)
        figure.data[-1].showlegend = False
        corner = {"xref": "paper", "x": 0, "yref": "y2 domain", "y": 1, "yanchor": "bottom", "showarrow": False}
        figure.add_annotation(text=literal(load), font={"color": GREY, "size": 11}, **corner)
    figure.update_xaxes(range=positions(np.array([start, end]), clock))
    return figure.update_layout(
        showlegend=not window, title={"text": "Close-up" if window else "", "font": {"size": 12}}
    )


def load_of(outcome: Outcome, vouched_by: Sequence[str] = ()) -> str | None:
    """The cause that best explains a sensor. Ambient temperature is the last choice."""
    causes = [name for name in (*vouched_by, *outcome.roles.causes) if name in outcome.roles.causes]
    return min(causes, key=lambda name: is_temperature(name, outcome.units.get(name, "")), default=None)


def _mark_warnings(figure: go.Figure, outcome: Outcome, name: str) -> None:
    """On the limit's line, where each early warning was raised."""
    warnings = [event.raised for event in outcome.events if event.kind == "limit_ahead" and name in event.channels]
    if warnings:
        x, y = positions(np.array(warnings), outcome.clock), [outcome.limits[name]] * len(warnings)
        marker = {"symbol": "triangle-down", "size": 10, "color": figures.LIMIT_COLOUR}
        figure.add_scatter(x=x, y=y, mode="markers", marker=marker, name="early warning", hoverinfo="name")


def _bridge_pauses(figure: go.Figure, outcome: Outcome, time: Floats, reading: Floats, paused: Bools) -> None:
    pauses = np.flatnonzero(paused[1:-1]) + 1
    if pauses.size:
        rows = np.column_stack([pauses - 1, pauses + 1, pauses]).ravel()
        line = {"color": GREY, "width": 1, "dash": "dot"}
        x = positions(time[rows], outcome.clock)
        figure.add_scatter(x=x, y=reading[rows], mode="lines", line=line, name="pause in the log", hoverinfo="skip")


def _y_range(values: Floats, band: Floats) -> Span | None:
    """Room for the usual band. Where it is very wide for a moment, as at start-up, it may leave the plot."""
    if not np.isfinite(band).any():
        return None
    low, high = np.nanmin(values), np.nanmax(values)
    margin = np.median(band[np.isfinite(band)]) + 0.06 * (high - low)
    return low - margin, high + margin


def _shading(outcome: Outcome, sketch: Sketch, name: str, window: Span) -> list[dict[str, Any]]:
    """Each event as a tint behind the plot, and unfamiliar conditions as a strip along its top."""
    layers = [(UNFAMILIAR_COLOUR, 0.985, sketch.unfamiliar_stretches())]
    own = [event for event in outcome.events if name in event.channels and event.kind != "limit_ahead"]
    for verdict, colour in VERDICT_COLOURS.items():
        events = _longest((event for event in own if event.verdict == verdict), outcome)
        layers.append((translucent(colour, 0.15), 0, [_span(event, outcome) for event in events]))
    shapes: list[dict[str, Any]] = []
    for colour, bottom, spans in layers:
        style = {"type": "rect", "yref": "y domain", "y0": bottom, "y1": 1, "layer": "below", "line": {"width": 0}}
        edges = positions(_merged(spans, window), outcome.clock).tolist()
        shapes += [style | {"x0": x0, "x1": x1, "fillcolor": colour} for x0, x1 in edges]
    return shapes


def _merged(spans: Iterable[Span], window: Span) -> Floats:
    merged: list[list[float]] = []
    for start, end in sorted(_visible(span, window) for span in spans if span[1] >= window[0] and span[0] <= window[1]):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return np.array(merged)


def _longest(events: Iterable[Event], outcome: Outcome) -> list[Event]:
    return sorted(events, key=lambda event: event.raised - _span(event, outcome)[1])[:MOST_SPANS]


def _span(event: Event, outcome: Outcome) -> Span:
    return event.raised, outcome.end if event.end is None else event.end


def _visible(span: Span, window: Span) -> Span:
    least = LEAST_SHARE * (window[1] - window[0])
    start = min(span[0], window[1] - least)
    return start, max(span[1], start + least)
