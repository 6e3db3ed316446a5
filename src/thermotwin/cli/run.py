"""`thermotwin run`"""

from pathlib import Path
from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, print_json, remark
from thermotwin.cli.live import stop_on_signals


def command(
    asset_file: Annotated[Path, typer.Argument(metavar="ASSET", help="The machine's asset file.", show_default=False)],
    data: Annotated[Path, typer.Option(metavar="DIR", help="The folder for its history.", show_default=False)],
    duration: Annotated[float | None, typer.Option(metavar="SECONDS", help="End after this long.")] = None,
    enable_heaters: Annotated[
        bool, typer.Option("--enable-heaters", help="Drive the heaters. Without it, nothing is written to a device.")
    ] = False,
    start: Annotated[
        bool, typer.Option("--start", help="Start the heat at once, unless it is tripped or the last run crashed.")
    ] = False,
    model: Annotated[Path | None, typer.Option(help="The model to diagnose with, in place of the asset's.")] = None,
    speed: Annotated[
        float | None, typer.Option(help="For a replay or a simulated machine: times real time, or inf.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read a machine's devices, diagnose, control, raise alarms and record, until stopped."""
    with stop_on_signals(heating=enable_heaters) as stop:
        from thermotwin.core.asset import Asset
        from thermotwin.runtime.run import run

        given = {"model": model and str(model.resolve()), "speed": speed}
        table = Asset.load(asset_file).to_table() | {key: value for key, value in given.items() if value is not None}
        status = run(
            Asset.from_table(table, "The command"),
            data,
            enable_heaters=enable_heaters,
            start_heat=start,
            duration_s=duration,
            stop=stop,
            announce=remark if as_json else lambda line: print(line, flush=True),
        )
    if as_json:
        print_json({"periods": status.periods, "overruns": status.overruns, "trip": status.trip and vars(status.trip)})
    else:
        remark(f"Recorded {status.periods:,} periods in {data}; {status.overruns:,} were missed.")
