"""`thermotwin tune`"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thermotwin.cli._heating import Report, ZoneOptions, heater_log
from thermotwin.cli.console import AsJson, print_json, print_table, progress, remark
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.options import Reading, grouped
from thermotwin.core.errors import InputError

if TYPE_CHECKING:
    from thermotwin.core.asset import Asset
    from thermotwin.core.log import Log

EXPECTED = ("default", "pid", "pid-ziegler-nichols")


def _live(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="A live step test, in place of a log")


@dataclass(frozen=True)
class StepTest:
    level: Annotated[float | None, _live("--step-test", "COMMAND", "Hold the asset's heaters at this command.")] = None
    zone: Annotated[str | None, _live("--zone", "NAME", "Step this heater alone.")] = None
    duration: Annotated[float, _live("--duration", "SECONDS", "The longest that the heat stays on.")] = 1800.0
    max_rise: Annotated[
        float | None, _live("--max-rise", "DEGREES", "End at this rise. It always ends halfway to a limit.")
    ] = None
    data: Annotated[Path | None, _live("--data", "DIR", "The folder in which the test is recorded.")] = None
    enabled: Annotated[bool, _live("--enable-heaters", None, "Allow the test to write to the heaters.")] = False

    def run(self, asset: "Asset | None") -> "Log":
        from thermotwin.cli.live import stop_on_signals
        from thermotwin.runtime.step_test import step_test

        if self.level is None:
            raise InputError("Give a log of the heaters, or run one with --step-test. See `thermotwin tune --help`.")
        if not (asset and self.data and self.enabled):
            raise InputError("A step test heats the real machine. It needs --asset, --data and --enable-heaters.")
        with stop_on_signals(heating=True) as stop, progress() as show:
            bounds = self.level, self.duration, self.max_rise
            return step_test(asset, self.data, self.zone, *bounds, show, stop=stop, announce=remark)


@grouped
def command(
    zones: ZoneOptions,
    live: StepTest,
    reading: Reading,
    logs: Annotated[
        list[Path] | None, typer.Argument(metavar="[LOG]...", help="A step test, or any log in which the heat varies.")
    ] = None,
    check: Annotated[Path | None, typer.Option(metavar="LOG", help="Also test the model on this other log.")] = None,
    setpoint: Annotated[float | None, typer.Option(help="Where the response to expect goes, from cold.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.toml", help="Write a new asset file with the settings."),
    ] = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Identify heated zones from a log: their model, PID settings, interlock numbers and the response to expect."""
    from thermotwin.core.settings import toml_text
    from thermotwin.formats.atomic import replacing
    from thermotwin.report import heating_tables as tables
    from thermotwin.scenarios.compare import compare
    from thermotwin.scenarios.plants import usual_setpoint
    from thermotwin.scenarios.tuning import zones_in

    if logs and live != StepTest():
        raise InputError("Give a log, or the options of a live step test, but not both.")
    for path, suffix in ((output, ".toml"), (report, ".html")):
        if path:
            check_destination(path, logs or (), (suffix,))
    if output and output.exists():
        raise InputError(f"{output} exists, and may hold your edits. Name a new file.")
    asset, other = zones.load_asset(logs), heater_log([check], reading) if check else None
    tuning = zones.tune(heater_log(logs, reading) if logs else live.run(asset), asset)
    checked = tuning.model.rmse_on(zones_in(other, tuning.model.heaters, tuning.asset.units)) if other else None
    tuned = tuning.applied_to(asset) if asset else tuning.asset
    with progress() as show:
        goal = usual_setpoint(tuning.asset) if setpoint is None else setpoint
        outcomes = compare(tuning.asset, EXPECTED, [goal], progress=show)

    if output:
        with replacing(output) as file:
            file.write(tuned.to_toml().encode())
    if report:
        from thermotwin.report.heating import tuning_sections
        from thermotwin.report.page import write_page

        write_page(report, "Heater tuning", tuning_sections(tuning, outcomes))
    if as_json:
        records = {"zones": tables.model_records(tuning, checked), "pid": tables.pid_records(tuning)}
        print_json(records | {"expected": tables.outcome_records(outcomes), "period_s": tuning.asset.period_s})
        return
    print_table(*tables.model_table(tuning, checked), title="Model, and its free-running errors in degrees")
    print_table(*tables.pid_table(tuning), title=tables.pid_note(tuning))
    print_table(*tables.outcome_table(outcomes), title="The response to expect (--report FILE.html plots it)")
    print(f"Wrote {output}." if output else "# For the asset file:\n" + toml_text({"channels": tuning.settings}))
