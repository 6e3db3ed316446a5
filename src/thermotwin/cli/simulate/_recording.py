"""What the verbs that write a simulated log share."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thermotwin.cli.console import progress
from thermotwin.cli.destinations import check_destination
from thermotwin.core.errors import InputError

if TYPE_CHECKING:
    from thermotwin.machines.machine import Drive, Machine, Spell

LONGEST_S = 100 * 86400

Duration = Annotated[float, typer.Option(metavar="SECONDS", min=0, max=LONGEST_S, help="Simulated time.")]
Period = Annotated[float, typer.Option(metavar="SECONDS", help="Time between rows.")]


@dataclass(frozen=True)
class RecordingOptions:
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The log to write: .csv or .parquet.")]
    faults: Annotated[
        list[str] | None,
        typer.Option("--fault", metavar="NAME@START[-END]", help="A fault, and its times in seconds. Repeatable."),
    ] = None
    truth: Annotated[
        Path | None,
        typer.Option(
            "--truth", metavar="FILE", help="Where the true temperatures and faults go; NAME.truth.csv unless given."
        ),
    ] = None

    def write(self, machine: "Machine", duration_s: float, period_s: float, drive: "Drive | None" = None) -> None:
        from thermotwin.formats.writer import write_log
        from thermotwin.machines.machine import record

        truth = self.truth or self.output.parent / f"{self.output.stem}.truth{self.output.suffix}"
        check_destination(self.output, (), (".csv", ".parquet"))
        check_destination(truth, [self.output], (".csv", ".parquet"))
        spells = [_spell(text, duration_s) for text in self.faults or ()]
        with progress() as show:
            recording = record(machine, duration_s, period_s, drive=drive, spells=spells, progress=show)
        write_log(self.output, recording.log)
        write_log(truth, recording.truth)
        print(f"Wrote {len(recording.log):,} simulated rows to {self.output}, and the truth to {truth}.")


def _spell(text: str, duration_s: float) -> "Spell":
    """With no times, a fault begins half-way and lasts."""
    from thermotwin.machines.machine import Spell

    name, _, times = text.partition("@")
    start, _, end = times.partition("-")
    try:
        spell = Spell(name, float(start) if times else duration_s / 2, float(end or math.inf))
    except ValueError as error:
        raise InputError(f"Cannot read --fault {text}. Write NAME@START or NAME@START-END, in seconds.") from error
    if not spell.start_s < min(spell.end_s, duration_s):
        raise InputError(f"--fault {text} never happens. Let it start before its end and before {duration_s:g} s.")
    return spell
