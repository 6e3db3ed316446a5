"""The options that spread `fit` and `diagnose` over many units."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from thermotwin.core.errors import InputError


def _option(flag: str, text: str, **more: Any) -> Any:
    return typer.Option(flag, help=text, rich_help_panel="Fleets", **more)


@dataclass(frozen=True)
class FleetOptions:
    fleet: Annotated[bool, _option("--fleet", "LOG is a folder, and each of its subfolders is a unit.")] = False
    scheduler: Annotated[str | None, _option("--scheduler", "Work on this Dask cluster.", metavar="ADDRESS")] = None
    workers: Annotated[
        int | None,
        _option("--workers", "Local processes; one for each core unless given.", metavar="N", min=1, max=512),
    ] = None

    def folder(self, logs: Sequence[Path]) -> Path:
        if len(logs) > 1:
            raise InputError("--fleet takes one folder, with a subfolder for each unit.")
        return logs[0].resolve()
