"""What the inverter paper's experiments share on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thermotwin.cli.destinations import check_destination
from thermotwin.cli.evaluate._shared import show
from thermotwin.cli.options import Reading, RoleOptions

if TYPE_CHECKING:
    from thermotwin.models.sttr.dataset import Dataset
    from thermotwin.models.sttr.recipe import Sttr
    from thermotwin.report.page import Section

Seeds = Annotated[int, typer.Option(help="How many times to train each network, under consecutive seeds.")]


@dataclass(frozen=True)
class Study:
    horizon: Annotated[
        float | None,
        typer.Option("--horizon", metavar="SECONDS", help="How far ahead to forecast; one time constant unless given."),
    ] = None
    seed: Annotated[int, typer.Option("--seed", min=0, help="Seed of every random choice.")] = 0
    report: Annotated[
        Path | None, typer.Option("--report", metavar="FILE.html", help="Also write the tables, with plots.")
    ] = None
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False

    def read(self, logs: Sequence[Path], reading: Reading, roles: RoleOptions, recipe: "Sttr") -> "Dataset":
        from thermotwin.evaluation.study import dataset

        if self.report:
            check_destination(self.report, logs, (".html", ".htm"))
        return dataset(reading.read_all(logs), recipe, horizon=self.horizon, **roles.roles())

    def show(self, title: str, data: "Dataset", sections: Sequence["Section"], result: dict[str, Any]) -> None:
        from thermotwin.report.inverter_paper import summary

        show(title, summary(data), sections, self.report, result if self.as_json else None)
