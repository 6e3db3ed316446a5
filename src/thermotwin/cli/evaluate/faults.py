"""`thermotwin evaluate faults`"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thermotwin.cli.console import AsJson, Seed, progress
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.evaluate._shared import HoldBack, Report, TestedModel, load_to_test, show
from thermotwin.cli.learner_options import LearnerOptions
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.core.errors import InputError

if TYPE_CHECKING:
    from thermotwin.evaluation.faults import FaultPlan


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="The faults")


@dataclass(frozen=True)
class FaultOptions:
    size: Annotated[float, _option("--size", "°C", "Of a bias, a drift at its end, and noise.")] = 5.0
    rise: Annotated[float, _option("--rise", "°C", "Of real heat at its end.")] = 10.0
    repeats: Annotated[int, _option("--repeats", "N", "Onsets at which each fault is tried.")] = 5
    lasting: Annotated[
        float | None, _option("--lasting", "SECONDS", "How long each lasts; by default, ten thermal time constants.")
    ] = None
    sensors: Annotated[list[str] | None, _option("--sensor", "NAME", "Try faults only on these sensors.")] = None
    groups: Annotated[
        list[str] | None, _option("--group", "A,B", "Sensors that overheat together; by default, those that move so.")
    ] = None

    def plan(self) -> "FaultPlan":
        from thermotwin.evaluation.faults import FaultPlan

        groups = [[name.strip() for name in group.split(",")] for group in self.groups or ()]
        return FaultPlan(self.size, self.rise, self.repeats, self.lasting, self.sensors or (), groups)


@grouped
def command(
    logs: Logs,
    faults: FaultOptions,
    roles: RoleOptions,
    method: LearnerOptions,
    reading: Reading,
    hold_back: HoldBack = 0.3,
    model: TestedModel = None,
    seed: Seed = 0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Lay faults over a healthy log: what is found, how soon, how small, and with how many false alarms."""
    from thermotwin.diagnosis.learning import fit
    from thermotwin.evaluation import holdout
    from thermotwin.evaluation.faults import evaluate_faults
    from thermotwin.report.trust import fault_sections, fault_summary

    if model and (roles, method) != (RoleOptions(), LearnerOptions()):
        raise InputError("A model has its own roles, learner and rule. Leave out those options, or --model.")
    if report:
        check_destination(report, logs, (".html", ".htm"))
    plan, choices, later = faults.plan(), method.keywords(), reading.read_all(logs)
    with progress() as shown:
        if model:
            monitor = load_to_test(model, later)
        else:
            earlier, later = holdout.hold_back(later, hold_back)
            monitor = fit(earlier, seed=seed, progress=shown, **choices, **roles.roles())
        result = evaluate_faults(monitor, later, plan, seed=seed, progress=shown)
    sections = fault_sections(result, monitor)
    show("Fault trials", fault_summary(result), sections, report, result.to_dict() if as_json else None)
