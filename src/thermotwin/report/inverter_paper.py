"""The tables and plots of the inverter paper's experiments."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import duration_text
from thermotwin.core.names import listed, split_unit
from thermotwin.core.roles import Roles
from thermotwin.core.units import TEMPERATURE_SCALES
from thermotwin.evaluation.ablation import Ablation
from thermotwin.evaluation.generation import Generation
from thermotwin.evaluation.robustness import DRIFT, MASKED, NOISE, REPLACED, Case, Robustness
from thermotwin.evaluation.study import LAST_VALUE, Errors, Spread
from thermotwin.models.sttr.dataset import Dataset, Windows
from thermotwin.report.figures import BLUE, GREY, INK, PALETTE, THEME, literal, translucent
from thermotwin.report.page import Block, Section, Table

NETWORKS = (
    "M1 is a plain Transformer, M2 the state-space branch, M3 the temporal branch, M4 both with equal weights, "
    "and M5 both with weights from validation."
)
COLOURS = dict(zip(("M1", "M5", "M2", "M3", "M4"), (PALETTE[6], *PALETTE[1:5]), strict=True))
MOST_PLOTTED = 6  # temperatures
DRAWN_WINDOWS = 25


def summary(data: Dataset) -> str:
    parts = {"training": data.training, "validation": data.validation, "test": data.test}
    counts = ", ".join(
        f"{len(part.rare):,} {name}" + f" ({part.rare.sum()} rare)" * bool(data.rare_channel)
        for name, part in parts.items()
    )
    return f"{listed(data.roles.temperatures)}, {duration_text(data.framing.leads[-1])} ahead. Windows: {counts}."


def ablation_sections(result: Ablation) -> list[Section]:
    claims = [
        (
            claim.comparison,
            f"{claim.paper:.2%}",
            f"{claim.measured:.1%}",
            ", ".join(f"{gain:.1%}" for gain in claim.by_seed),
            claim.verdict,
        )
        for claim in result.claims
    ]
    spread = f"Errors on the test part, as mean ± standard deviation over {len(result.seeds)} seeds. " * (
        len(result.seeds) > 1
    )
    hint = ["Name a rare condition (--rare) to compare the generators too."] * (not result.data.rare_channel)
    plotted = range(min(result.data.framing.sensors, MOST_PLOTTED))
    return [
        Section("Networks", [spread + NETWORKS, *_errors(result.networks, "Network")]),
        Section("Preprocessing before M5", [*hint, *_errors(result.preprocessing, "Preprocessing")]),
        Section("The paper's claims", [Table(("MSE lowered", "Paper", "Here", "By seed", "Verdict"), claims)]),
        Section("Forecasts against what happened", [_curves(result, sensor) for sensor in plotted]),
    ]


def robustness_sections(result: Robustness) -> list[Section]:
    def table(measure: str) -> Table:
        rows = [
            (
                case.disturbance,
                f"{case.share:.0%}",
                *(str(getattr(errors, measure)) for errors in case.networks.values()),
            )
            for case in result.cases
        ]
        return Table(("Disturbance", "Channels", *result.cases[0].networks), rows)

    how = (
        f"Noise has a σ of {NOISE:g} of each channel's range, on a random half of the kept channels, which also drift "
        f"by {DRIFT:g} of it. Masking and replacement take the most important channels first. {NETWORKS} "
        f"Holding the last value has an MAE of {Errors.of_last_value(result.data.test).mae} °C."
    )
    return [
        Section("MAE (°C)", [how, table("mae"), _corruption(result.cases, "mae", "MAE (°C)")]),
        Section("R²", [table("r2"), _corruption(result.cases, "r2", "R²")]),
        Section("MSE (°C²)", [table("mse")]),
    ]


def ranking_sections(data: Dataset) -> list[Section]:
    rows = [
        (line.channel, f"{line.importance:.1%}", "yes" if line.kept else "no", line.reason) for line in data.ranking
    ]
    shown = data.ranking[:30][::-1]
    bars = go.Bar(
        x=[line.importance for line in shown],
        y=[literal(line.channel) for line in shown],
        orientation="h",
        marker_color=[BLUE if line.kept else GREY for line in shown],
    )
    axes = {"xaxis": {"title": "importance (blue: kept)", "tickformat": ".0%"}, "yaxis": {"type": "category"}}
    figure = _figure(go.Figure(bars), 90 + 20 * len(shown), **axes)
    return [Section("Channels by importance", [Table(("Channel", "Importance", "Kept", "Why"), rows), figure])]


def generation_sections(result: Generation) -> list[Section]:
    rows = [(name, round(like.distance, 3), like.variety, like.change_c) for name, like in result.likeness.items()]
    how = "Windows just like the real ones have a distance of 0 and a variety of 1."
    table = Table(("Windows", "Distance", "Variety", "RMS change (°C)"), rows)
    return [Section("Real and generated windows", [how, table, _windows(result)])]


def _label(roles: Roles, channel: int) -> str:
    """A channel's name for an axis. Every temperature is drawn in °C, whatever its name says."""
    name = roles.channels[channel]
    in_celsius = name in roles.temperatures or roles.units.get(name) in TEMPERATURE_SCALES
    return literal(f"{split_unit(name)[0]} (°C)" if in_celsius else name)


