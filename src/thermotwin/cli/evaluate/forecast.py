"""`thermotwin evaluate forecast`"""

from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, Seed, progress
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.evaluate._shared import HoldBack, Report, TestedModel, load_to_test, show
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.core.errors import InputError

Forecasters = Annotated[
    list[str] | None,
    typer.Option("--forecaster", metavar="NAME", help="default, converter, sttr or m1 to m4. Repeat it to compare."),
]


@grouped
def command(
    logs: Logs,
    roles: RoleOptions,
    reading: Reading,
    forecasters: Forecasters = None,
    horizon: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How far ahead; one time constant unless given.")
    ] = None,
    known_load: Annotated[bool, typer.Option("--known-load", help="Tell each forecast the inputs to come.")] = False,
    origins: Annotated[int, typer.Option(min=1, max=100_000, help="How many forecasts to make.")] = 200,
    hold_back: HoldBack = 0.3,
    model: TestedModel = None,
    seed: Seed = 0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Backtest forecasters on the end of a log, against holding the last value."""
    from thermotwin.diagnosis.learning import fit
    from thermotwin.evaluation import holdout
    from thermotwin.evaluation.backtest import backtest
    from thermotwin.models.forecast.methods import method_of
    from thermotwin.report.forecast import backtest_sections, backtest_summary

    if model and (roles, forecasters, horizon) != (RoleOptions(), None, None):
        raise InputError("A model has its own roles, forecaster and horizon. Leave out those options, or --model.")
    for name in forecasters or ():
        method_of(name)
    if report:
        check_destination(report, logs, (".html", ".htm"))
    later, before, results = reading.read_all(logs), None, {}
    with progress() as shown:
        if model:
            monitors = {model.name: load_to_test(model, later)}
        else:
            earlier, later = holdout.hold_back(later, hold_back)
            before, monitors = earlier[-1] if earlier[-1].source == later[0].source else None, {}
            for name in dict.fromkeys(forecasters or ["default"]):
                monitors[name] = fit(
                    earlier, horizon=horizon, forecaster=name, seed=seed, progress=shown, **roles.roles()
                )
        shared_s = min(monitor.horizon_s or 0 for monitor in monitors.values())
        for name, monitor in monitors.items():
            results[name] = backtest(
                monitor,
                later,
                before=before,
                origins=origins,
                horizon_s=shared_s,
                known_load=known_load,
                progress=shown,
            )
    json = {"forecasters": {name: result.to_dict() for name, result in results.items()}} if as_json else None
    show("Backtests", backtest_summary(results), backtest_sections(results), report, json)
