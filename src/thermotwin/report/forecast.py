"""A forecast, and backtests of forecasters, as tables and plots."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go

from thermotwin.core.clock import duration_text
from thermotwin.core.forecast import Forecast
from thermotwin.core.log import Log
from thermotwin.core.names import listed
from thermotwin.report.figures import BLUE, GREY, INK, PALETTE, add_band, add_limit, add_line, panels
from thermotwin.report.page import Block, Section, Table

if TYPE_CHECKING:
    from thermotwin.evaluation.backtest import Backtest
    from thermotwin.evaluation.metrics import Scores

MOST_PLOTS = 12
SHOWN_SHARES = (0.1, 1 / 3, 1.0)  # of the horizon
LAST_VALUE = "last value"


def forecast_table(forecast: Forecast) -> Table:
    points = np.unique([1 + np.abs(forecast.leads[1:] - share * forecast.leads[-1]).argmin() for share in SHOWN_SHARES])
    rows = []
    for name, mean in forecast.mean.items():
        low, high = forecast.low[name], forecast.high[name]
        ahead = [f"{mean[at]:.1f} ({low[at]:.1f} to {high[at]:.1f})" for at in points]
        limit = [f"{forecast.limits[name]:g}", str(forecast.time_to_limit(name))] if name in forecast.limits else []
        rows.append([name, forecast.units.get(name, ""), f"{mean[0]:.1f}", *ahead, *limit])
    headings = ["Sensor", "Unit", "Now", *(f"In {duration_text(lead)}" for lead in forecast.leads[points])]
    headings += ["Limit", "Reached"] * bool(forecast.limits)
    return Table(headings, [row + [""] * (len(headings) - len(row)) for row in rows])


def forecast_answer(forecast: Forecast) -> str:
    """Whether a limit will be reached, in one sentence; nothing where there is no limit."""
    name = by_urgency(forecast)[0]
    if name not in forecast.limits:
        return ""
    time = forecast.time_to_limit(name)
    limit = f"its limit of {forecast.limits[name]:g} {forecast.units.get(name, '')}".rstrip()
    if time.expected_s < np.inf:
        return f"{name} is at or above {limit}." if time.expected_s == 0 else f"{name} reaches {limit} {time}."
    expected = f"No limit is expected within {duration_text(forecast.leads[-1])}"
    if time.earliest_s < np.inf:
        return f"{expected}, but {name} could reach {limit} in {duration_text(time.earliest_s)}."
    return f"{expected}: {name} stays below {limit}."


def forecast_notes(forecast: Forecast) -> list[str]:
    notes = []
    if forecast.overheating:
        notes.append(f"More heat than is healthy at {listed(forecast.overheating)}: the forecast takes it to go on.")
    if forecast.substituted:
        notes.append(f"An estimate stands in for the faulty {listed(forecast.substituted)}, so the interval is wider.")
    return notes


def forecast_figure(forecast: Forecast, name: str, readings: Log | None = None) -> go.Figure:
    """The curve in its interval, with the readings around it."""
    clock, time = forecast.clock, forecast.origin + forecast.leads
    figure = panels(forecast.units.get(name, ""), clock=clock)
    add_band(figure, time, forecast.low[name], forecast.high[name], "90% interval", clock=clock)
    if readings is not None:
        add_line(figure, readings.time, readings[name], name, clock=clock, color=INK)
    label = f"forecast of {name}" if readings is None else "forecast"
    add_line(figure, time, forecast.mean[name], label, clock=clock, color=BLUE, width=2)
    if name in forecast.limits:
        add_limit(figure, forecast.limits[name], f"limit {forecast.limits[name]:g}")
    return figure


def by_urgency(forecast: Forecast) -> list[str]:
    """The sensors, those nearest to a limit first."""

    def urgency(name: str) -> tuple[float, float]:
        if name not in forecast.limits:
            return np.inf, np.inf
        return forecast.time_to_limit(name).expected_s, forecast.limits[name] - forecast.high[name].max()

    return sorted(forecast.mean, key=urgency)


def forecast_sections(forecast: Forecast, readings: Log | None) -> list[Section]:
    plots = [Section(name, [forecast_figure(forecast, name, readings)]) for name in by_urgency(forecast)[:MOST_PLOTS]]
    return [Section("Forecast, with 90% intervals", [forecast_table(forecast), *forecast_notes(forecast)]), *plots]


def backtest_summary(results: "Mapping[str, Backtest]") -> str:
    first = next(iter(results.values()))
    said = [f"{len(first.origins)} forecasts, {duration_text(first.leads[-1])} ahead, each from the past alone."]
    for method, result in results.items():
        pairs = np.array(
            [(one.scores().rmse, one.last_value().rmse, one.coverage()) for one in result.sensors.values()]
        )
        if len(pairs := pairs[(pairs[:, :2] > 0).all(axis=1)]):
            ratio = np.exp(np.log(pairs[:, 0] / pairs[:, 1]).mean())
            said.append(
                f"{method}: {ratio:.2f} of the last value's error, and {pairs[:, 2].mean():.0%} of outcomes within "
                "the 90% interval."
            )
    return " ".join(said)


def backtest_sections(results: "Mapping[str, Backtest]") -> list[Section]:
    """Of forecasters that were tried at the same origins and leads."""
    first = next(iter(results.values()))
    rows = []
    for name, baseline in first.sensors.items():
        for method, result in results.items():
            trials = result.sensors[name]
            rows.append([name, trials.unit, method, *_cells(trials.scores()), f"{trials.coverage():.0%}"])
        rows.append([name, baseline.unit, LAST_VALUE, *_cells(baseline.last_value()), ""])
    table = Table(["Sensor", "Unit", "Forecaster", "MSE", "RMSE", "MAE", "R²", "Coverage"], rows)
    plots = [Section(name, _plots(results, name)) for name in list(first.sensors)[:MOST_PLOTS]]
    return [Section(f"Errors {duration_text(first.leads[-1])} ahead", [table]), *plots]


def _cells(scores: "Scores") -> list[float]:
    return [scores.mse, scores.rmse, scores.mae, scores.r2]


def _plots(results: "Mapping[str, Backtest]", name: str) -> list[Block]:
    """What was forecast for each moment against what came, and the error at each lead."""
    first = next(iter(results.values()))
    shown, due, clock, points = first.sensors[name], first.origins + first.leads[-1], first.clock, len(first.leads)
    outcomes, errors = panels(shown.unit, clock=clock), panels(f"RMSE, {shown.unit}", heights=[180])
    add_band(outcomes, due, shown.low[:, -1], shown.high[:, -1], f"90% interval of {next(iter(results))}", clock=clock)
    add_line(outcomes, due, shown.true[:, -1], "what happened", clock=clock, color=INK)
    for number, (method, result) in enumerate(results.items()):
        trials, colour = result.sensors[name], PALETTE[1 + number % (len(PALETTE) - 2)]
        add_line(outcomes, due, trials.mean[:, -1], method, clock=clock, color=colour)
        add_line(errors, first.leads, np.array([trials.scores(n).rmse for n in range(points)]), method, color=colour)
    held = np.array([shown.last_value(lead).rmse for lead in range(points)])
    add_line(errors, first.leads, held, LAST_VALUE, color=GREY, dash="dash")
    return [outcomes, errors.update_layout(xaxis_title="Lead", yaxis_rangemode="tozero")]
