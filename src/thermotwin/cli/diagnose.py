from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, print_json, progress, remark
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.diagnosing import Job
from thermotwin.cli.fleet_options import FleetOptions
from thermotwin.cli.learner_options import LearnerOptions
from thermotwin.cli.learning import Lesson, Method
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.cli.printing import print_outcome, remark_roles
from thermotwin.core.errors import InputError

Model = Annotated[
    Path | None,
    typer.Option("--model", metavar="MODEL", help="A model that `fit` saved. With --fleet: one, or a folder."),
]
Healthy = Annotated[
    list[Path] | None, typer.Option("--healthy", metavar="LOG", help="Learn from this healthy log first. Repeatable.")
]
Report = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Write a report that opens offline.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the validated readings with their quality, as .csv or .parquet. With --fleet: a folder.",
    ),
]


@grouped
def command(
    logs: Logs,
    roles: RoleOptions,
    method: Method,
    fleet: FleetOptions,
    reading: Reading,
    learner: LearnerOptions,
    model: Model = None,
    healthy: Healthy = None,
    report: Report = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Say whether each odd reading is the sensor or the equipment. Exits with 1 when there are events."""
    job = Job(tuple(logs), model, tuple(healthy or ()), Lesson(reading, roles, method, learner), report, output)
    _check_options(job, fleet)
    if fleet.fleet:
        from thermotwin.cli.fleets import diagnose_fleet

        raise typer.Exit(diagnose_fleet(fleet.folder(logs), job, fleet, as_json))

    _check_files(job)
    with progress() as show:
        monitor = job.monitor(show)
    if not model:
        remark_roles(monitor)
    with progress() as show:
        outcome = job.diagnose(monitor, show)
    for text in outcome.remarks:
        remark(text)
    if as_json:
        print_json(outcome.to_dict())
    else:
        print_outcome(outcome)
    for path in job.writes:
        remark(f"Wrote {path}.")
    raise typer.Exit(1 if outcome.events else 0)


def _check_options(job: Job, fleet: FleetOptions) -> None:
    roles, method = job.lesson.roles, job.lesson.method
    if not (job.model or job.healthy or method.until):
        raise InputError("Say what healthy looks like: --model MODEL, --healthy LOG or --healthy-until TIME.")
    learning = (job.healthy, method, job.lesson.learner, replace(roles, limit=None, asset=None))
    if job.model and learning != ((), Method(), LearnerOptions(), RoleOptions()):
        raise InputError("A saved model is learnt already. Leave out --model, or the options for learning and roles.")
    if not fleet.fleet and fleet != FleetOptions():
        raise InputError("--scheduler and --workers spread the units of a fleet. Add --fleet, or leave them out.")


def _check_files(job: Job) -> None:
    for path in job.logs:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}. Check its name.")
    if job.report:
        check_destination(job.report, job.reads, (".html", ".htm"))
    if job.output:
        check_destination(job.output, job.reads, (".csv", ".parquet"))
