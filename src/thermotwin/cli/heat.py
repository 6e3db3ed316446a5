"""`thermotwin heat`"""

from dataclasses import asdict
from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, print_json, print_table
from thermotwin.cli.live import DataFolder, Note, ask, history_in
from thermotwin.core.errors import InputError

command = typer.Typer(help="Start and stop a run's heat, change set points and reset trips.", no_args_is_help=True)


@command.command()
def start(folder: DataFolder, note: Note = "") -> None:
    """Heat every zone that has a set point."""
    ask(folder, "start", text=note)


@command.command()
def stop(folder: DataFolder, note: Note = "") -> None:
    """Turn every heater off. The run goes on recording."""
    ask(folder, "stop", text=note)


@command.command()
def reset(folder: DataFolder, note: Note = "") -> None:
    """Clear a trip whose cause is gone. The heat stays off until it is started."""
    ask(folder, "reset", text=note)


@command.command("set", context_settings={"ignore_unknown_options": True})  # so that -20 is a number
def set_(
    folder: DataFolder,
    temperature: Annotated[float, typer.Argument(help="In the unit of the zone's sensor.")],
    zone: Annotated[str | None, typer.Option(help="A heater or its sensor. Leave it out for every zone.")] = None,
    note: Note = "",
) -> None:
    """Change a set point."""
    ask(folder, "setpoint", zone=zone, value=temperature, text=note)


@command.command()
def status(folder: DataFolder, as_json: AsJson = False) -> None:
    """Show whether the heat is on, and each zone's reading, set point and command."""
    from pydantic_core import to_jsonable_python

    with history_in(folder) as history:
        now = history.status()
    if now is None:
        raise InputError(f"The run in {folder} has not begun yet. Ask again in a moment.")
    if as_json:
        print_json(to_jsonable_python(asdict(now) | {"live": now.live}))
        return
    heat = "on" if now.heating else "off" if now.heaters_enabled else "not driven by this run"
    print(f"The heat is {heat}." if now.live else "No run is using this folder: this is how the last one left it.")
    if now.trip:
        print(now.trip.evidence, now.trip.advice)
    readings = {name: latest.reading for name, latest in now.channels.items()}
    rows = (
        (heater, zone.sensor, *("–" if value is None else f"{value:.5g}" for value in numbers))
        for heater, zone in now.zones.items()
        for numbers in [(readings.get(zone.sensor), zone.target, readings.get(heater))]
    )
    print_table(("Heater", "Sensor", "Reading", "Set point", "Command"), rows)
