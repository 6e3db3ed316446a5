"""`thermotwin evaluate features`"""

from contextlib import nullcontext
from dataclasses import asdict
from typing import Annotated

import typer

from thermotwin.cli.console import progress
from thermotwin.cli.evaluate._study import Study
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.cli.sttr_options import Selection
from thermotwin.core.errors import InputError

Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Grow the forests on this Dask cluster.")]


@grouped
def command(
    logs: Logs, study: Study, roles: RoleOptions, options: Selection, reading: Reading, scheduler: Scheduler = None
) -> None:
    """Rank a log's channels by what they tell of the coming change of temperature (GMRF)."""
    from thermotwin.fleet.executors import executor
    from thermotwin.models.sttr.learning import preprocess
    from thermotwin.report.inverter_paper import ranking_sections

    recipe = options.recipe()
    if recipe.select == "none":
        raise InputError("--select none ranks nothing. Choose gmrf or rf.")
    data = study.read(logs, reading, roles, recipe)
    with progress() as shown, executor(scheduler) if scheduler else nullcontext() as pool:
        data = preprocess(data, recipe, seed=study.seed, progress=shown, executor=pool)
    ranking = {"ranking": list(map(asdict, data.ranking))}
    study.show("Features", data, ranking_sections(data), ranking)
