"""`thermotwin evaluate heaters`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, Seed, progress
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.detector_options import DETECTORS, LOSSES, DetectorSettings, option, read_labelled
from thermotwin.cli.evaluate._shared import Report, show
from thermotwin.cli.options import Reading, RoleOptions, grouped
from thermotwin.core.errors import InputError


@grouped
def command(
    settings: DetectorSettings,
    roles: RoleOptions,
    reading: Reading,
    logs: Annotated[
        list[Path] | None, typer.Argument(metavar="[LOG]...", help="Labelled logs. With none, the simulated block.")
    ] = None,
    healthy: Annotated[
        list[Path] | None, typer.Option(metavar="LOG", help="What the default learns from, if not the fault-free rows.")
    ] = None,
    detector: Annotated[list[str] | None, option("--detector", "NAME", f"{DETECTORS}; all unless given.")] = None,
    loss: Annotated[list[str] | None, option("--loss", "NAME", f"{LOSSES}. Repeat it to compare.")] = None,
    simulated: Annotated[bool, option("--simulated", None, "Train on faults laid over the healthy rows.")] = False,
    minutes: Annotated[int, typer.Option(min=60, max=10_000, help="With no LOG: how long the block runs.")] = 1234,
    seed: Seed = 0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Compare the open-heater detectors against the true state of the relays.

    A log's labels are columns such as open:u3, 1 while that heater is open: its own, or those of NAME.truth.csv.
    """
    from thermotwin.evaluation.heaters import USUAL, compare_detectors, paper_experiment
    from thermotwin.models.heaters.recipe import Detector
    from thermotwin.report.open_heaters import detector_sections, detector_summary

    if healthy and not logs:
        raise InputError("--healthy goes with a labelled log of the same machine. Give one.")
    if report:
        check_destination(report, [*(logs or ()), *(healthy or ())], (".html", ".htm"))
    recipes = [Detector(loss=name, **settings.settings()) for name in loss or [Detector.loss]]
    with progress() as shown:
        if logs:
            labelled, sound = read_labelled(logs, reading), reading.read_all(healthy) if healthy else []
        else:
            labelled, sound = paper_experiment(minutes, seed, shown)
        result = compare_detectors(
            labelled, detector or USUAL, recipes, healthy=sound, simulated=simulated, seed=seed, progress=shown,
            **roles.roles(),
        )  # fmt: skip
    summary = detector_summary(result, simulated=not logs)
    show("Open heaters", summary, detector_sections(result), report, asdict(result) if as_json else None)
