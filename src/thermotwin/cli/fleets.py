"""`fit` and `diagnose` over a fleet: each unit's task, and what is printed of them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thermotwin.cli.console import print_json, print_table, progress, remark
from thermotwin.cli.destinations import check_destination, make_folder
from thermotwin.cli.diagnosing import Job
from thermotwin.cli.fleet_options import FleetOptions
from thermotwin.cli.learning import Lesson
from thermotwin.cli.printing import describe
from thermotwin.core.errors import InputError
from thermotwin.fleet.units import units_in

if TYPE_CHECKING:
    from thermotwin.fleet.batch import Done, Task


@dataclass(frozen=True)
class _Fit:
    logs: Path
    lesson: Lesson
    model: Path

    def __call__(self) -> dict[str, Any]:
        monitor = self.lesson.learn([self.logs])
        monitor.save(self.model)
        return {"model": str(self.model)} | describe(monitor)


def fit_fleet(folder: Path, lesson: Lesson, output: Path, options: FleetOptions, as_json: bool) -> int:
    """Save a model for each unit, and return the exit status."""
    from thermotwin.fleet.batch import Task

    units, lesson = units_in(folder), lesson.absolute()
    lesson.keywords()  # a bad option is one error, and not one for each unit
    models = _results_folder(output, [folder])
    fits = {name: _Fit(logs, lesson, models / f"{name}.twin") for name, logs in units.items()}
    done = _run([Task(name, fit, (fit.logs, *lesson.files), (fit.model,)) for name, fit in fits.items()], options)
    if as_json:
        print_json({"units": [*map(_entry, done)]})
    else:
        print_table(("Unit", "Result"), [(unit.unit, unit.problem or _learnt(unit.result)) for unit in done])
        print(f"{sum(not unit.problem for unit in done)} of {len(done)} units have a model in {output}.")
    return _failure_status(done)


def diagnose_fleet(folder: Path, job: Job, options: FleetOptions, as_json: bool) -> int:
    """Diagnose each unit, rank them, and return the exit status."""
    from thermotwin.fleet.batch import Task
    from thermotwin.fleet.ranking import need, ranked
    from thermotwin.report.fleet import fleet_conclusion, fleet_table, write_fleet_report

    summary, jobs = _unit_jobs(folder, job)
    done = ranked(_run([Task(name, unit, unit.reads, unit.writes) for name, unit in jobs.items()], options))
    if as_json:
        print_json({"units": [{"verdict": need(unit)[0]} | _entry(unit) for unit in done]})
    else:
        print_table(*fleet_table(done, {}))
        print(fleet_conclusion(done))
    if summary:
        write_fleet_report(
            done, summary, folder.name, {name: unit.report for name, unit in jobs.items() if unit.report}
        )
        remark(f"Wrote {summary}.")
    return _failure_status(done) or int(any(unit.result["events"] for unit in done))


def _unit_jobs(folder: Path, job: Job) -> tuple[Path | None, dict[str, Job]]:
    """Where the summary goes, and the job for each unit."""
    from thermotwin.diagnosis.monitor import load

    units, lesson = units_in(folder), job.lesson.absolute()
    model, healthy = job.model and job.model.resolve(), [path.resolve() for path in job.healthy]
    lesson.keywords()  # a bad option or a bad shared file is one error, and not one for each unit
    if model and not model.is_dir():
        load(model)
    for path in healthy:
        units_in(path)

    summary = reports = None
    if job.report:
        named = job.report.suffix.lower() in (".html", ".htm")
        summary = job.report if named else job.report / "index.html"
        reports = _results_folder(summary.with_name(f"{summary.stem}_units" if named else "units"), [folder, *healthy])
        check_destination(summary, job.reads)
    outputs = job.output and _results_folder(job.output, [folder, *healthy])
    return summary, {
        name: Job(
            (logs,),
            model / f"{name}.twin" if model and model.is_dir() else model,
            tuple(path / name for path in healthy),
            lesson,
            reports and reports / f"{name}.html",
            outputs and outputs / f"{name}.csv",
        )
        for name, logs in units.items()
    }


def _results_folder(path: Path, fleets: Sequence[Path]) -> Path:
    if any(fleet in path.resolve().parents for fleet in fleets):
        raise InputError(f"{path} lies inside the fleet's folder, where it would count as a unit. Name another place.")
    return make_folder(path)


def _run(tasks: Sequence["Task"], options: FleetOptions) -> list["Done"]:
    from thermotwin.fleet.batch import run

    with progress() as show:
        done = run(tasks, options.scheduler, options.workers, show)
    if reused := sum(unit.reused for unit in done):
        remark(f"{reused} of {len(done)} units were up to date.")
    return done


def _learnt(result: dict[str, Any]) -> str:
    worst = max(result["sensors"], key=lambda sensor: sensor["error"])
    return f"{len(result['sensors'])} sensors; largest error {worst['error']:.2f} {worst['unit']}, on {worst['name']}"


def _entry(unit: "Done") -> dict[str, Any]:
    return {"unit": unit.unit, "problem": unit.problem or None, "reused": unit.reused} | unit.result


def _failure_status(done: Sequence["Done"]) -> int:
    return max(unit.status for unit in done)
