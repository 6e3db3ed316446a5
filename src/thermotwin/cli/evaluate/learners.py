"""`thermotwin evaluate learners`"""

from typing import Annotated

import typer

from thermotwin.cli.console import AsJson, Seed, progress
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.evaluate._shared import HoldBack, Report, show
from thermotwin.cli.learner_options import LEARNERS, Lags, LearnerOptions, Trials
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped


@grouped
def command(
    logs: Logs,
    roles: RoleOptions,
    reading: Reading,
    learner: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"{LEARNERS}. Unless given: default, the ensemble and its three members."),
    ] = None,
    lags: Lags = LearnerOptions.lags,
    trials: Trials = LearnerOptions.trials,
    hold_back: HoldBack = 0.3,
    seed: Seed = 0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Compare the learners' virtual sensors on the end of a healthy log, by RMSE, MAE and R²."""
    from thermotwin.evaluation import holdout
    from thermotwin.evaluation.learners import USUAL, compare_learners
    from thermotwin.report.trust import learner_sections, learner_summary

    if report:
        check_destination(report, logs, (".html", ".htm"))
    earlier, later = holdout.hold_back(reading.read_all(logs), hold_back)
    with progress() as shown:
        result = compare_learners(
            earlier, later, learner or USUAL, lags=lags, trials=trials, seed=seed, progress=shown, **roles.roles()
        )
    show("Learners", learner_summary(result), learner_sections(result), report, result.to_dict() if as_json else None)
