from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, Seed, print_json, progress, remark
from thermotwin.cli.destinations import make_folder
from thermotwin.cli.printing import print_monitor, print_outcome

FOLDER = Path("thermotwin-demo")


def command(
    live: Annotated[bool, typer.Option("--live", help="Run a simulated machine live, with its dashboard.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The dashboard's port, with --live.")] = 8000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Learn a simulated converter's cooling loop, diagnose a faulty run, and write the report in ./thermotwin-demo."""
    if live:
        from thermotwin.cli.live_demo import run_live_demo

        run_live_demo(port)
    else:
        _diagnosis_demo(seed, as_json)


def _diagnosis_demo(seed: int, as_json: bool) -> None:
    from thermotwin.diagnosis.learning import fit
    from thermotwin.formats.reader import read_chunks
    from thermotwin.formats.writer import write_log
    from thermotwin.machines import showcase
    from thermotwin.machines.cooling_loop import LIMITS_C
    from thermotwin.report.delivery import deliver

    make_folder(FOLDER)
    healthy, faulty = FOLDER / "simulated-healthy.csv", FOLDER / "simulated-faulty.csv"
    model, report = FOLDER / "converter.twin", FOLDER / "report.html"
    remark("Simulating a train converter's cooling loop: four healthy hours, then two with faults.")
    healthy_log = replace(showcase.healthy_run(seed), source=str(healthy))
    write_log(healthy, healthy_log)
    write_log(faulty, showcase.faulty_run(seed))
    remark("Learning it and diagnosing it.")
    with progress() as show:
        monitor = fit(healthy_log, limits=LIMITS_C, seed=seed, progress=show)
        monitor.save(model)
        outcome = deliver(monitor, read_chunks(faulty, progress=show), report)
    if as_json:
        print_json(outcome.to_dict())
        return
    print_monitor(monitor)
    print("\nWhat really happened in the faulty run:", *showcase.story(), sep="\n")
    print("\nWhat thermotwin found, from the readings alone:")
    print_outcome(outcome)
    print(f"\nOpen the report: {report.resolve().as_uri()}")
    print(f"Repeat the diagnosis: thermotwin diagnose {faulty} --model {model} --report {report}")
