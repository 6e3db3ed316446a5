"""`thermotwin alarms`"""

from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, print_json, print_table, remark
from thermotwin.cli.live import DataFolder, Note, ask, history_in

command = typer.Typer(help="List, acknowledge and shelve a run's alarms.", no_args_is_help=True)

Number = Annotated[int, typer.Argument(min=1, max=10**15, help="The alarm's number, as `alarms list` shows it.")]
Most = Annotated[int, typer.Option(min=1, max=10**9, help="How many of the newest to show.")]


@command.command("list")
def list_(
    folder: DataFolder,
    past: Annotated[bool, typer.Option("--all", help="Include those that are over, newest first.")] = False,
    most: Most = 100,
    as_json: AsJson = False,
) -> None:
    """Show the open alarms, most pressing first. Exits 1 while any has its cause standing."""
    with history_in(folder) as history:
        opened, clock, status = history.open_alarms(), history.clock(), history.status()
        alarms = history.alarms(limit=most) if past else opened[:most]
    if not (status and status.live):
        remark("No run is using this folder: this is how the last one left it.")
    if as_json:
        print_json({"alarms": [alarm.to_dict() for alarm in alarms]})
    elif alarms:
        rows = (
            (a.id, clock.text(a.raised), a.cause.priority, a.state, a.cause.verdict or a.cause.source, text)
            for a in alarms
            for text in [f"{a.cause.evidence} {a.cause.advice}"]
        )
        print_table(("Alarm", "Raised", "Priority", "State", "Kind", "What is wrong"), rows)
    else:
        print("No alarms.")
    raise typer.Exit(int(any(alarm.cleared is None for alarm in opened)))


@command.command()
def acknowledge(
    folder: DataFolder,
    number: Annotated[int | None, typer.Argument(min=1, max=10**15, help="The alarm. Leave it out for all.")] = None,
    note: Note = "",
) -> None:
    """Say that an alarm has been seen. It stays open while its cause stands."""
    ask(folder, "acknowledge", alarm=number, text=note)


@command.command()
def shelve(
    folder: DataFolder,
    number: Number,
    hours: Annotated[float, typer.Option(help="For how long: a week at most.")] = 8.0,
    note: Note = "",
) -> None:
    """Silence an alarm for a time, after which it sounds again."""
    ask(folder, "shelve", alarm=number, value=3600 * hours, text=note)


@command.command()
def unshelve(folder: DataFolder, number: Number, note: Note = "") -> None:
    """End a shelf early."""
    ask(folder, "unshelve", alarm=number, text=note)


@command.command()
def audit(folder: DataFolder, most: Most = 100, as_json: AsJson = False) -> None:
    """Show who changed what, newest first."""
    from thermotwin.core.clock import Clock

    with history_in(folder) as history:
        changes = history.audit(most)
    if as_json:
        print_json({"changes": [vars(change) for change in changes]})
        return
    when = Clock(dated=True, offset_s=0).text
    rows = (
        (when(c.time), c.who, c.action + " (refused)" * (not c.applied), c.subject, c.old, c.new, c.note)
        for c in changes
    )
    print_table(("When", "Who", "Action", "Of", "Old", "New", "Note"), rows)
