"""What `fit` and `diagnose` share: the options that say how to learn, and learning from files by them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thermotwin.cli.detector_options import DetectorOptions
from thermotwin.cli.learner_options import LearnerOptions
from thermotwin.cli.options import Reading, RoleOptions
from thermotwin.cli.sttr_options import SttrOptions
from thermotwin.core.errors import InputError
from thermotwin.core.moments import parse_moment
from thermotwin.core.progress import Progress, silent

if TYPE_CHECKING:
    from thermotwin.core.log import Log
    from thermotwin.diagnosis.monitor import Monitor


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Learning")


@dataclass(frozen=True)
class Method:
    until: Annotated[
        str | None, _option("--healthy-until", "TIME", "Learn only from rows before this date and time, or second.")
    ] = None
    horizon: Annotated[
        float | None, _option("--horizon", "SECONDS", "How far to forecast. With limits: about one time constant.")
    ] = None
    base: Annotated[Path | None, _option("--from", "MODEL", "Build on this model, and keep its roles.")] = None
    changed: Annotated[bool, _option("--changed", None, "With --from: it was repaired, or is another unit.")] = False
    forecaster: Annotated[
        str | None, _option("--forecaster", "NAME", "default, converter, or the inverter paper's sttr and m1 to m4.")
    ] = None
    seed: Annotated[
        int, typer.Option("--seed", min=0, help="Seed of every random choice.", rich_help_panel="Learning")
    ] = 0


@dataclass(frozen=True)
class Lesson:
    """Everything that the command line says about learning."""

    reading: Reading
    roles: RoleOptions
    method: Method
    learner: LearnerOptions
    sttr: SttrOptions = field(default_factory=SttrOptions)
    detector: DetectorOptions = field(default_factory=DetectorOptions)

    @property
    def files(self) -> tuple[Path, ...]:
        """What it reads besides the logs."""
        return tuple(path for path in (self.roles.asset, self.method.base) if path)

    def absolute(self) -> "Lesson":
        """For a worker, which has another working directory."""
        asset, base = (path and path.resolve() for path in (self.roles.asset, self.method.base))
        return replace(self, roles=replace(self.roles, asset=asset), method=replace(self.method, base=base))

    def keywords(self) -> dict[str, Any]:
        """For `fit`."""
        from thermotwin.diagnosis.monitor import load

        method = self.method
        return (
            self.roles.keywords()
            | self.learner.keywords()
            | self.detector.keywords(self.reading)
            | {
                "horizon": method.horizon,
                "base": load(method.base) if method.base else None,
                "changed": method.changed,
                "forecaster": self._forecaster(),
                "seed": method.seed,
            }
        )

    def learn(self, paths: Sequence[Path], progress: Progress = silent, **extra: Any) -> "Monitor":
        from thermotwin.diagnosis.learning import fit

        keywords = self.keywords() | self._as_recorded(paths) | extra
        chunks = self.reading.read_chunks(paths, progress)
        until = self.method.until
        return fit(chunks if until is None else _before(until, chunks), progress=progress, **keywords)

    def _as_recorded(self, paths: Sequence[Path]) -> dict[str, Any]:
        """A folder that `run` recorded keeps its asset, whose roles and limits hold unless other roles are given."""
        from thermotwin.historian.logs import kept_asset

        asset = None if self.roles.roles() or self.method.base else kept_asset(paths)
        if asset is None:
            return {}
        roles = {
            name: getattr(asset.roles, name) for name in ("temperatures", "inputs", "watched", "heaters", "current")
        }
        return roles | {"limits": asset.limits | self.roles.limits()}

    def _forecaster(self) -> Any:
        name, given = self.method.forecaster, self.sttr.keywords()
        if not given:
            return name
        if name in (None, "default", "converter"):
            option = next(iter(given)).replace("_", "-")
            raise InputError(f"--{option} sets the inverter paper's forecaster. Add --forecaster sttr.")
        from thermotwin.models.sttr.recipe import Sttr

        given["variant"] = "m5" if name == "sttr" else name
        return Sttr(**given)


def _before(moment: str, chunks: Iterable["Log"]) -> Iterator["Log"]:
    first, found = None, False
    for chunk in chunks:
        first = first or chunk.clock.text(chunk.time[0])
        healthy = chunk.rows(chunk.time < parse_moment(moment, chunk.clock))
        if len(healthy):
            found = True
            yield healthy
    if not found:
        raise InputError(f"No row lies before {moment}: the log begins at {first}. Give a later --healthy-until.")
