"""What the verbs that tune and simulate heaters share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from thermotwin.cli.console import progress, remark
from thermotwin.cli.options import Reading, numbers, pairs
from thermotwin.core.errors import InputError

if TYPE_CHECKING:
    from thermotwin.core.asset import Asset
    from thermotwin.core.log import Log
    from thermotwin.scenarios.tuning import Tuning

Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the plots to this page.")]


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="The zones")


@dataclass(frozen=True)
class ZoneOptions:
    asset: Annotated[Path | None, _option("--asset", "FILE", "An asset file that describes the heaters.")] = None
    heaters: Annotated[
        list[str] | None, _option("--heater", "COMMAND=SENSOR", "A heater in the log, and its zone's sensor.")
    ] = None
    limit: Annotated[
        list[str] | None, _option("--limit", "[SENSOR=]VALUE", "A zone's high limit, or every zone's.")
    ] = None
    commands: Annotated[
        tuple[float, float] | None, _option("--range", "LOW HIGH", "The commands for no heat and for full heat.")
    ] = None
    law: Annotated[
        Literal["linear", "square"] | None,
        _option("--law", None, "Whether heat goes as the command or as its square. Otherwise the log decides."),
    ] = None
    period: Annotated[
        float | None, _option("--period", "SECONDS", "The control period. Otherwise the asset's, or the log's.")
    ] = None

    def load_asset(self, logs: Sequence[Path] | None = None) -> "Asset | None":
        """The one that was named. Failing that and named heaters, the one that a run kept among the logs."""
        from thermotwin.core.asset import Asset
        from thermotwin.historian.logs import kept_asset

        return Asset.load(self.asset) if self.asset else None if self.heaters else kept_asset(logs or ())

    def tune(self, log: "Log", asset: "Asset | None") -> "Tuning":
        from thermotwin.core.names import match
        from thermotwin.models.suggest import suggest_roles
        from thermotwin.scenarios.tuning import tune

        if asset and self.heaters:
            raise InputError("The asset file already names the heaters. Give --asset or --heater, not both.")
        if self.period is not None and not 0.01 <= self.period <= 86400:
            raise InputError(f"--period must be from 0.01 to 86400 seconds, not {self.period:g}.")
        heaters = asset.heaters if asset else pairs(self.heaters, "--heater") or suggest_roles(log).heaters
        limits = numbers([text for text in self.limit or () if "=" in text], "--limit")
        for text in (text for text in self.limit or () if "=" not in text):
            others = [sensor for sensor in heaters.values() if not match([sensor], limits)]
            limits |= numbers([f"{sensor}={text}" for sensor in others], "--limit")
        for name in limits.keys() - match(limits, heaters.values()).keys():
            raise InputError(f"--limit names {name!r}, which no heater heats. Name a zone's sensor.")
        with progress() as show:
            given: dict[str, Any] = {"commands": self.commands, "law": self.law, "period_s": self.period}
            tuning = tune(log, heaters, asset=asset, limits=limits, progress=show, **given)
        for text in tuning.remarks:
            remark(text)
        return tuning

    def plant(self, logs: Sequence[Path] | None, reading: Reading, built_in: str | None) -> tuple["Asset", bool]:
        """What to simulate, and whether that is the block: a log's model, an asset's, or a built-in plant."""
        from thermotwin.scenarios.plants import block_asset, paper_asset

        if built_in and (logs or self.asset):
            raise InputError("Give --plant, or a log or an asset file, but not both.")
        if logs:
            return self.tune(heater_log(logs, reading), self.load_asset(logs)).asset, False
        if self != ZoneOptions(self.asset):
            raise InputError("--heater, --limit, --range, --law and --period describe a log. Give the log too.")
        if asset := self.load_asset():
            return asset, False
        return (paper_asset(), False) if built_in == "paper" else (block_asset(), True)


def heater_log(paths: Sequence[Path], reading: Reading) -> "Log":
    """As one log, in which a command acts until the next row."""
    from thermotwin.formats.history import joined
    from thermotwin.historian.logs import commands_onward, is_data_folder

    recorded = [path for path in paths if is_data_folder(path)]
    logs = [commands_onward(reading.read(folder), folder) for folder in recorded]
    return joined(logs + reading.read_all([path for path in paths if path not in recorded]))


PlantLogs = Annotated[
    list[Path] | None, typer.Argument(metavar="[LOG]...", help="Simulate the model that `tune` finds in this log.")
]
BuiltIn = Annotated[
    Literal["block", "paper"] | None,
    typer.Option("--plant", help="With no log or asset: the eight-zone block (the default), or the paper's one zone."),
]
