"""The options of the inverter paper's method, for `fit` and `evaluate`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from thermotwin.models.sttr.recipe import Sttr


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="The inverter paper (STTr)")


def _searched(flag: str, text: str, default: float) -> Any:
    return _option(flag, "NUMBER", f"{text}; {default:g} unless given. Repeat it to search.")


@dataclass(frozen=True)
class Preparation:
    rare: Annotated[
        str | None, _option("--rare", "CONDITION", "Generate more windows of this, such as 'line_v < 1200'.")
    ] = None
    iqr: Annotated[bool, _option("--iqr", None, "Drop outliers from the training part.")] = False
    window: Annotated[list[int] | None, _searched("--window", "Steps that a network looks back", 16)] = None
    samples: Annotated[int | None, _option("--samples", "N", "Most training windows; 4000 unless given.")] = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, for `Sttr`."""
        return {name: value for name, value in asdict(self).items() if value is not None and value is not False}

    def recipe(self) -> "Sttr":
        from thermotwin.models.sttr.recipe import Sttr

        return Sttr(**self.keywords())


@dataclass(frozen=True)
class Selection(Preparation):
    augment: Annotated[
        Literal["gan", "dcgan", "rtdg"] | None, _option("--augment", None, "The generator; rtdg unless given.")
    ] = None
    select: Annotated[
        Literal["gmrf", "rf", "none"] | None, _option("--select", None, "How channels are ranked; gmrf unless given.")
    ] = None
    keep: Annotated[int | None, _option("--keep", "N", "Channels that selection keeps; 8 unless given.")] = None


@dataclass(frozen=True)
class SttrOptions(Selection):
    search: Annotated[bool, _option("--search", None, "Try two values of each setting that is not given.")] = False
    learning_rate: Annotated[list[float] | None, _searched("--learning-rate", "Adagrad's", 0.03)] = None
    hidden: Annotated[list[int] | None, _searched("--hidden", "Hidden units", 32)] = None
    batch_size: Annotated[list[int] | None, _searched("--batch-size", "Windows in a batch", 64)] = None
    dropout: Annotated[list[float] | None, _searched("--dropout", "Share of units dropped", 0.1)] = None
    epochs: Annotated[int | None, _option("--epochs", "N", "Most epochs; 120 unless given.")] = None
