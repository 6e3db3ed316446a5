"""The options that choose the converter paper's learners and its rule."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

LEARNERS = "default, paper, ensemble, elm, elm-hardlim, elm-sigmoid, elm-sine, rvfl, forest or lstm"


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="The converter paper")


Lags = Annotated[int, _option("--lags", "N", "Past rows of each channel that its learners see.")]
Trials = Annotated[int, _option("--trials", "N", "Length of each learner's search; 0 for the published settings.")]


@dataclass(frozen=True)
class LearnerOptions:
    learner: Annotated[str, _option("--learner", "NAME", f"The virtual sensors: {LEARNERS}.")] = "default"
    rule: Annotated[str, _option("--rule", "NAME", "What raises events: default or three-sigma.")] = "default"
    lags: Lags = 10
    trials: Trials = 30

    def keywords(self) -> dict[str, Any]:
        """For `fit`."""
        if self.learner == "default":
            return {"rule": self.rule}
        from thermotwin.learners.ensemble import Narx

        return {"learner": Narx(self.learner, self.lags, self.trials), "rule": self.rule}
