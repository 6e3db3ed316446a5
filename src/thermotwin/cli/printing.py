"""How a model and a diagnosis read in a terminal."""

import shutil
import sys
import textwrap
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from thermotwin.cli.console import print_table, remark

if TYPE_CHECKING:
    from thermotwin.diagnosis.monitor import Monitor
    from thermotwin.report.outcome import Outcome

COLOURS = {"equipment": "red", "sensor": "yellow", "undetermined": "magenta", "none": "green"}
WIDEST = 140


def describe(monitor: "Monitor") -> dict[str, Any]:
    return {
        "roles": asdict(monitor.roles),
        "limits": dict(monitor.limits),
        "period_s": monitor.period_s,
        "time_constant_s": monitor.time_constant_s,
        "sensors": [asdict(sensor) for sensor in monitor.summary],
        "remarks": list(monitor.remarks),
    }


def print_monitor(monitor: "Monitor") -> None:
    from thermotwin.core.clock import duration_text
    from thermotwin.report.tables import roles_table, summary_table

    print_table(*roles_table(monitor.roles))
    print_table(*summary_table(monitor.summary))
    period, time_constant = duration_text(monitor.period_s), duration_text(monitor.time_constant_s)
    print(f"One row every {period}; time constant about {time_constant}.")
    if monitor.limits:
        print("Limits: " + ", ".join(f"{name} {limit:g}" for name, limit in monitor.limits.items()) + ".")
    for text in monitor.remarks:
        print(text)


def remark_roles(monitor: "Monitor") -> None:
    """For a model that was learnt on the way to another result."""
    from thermotwin.report.tables import roles_table

    for role, channels in roles_table(monitor.roles).rows:
        remark(f"{str(role).capitalize()}: {channels}")
    for text in monitor.remarks:
        remark(text)


def print_outcome(outcome: "Outcome") -> None:
    """Each event, then the conclusion with its findings. In a pipe, an event is one line."""
    events = outcome.events
    width = min(WIDEST, shutil.get_terminal_size().columns)
    stamp = max((len(event.clock.text(event.raised)) for event in events), default=0)
    verdict = max((len(event.verdict) for event in events), default=0)
    for event in events:
        ended = "" if event.end is None else f"Ended {event.clock.text(event.end)}."
        text = " ".join(filter(None, [event.evidence, event.advice, ended]))
        if sys.stdout.isatty():
            indent = stamp + verdict + 4
            text = ("\n" + " " * indent).join(textwrap.wrap(text, max(30, width - indent)))
        label = typer.style(event.verdict.upper().ljust(verdict), fg=COLOURS[event.verdict], bold=True)
        typer.echo(f"{event.clock.text(event.raised):>{stamp}}  {label}  {text}")
    if events:
        print()
    for headline in outcome.conclusion:
        typer.secho(str(headline), fg=COLOURS[headline.verdict], bold=True)
        for finding in headline.findings if len(events) > 1 else ():
            print(f"  {finding.title}. {finding.when}.")
