"""`thermotwin simulate controllers`"""

from functools import partial
from typing import Annotated

import typer

from thermotwin.cli._heating import BuiltIn, PlantLogs, Report, ZoneOptions
from thermotwin.cli.console import AsJson, Seed, print_json, print_table, progress
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.options import Reading, grouped

USUAL = ("default", "pid", "pid-paper", "pid-bp", "pid-lm")
PAPERS_CYCLE = (100.0, 105.0, 100.0)


@grouped
def command(
    zones: ZoneOptions,
    reading: Reading,
    logs: PlantLogs = None,
    plant: BuiltIn = None,
    controller: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"Repeatable: {', '.join(USUAL)} (these unless given), pid-ziegler-nichols, pid-bp-printed, "
            "pid-lm-printed.",
        ),
    ] = None,
    setpoint: Annotated[list[float] | None, typer.Option(help="Repeatable: each is held in turn, from cold.")] = None,
    hold: Annotated[float | None, typer.Option(metavar="SECONDS", help="How long each set point is held.")] = None,
    band: Annotated[float | None, typer.Option(help="How near counts as settled; 0.5 °C unless given.")] = None,
    seed: Seed = 0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Compare controllers with each other and with the physical limit, on a simulated plant."""
    from thermotwin.machines.block import Block
    from thermotwin.report.heating_tables import outcome_records, outcome_table
    from thermotwin.scenarios.compare import compare
    from thermotwin.scenarios.plants import usual_setpoint

    if report:
        check_destination(report, logs or (), (".html",))
    asset, is_block = zones.plant(logs, reading, plant)
    setpoints = setpoint or ([usual_setpoint(asset)] if logs or zones.asset else PAPERS_CYCLE)
    with progress() as show:
        machine = partial(Block, seed) if is_block else None
        names = controller or USUAL
        outcomes = compare(asset, names, setpoints, hold_s=hold, band=band, machine=machine, seed=seed, progress=show)
    title = f"Controllers on {asset.name}"
    if report:
        from thermotwin.report.heating import comparison_sections
        from thermotwin.report.page import write_page

        write_page(report, title, comparison_sections(outcomes, asset, "Responses"))
    if as_json:
        print_json({"controllers": outcome_records(outcomes)})
    else:
        print_table(*outcome_table(outcomes), title=title)
