from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, print_json, progress
from thermotwin.cli.destinations import LOG_SUFFIXES, check_destination
from thermotwin.cli.detector_options import DetectorOptions
from thermotwin.cli.fleet_options import FleetOptions
from thermotwin.cli.learner_options import LearnerOptions
from thermotwin.cli.learning import Lesson, Method
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.cli.sttr_options import SttrOptions
from thermotwin.core.errors import InputError

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write. With --fleet: a folder.")
]


@grouped
def command(
    logs: Logs,
    output: Output,
    roles: RoleOptions,
    method: Method,
    fleet: FleetOptions,
    reading: Reading,
    learner: LearnerOptions,
    sttr: SttrOptions,
    detector: DetectorOptions,
    as_json: AsJson = False,
) -> None:
    """Learn a machine from its healthy logs, and save the model."""
    from thermotwin.cli.printing import describe, print_monitor

    lesson = Lesson(reading, roles, method, learner, sttr, detector)
    if fleet.fleet:
        from thermotwin.cli.fleets import fit_fleet

        raise typer.Exit(fit_fleet(fleet.folder(logs), lesson, output, fleet, as_json))

    if output.suffix.lower() in LOG_SUFFIXES:
        raise InputError(f"Cannot write a model to {output}, which is named like a log. End its name with .twin.")
    check_destination(output, [*logs, *filter(None, [roles.asset]), *(detector.labelled or ())])
    with ExitStack() as stack:
        extra = {}
        if fleet.scheduler or fleet.workers:
            from thermotwin.fleet.executors import executor

            extra["executor"] = stack.enter_context(executor(fleet.scheduler, fleet.workers))
        monitor = lesson.learn(logs, stack.enter_context(progress()), **extra)
    monitor.save(output)
    if as_json:
        print_json({"model": str(output)} | describe(monitor))
    else:
        print_monitor(monitor)
        print(f"Saved the model as {output}.")