def _figure(figure: go.Figure, height: int, **layout: Any) -> go.Figure:
    return figure.update_layout(template=THEME, height=height, hovermode="closest", **layout)


def _whiskers(spreads: Sequence[Spread]) -> dict[str, Any]:
    return {"y": [each.mean for each in spreads], "error_y": {"array": [each.sd for each in spreads], "thickness": 1}}


def _errors(arms: Mapping[str, Errors], heading: str) -> list[Block]:
    headings = (heading, "MSE (°C²)", "RMSE (°C)", "MAE (°C)", "R²", "MSE when rare")
    rows = [(name, *map(str, (e.mse, e.rmse, e.mae, e.r2, e.rare_mse))) for name, e in arms.items()]
    width = len(headings) - (rows[0][-1] == "none")
    colours = [GREY if name == LAST_VALUE else BLUE for name in arms]
    bars = go.Bar(x=list(arms), marker_color=colours, width=0.5, **_whiskers([errors.mse for errors in arms.values()]))
    return [
        Table(headings[:width], [row[:width] for row in rows]),
        _figure(go.Figure(bars), 260, yaxis_title=headings[1]),
    ]


def _curves(result: Ablation, sensor: int) -> go.Figure:
    test, figure = result.data.test, go.Figure()
    for name, changes_c in ({"measured": test.changes_c} | result.changes_c).items():
        values = (test.last_c + changes_c[:, -1])[:, sensor].astype(np.float32)
        shown = name in ("measured", "M1", "M5") or "legendonly"
        figure.add_scatter(y=values, name=name, line={"color": COLOURS.get(name, INK), "width": 1.2}, visible=shown)
    title = _label(result.data.roles, sensor)
    return _figure(figure, 340, xaxis_title="test window, in order of time", yaxis_title=title)


def _corruption(cases: Sequence[Case], measure: str, title: str) -> go.Figure:
    figure = make_subplots(cols=2, shared_yaxes=True, horizontal_spacing=0.04)
    for column, disturbance in enumerate((MASKED, REPLACED), start=1):
        series = [cases[0], *(case for case in cases if case.disturbance == disturbance)]
        for name in cases[0].networks:
            values = _whiskers([getattr(case.networks[name], measure) for case in series])
            style = {"name": name, "legendgroup": name, "showlegend": column == 1, "line_color": COLOURS[name]}
            figure.add_scatter(x=[case.share for case in series], row=1, col=column, **values, **style)
        figure.update_xaxes(title=f"channels {disturbance}", tickformat=".0%", dtick=0.25, col=column)
    return _figure(figure, 340, yaxis_title=title)


def _windows(result: Generation) -> go.Figure:
    framing, roles = result.data.framing, result.data.roles
    seconds = framing.window.step_s * np.arange(1 - framing.window.steps, framing.ahead + 1)
    # The last feature of a status is its highest state.
    features = np.flatnonzero(framing.encoder.source == roles.channels.index(result.data.rare_channel))[-1:]
    shown = list(dict.fromkeys([0, *features]))
    figure = make_subplots(
        len(shown),
        len(result.windows),
        shared_xaxes=True,
        shared_yaxes=True,
        column_titles=list(result.windows),
        vertical_spacing=0.06,
        horizontal_spacing=0.02,
    )
    for column, ((name, windows), colour) in enumerate(zip(result.windows.items(), cycle(PALETTE)), start=1):
        line = {"color": translucent(colour, 0.45), "width": 1}
        for row, feature in enumerate(shown, start=1):
            for course in _courses(windows, result.data, feature)[:: -(-len(windows.rare) // DRAWN_WINDOWS)]:
                figure.add_scatter(x=seconds, y=course, name=name, mode="lines", line=line, row=row, col=column)
            figure.update_yaxes(title=_label(roles, framing.encoder.source[feature]), row=row, col=1)
    figure.update_xaxes(title="seconds from now", row=len(shown))
    return _figure(figure, 100 + 220 * len(shown), showlegend=False)


def _courses(windows: Windows, data: Dataset, feature: int) -> Floats:
    """One feature in its own unit, and for a temperature what followed."""
    encoder = data.framing.encoder
    past = windows.features[..., feature] * encoder.span[feature] + encoder.low[feature]
    if feature >= data.framing.sensors:
        return past
    return np.hstack([past, past[:, -1:] + windows.changes_c[..., feature]])
