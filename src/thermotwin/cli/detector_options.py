"""The options of the heater paper's detectors, for `fit` and `evaluate heaters`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from thermotwin.cli.options import Reading
from thermotwin.core.errors import InputError

if TYPE_CHECKING:
    from thermotwin.core.log import Log

DETECTORS, LOSSES = "default, rule, cnn, bp or xgboost", "bce-logits, bce or mse"


def option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="The heater paper's detectors")


@dataclass(frozen=True)
class DetectorSettings:
    outputs: Annotated[
        Literal["pairs", "each"], option("--outputs", None, "Name heaters two by two, or one by one.")
    ] = "pairs"
    labels: Annotated[
        Literal["truth", "rule"], option("--labels", None, "Train on the true state, or on what the rule says.")
    ] = "truth"
    changes: Annotated[bool, option("--changes", None, "Train on the one-minute means' changes.")] = False
    threshold_c: Annotated[float, option("--threshold", "°C", "The rule's limit on a one-minute change.")] = 0.38
    epochs: Annotated[int, option("--detector-epochs", "N", "Of the cnn and bp networks.")] = 100

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(DetectorSettings)}


@dataclass(frozen=True)
class DetectorOptions(DetectorSettings):
    name: Annotated[str, option("--detector", "NAME", f"What finds open heaters: {DETECTORS}.")] = "default"
    loss: Annotated[str, option("--loss", "NAME", f"{LOSSES}.")] = "bce-logits"
    labelled: Annotated[
        list[Path] | None, option("--labelled", "LOG", "Train on this log's open heaters, not on simulated ones.")
    ] = None

    def keywords(self, reading: Reading) -> dict[str, Any]:
        """For `fit`."""
        if self.name == "default":
            if self != DetectorOptions():
                raise InputError(
                    "Those options set the heater paper's detectors. Add --detector, such as --detector cnn."
                )
            return {}
        from thermotwin.models.heaters.recipe import Detector

        labelled = read_labelled(self.labelled or (), reading)
        return {"detector": Detector(self.name, self.loss, labelled=labelled, **self.settings())}


def read_labelled(paths: Sequence[Path], reading: Reading) -> list["Log"]:
    """Labels are in each log's own columns, or in a file beside it as `simulate` writes one: NAME.truth.csv."""
    from thermotwin.evaluation.heaters import with_labels

    logs = []
    for path in paths:
        truth = path.parent / f"{path.stem}.truth{path.suffix}"
        logs.append(with_labels(reading.read(path), reading.read(truth)) if truth.is_file() else reading.read(path))
    return logs
