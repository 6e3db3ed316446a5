"""The look and the building blocks of every plot."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock
from thermotwin.report.thinning import BUCKETS, thin

UNDATED = Clock()

# Grey for what is normal, and colour for what is not. The hues are Okabe and Ito's, safe for colour-blind readers.
INK, GREY, GRID, BLUE = "#1f2933", "#6b7785", "#e8ebef", "#0072b2"
PALETTE = (INK, BLUE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#d55e00", GREY)
VERDICT_COLOURS = {"equipment": "#c62828", "sensor": "#b36b00", "undetermined": "#7b5ea7"}
LIMIT_COLOUR = VERDICT_COLOURS["equipment"]

_AXIS = {
    "gridcolor": GRID,
    "linecolor": GRID,
    "zeroline": False,
    "automargin": True,
    "title": {"standoff": 8},
    "ticklabelstandoff": 4,
}
THEME = go.layout.Template(
    layout={
        "font": {"family": "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "colorway": PALETTE,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 56, "r": 16, "t": 32, "b": 36},
        "hovermode": "x unified",
        "hoverlabel": {"namelength": -1},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": _AXIS | {"exponentformat": "none"},
        "yaxis": _AXIS | {"hoverformat": ".4~r"},
    }
)
CONFIG = {"responsive": True, "displaylogo": False, "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]]}


def literal(text: str) -> str:
    """Users' text, such that Plotly reads no markup in it."""
    return html.escape(text, quote=False).replace("%{", "%&#123;")


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def positions(time: Floats, clock: Clock) -> NDArray[Any]:
    """Times as the x axis shows them: as the log wrote them."""
    if not clock.dated:
        return time
    # As text, because a browser would show numbers in its own time zone.
    moments = np.round((time + (clock.offset_s or 0)) * 1000).astype("datetime64[ms]")
    return np.datetime_as_string(moments, unit="auto")


def panels(*titles: str, clock: Clock = UNDATED, heights: Sequence[int] | None = None) -> go.Figure:
    """An empty figure of stacked plots on one time axis, each with its y title. Heights are in pixels."""
    sizes = np.array(heights or [280] + [120] * (len(titles) - 1))
    gap = 26
    total = int(sizes.sum()) + gap * (len(sizes) - 1)
    tops = total - np.cumsum(sizes + gap) + sizes + gap
    layout: dict[str, Any] = {"template": THEME, "height": total + 80, "hoversubplots": "axis"}
    for panel, (title, top, size) in enumerate(zip(titles, tops, sizes, strict=True), start=1):
        layout[f"yaxis{panel}"] = {"title": {"text": literal(title)}, "domain": [(top - size) / total, top / total]}
    time_axis = {"type": "date"} if clock.dated else {"ticksuffix": " s"}
    return go.Figure(layout=layout | {"xaxis": time_axis | {"anchor": y_axis(len(titles))}})


def y_axis(panel: int) -> str:
    return "y" if panel == 1 else f"y{panel}"


def add_line(
    figure: go.Figure,
    time: Floats,
    values: Floats,
    name: str,
    *,
    clock: Clock = UNDATED,
    panel: int = 1,
    **line: Any,
) -> None:
    """Draw a thinned series. `line` is Plotly's: `color`, `dash`, `width`, `shape`."""
    rows = thin(values)
    shown = np.asarray(values[rows], dtype=np.float32)
    # A reading between two gaps has no line to lie on, so it gets a dot.
    present = np.pad(np.isfinite(shown), 1)
    alone = present[1:-1] & ~present[:-2] & ~present[2:]
    dots = {"mode": "lines+markers", "marker": {"size": 3 * alone.astype(np.uint8), "line": {"width": 0}}}
    figure.add_scatter(
        x=positions(time[rows], clock),
        y=shown,
        name=literal(name),
        yaxis=y_axis(panel),
        line={"width": 1.4} | line,
        **(dots if alone.any() else {"mode": "lines"}),
    )


def add_band(
    figure: go.Figure,
    time: Floats,
    low: Floats,
    high: Floats,
    name: str,
    *,
    clock: Clock = UNDATED,
    panel: int = 1,
    colour: str = BLUE,
) -> None:
    """Shade between two series. Add it before the lines that should lie over it."""
    rows = thin(low, high, buckets=BUCKETS // 3)
    runs = np.split(rows, np.flatnonzero(~np.isfinite(low[rows] + high[rows])))
    x, y = [], []
    for run in runs:  # one closed outline each, so that a gap stays empty
        known = run[np.isfinite(low[run] + high[run])]
        x += [time[known], time[known[::-1]], time[known[:1]]]
        y += [high[known], low[known[::-1]], np.full(len(known[:1]), np.nan)]
    figure.add_scatter(
        x=positions(np.concatenate(x), clock),
        y=np.concatenate(y).astype(np.float32),
        name=literal(name),
        yaxis=y_axis(panel),
        mode="none",
        fill="toself",
        fillcolor=translucent(colour, 0.2),
        hoverinfo="skip",
    )


def add_limit(figure: go.Figure, value: float, label: str, *, panel: int = 1) -> None:
    """A labelled level across a plot."""
    figure.add_shape(
        {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": y_axis(panel), "y0": value, "y1": value},
        line={"color": LIMIT_COLOUR, "width": 1, "dash": "dash"},
        label={"text": literal(label), "textposition": "start", "yanchor": "bottom", "font": {"color": LIMIT_COLOUR}},
    )


def lines_and_band(
    time: Floats,
    lines: Mapping[str, Floats],
    *,
    band: tuple[Floats, Floats] | None = None,
    band_name: str = "expected range",
    unit: str = "",
    below: Mapping[str, Floats] | None = None,
    below_unit: str = "",
    clock: Clock = UNDATED,
) -> go.Figure:
    """Series against time, over a band from low to high, with their causes in a smaller plot below."""
    figure = panels(*((unit, below_unit) if below else (unit,)), clock=clock)
    if band is not None:
        add_band(figure, time, *band, band_name, clock=clock)
    plotted = [(1, *line) for line in lines.items()] + [(2, *line) for line in (below or {}).items()]
    for index, (panel, name, values) in enumerate(plotted):
        add_line(figure, time, values, name, clock=clock, panel=panel, color=PALETTE[index % len(PALETTE)])
    return figure.update_layout(showlegend=True)
