"""`thermotwin simulate what-if`"""

from dataclasses import asdict
from typing import Annotated

import typer

from thermotwin.cli._heating import BuiltIn, PlantLogs, Report, ZoneOptions
from thermotwin.cli.console import AsJson, print_json, print_table, progress
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.options import Reading, grouped, numbers
from thermotwin.core.errors import InputError


def _for_zones(texts: list[str] | None, flag: str, heaters: dict[str, str]) -> dict[str, float]:
    """Each text is a number for every zone, or ZONE=NUMBER."""
    whole = [f"{heater}={text}" for text in texts or () if "=" not in text for heater in heaters]
    return numbers([*whole, *(text for text in texts or () if "=" in text)], flag)


def _zoned(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="[ZONE=]NUMBER", help=f"{text} Repeatable.")


@grouped
def command(
    zones: ZoneOptions,
    reading: Reading,
    logs: PlantLogs = None,
    plant: BuiltIn = None,
    setpoint: Annotated[list[str] | None, _zoned("The set point; the asset's own unless given.")] = None,
    start: Annotated[float | None, typer.Option(help="Begin steady at this temperature, and not cold.")] = None,
    ambient: Annotated[float | None, typer.Option(min=-274, max=2000, help="Another ambient temperature.")] = None,
    load: Annotated[list[str] | None, _zoned("Heat drawn away, as a share of a zone's full heat.")] = None,
    lose: Annotated[list[str] | None, typer.Option(metavar="HEATER", help="It gives no heat. Repeatable.")] = None,
    controller: Annotated[str | None, typer.Option(metavar="NAME", help="Another controller.")] = None,
    duration: Annotated[float, typer.Option(metavar="SECONDS", help="How far ahead to look.")] = 1800.0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Rehearse another set point, ambient or load, or a lost heater. Exits with 1 if an interlock would trip."""
    from thermotwin.report.heating_tables import run_records, run_table
    from thermotwin.scenarios.compare import usual_band
    from thermotwin.scenarios.what_if import what_if

    if report:
        check_destination(report, logs or (), (".html",))
    asset, _ = zones.plant(logs, reading, plant)
    with progress() as show:
        run = what_if(
            asset,
            None if start is None else dict.fromkeys(asset.heaters.values(), start),
            setpoints=_for_zones(setpoint, "--setpoint", asset.heaters),
            controller=controller,
            lost=lose or (),
            load=_for_zones(load, "--load", asset.heaters),
            ambient=ambient,
            duration_s=duration,
            progress=show,
        )
    if not run.has_setpoint:
        raise InputError("No zone has a set point, so nothing would heat. Give --setpoint.")
    title, table = f"What-if on {asset.name}", run_table(run, asset.heaters, usual_band(asset))
    verdict = f"After {run.trip_s:.0f} s an interlock trips. {run.trip.evidence}" if run.trip else "No interlock trips."
    if report:
        from thermotwin.report.heating import run_figure
        from thermotwin.report.page import Section, write_page

        write_page(report, title, [Section("Simulated response", [verdict, table, run_figure(run, asset)])])
    if as_json:
        trip = run.trip and asdict(run.trip) | {"time_s": run.trip_s}
        print_json({"zones": run_records(run, asset.heaters, usual_band(asset)), "trip": trip})
    else:
        print_table(*table, title=title)
        print(verdict)
    raise typer.Exit(1 if run.trip else 0)
