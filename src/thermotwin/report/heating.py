"""The plots of tuning, of controllers side by side, and of what-if."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from thermotwin.core.asset import Asset
from thermotwin.learners.perceptron import Training
from thermotwin.physics.identify import Identified
from thermotwin.report.figures import GREY, PALETTE, THEME, add_line, lines_and_band, panels
from thermotwin.report.heating_tables import model_table, outcome_table, pid_note, pid_table
from thermotwin.report.page import Section
from thermotwin.scenarios.compare import Outcome
from thermotwin.scenarios.loop import Run
from thermotwin.scenarios.tuning import Tuning

ZOOM = 0.04  # of the whole rise: how far from the set point the close view reaches


def _units(asset: Asset) -> tuple[str, str]:
    heater, sensor = next(iter(asset.heaters.items()))
    return asset.channels[sensor].unit or "°C", asset.channels[heater].unit or "command"


def fit_figure(model: Identified, unit: str) -> go.Figure:
    figure, trial = panels(unit, f"model − reading, {unit}", heights=(260, 160)), model.trial
    time = trial.time - trial.time[0]
    for zone, sensor in enumerate(model.heaters.values()):
        colour, reading, predicted = PALETTE[zone % len(PALETTE)], trial.readings[:, zone], model.predicted[:, zone]
        add_line(figure, time, reading, sensor, color=colour)
        add_line(figure, time, predicted, f"{sensor}, model", color=colour, dash="dot")
        add_line(figure, time, predicted - reading, f"{sensor}, error", panel=2, color=colour, width=1)
        figure.data[-1].showlegend = False
    held_back = {"type": "rect", "x0": time[model.held_back_from], "x1": time[-1], "yref": "paper", "y0": 0, "y1": 1}
    label = {"text": "held back", "textposition": "top left"}
    return figure.add_shape(held_back, fillcolor="rgba(107,119,133,0.12)", line_width=0, label=label)


def comparison_figure(outcomes: Sequence[Outcome], asset: Asset) -> go.Figure:
    """The first zone under each controller, with a close view of its distance from the set point."""
    (heater, sensor), (unit, command_unit) = next(iter(asset.heaters.items())), _units(asset)
    figure = panels(
        f"{sensor}, {unit}", f"over set point, {unit}", f"{heater}, {command_unit}", heights=(200, 220, 110)
    )
    first = outcomes[0].run
    add_line(figure, first.time, first.setpoints[heater], "set point", color=GREY, dash="dash", width=1)
    for index, outcome in reversed(list(enumerate(outcomes))):  # so that the first lies on top
        run, colour = outcome.run, PALETTE[index % len(PALETTE)]
        true = run.temperatures[sensor]
        for panel, values in enumerate((true, true - run.setpoints[heater], run.commands[heater]), start=1):
            add_line(figure, run.time, values, outcome.controller, panel=panel, color=colour, width=1.2)
            figure.data[-1].update(legendgroup=outcome.controller, showlegend=panel == 1, legendrank=index)
    reach = max(ZOOM * np.ptp(first.temperatures[sensor]) / 2, 1.0)
    return figure.update_layout(yaxis2={"range": [-reach, reach]})


def run_figure(run: Run, asset: Asset) -> go.Figure:
    unit, command_unit = _units(asset)
    return lines_and_band(run.time, run.temperatures, unit=unit, below=run.commands, below_unit=command_unit)


def training_figures(training: Training) -> list[go.Figure]:
    """The heater paper's four: the error by epoch, the optimiser's state, the errors' histogram, and the regression."""

    def blank(x: str, y: str, log: bool = False) -> go.Figure:
        axes = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}, "type": "log" if log else "linear"}}
        figure = go.Figure(layout={"template": THEME, "height": 260, "hovermode": "closest", "showlegend": True} | axes)
        return figure.update_yaxes(exponentformat="e")

    losses, state = blank("epoch", "mean squared error", log=True), blank("epoch", "training state", log=True)
    histogram, regression = blank("output − target", "rows"), blank("target", "output")
    for share, rows in training.rows.items():
        output, target = training.network.predict(training.x[rows]), training.y[rows]
        losses.add_scatter(y=training.history[share], name=share, mode="lines")
        histogram.add_histogram(x=output - target, name=share, nbinsx=30)
        name = f"{share}, R = {np.corrcoef(output, target)[0, 1]:.4f}"
        regression.add_scatter(x=target, y=output, name=name, mode="markers", marker={"size": 4})
    for name in ("gradient", "damping"):
        if np.ptp(training.history[name]):
            state.add_scatter(y=training.history[name], name=name, mode="lines")
    return [losses, state, histogram.update_layout(barmode="stack"), regression]


def comparison_sections(outcomes: Sequence[Outcome], asset: Asset, heading: str) -> list[Section]:
    note = "Simulated. Times are until every zone stays within the band. Chatter is the command's deviation at rest."
    sections = [Section(heading, [note, outcome_table(outcomes), comparison_figure(outcomes, asset)])]
    trained = [(each.controller, each.training) for each in outcomes if each.training]
    return sections + [Section(f"Offline training of {name}", training_figures(each)) for name, each in trained]


def tuning_sections(tuning: Tuning, outcomes: Sequence[Outcome]) -> list[Section]:
    note = "The plot runs free from the first row, on a model fitted without the shaded part."
    figure = fit_figure(tuning.model, _units(tuning.asset)[0])
    return [
        Section("Model", [model_table(tuning), *tuning.remarks, note, figure]),
        *comparison_sections(outcomes, tuning.asset, "The response to expect"),
        Section("PID settings", [pid_note(tuning) + ".", pid_table(tuning)]),
    ]
