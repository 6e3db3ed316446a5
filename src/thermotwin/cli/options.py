"""The options that every verb which takes logs shares.

A verb under `@grouped` names a group of options with one parameter:

    @grouped
    def command(logs: Logs, reading: Reading, roles: RoleOptions) -> None:
        fit(reading.read_all(logs), **roles.keywords())
"""

import functools
import inspect
import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_type_hints

import typer

from thermotwin.cli.console import progress, remark
from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent

if TYPE_CHECKING:
    from thermotwin.core.asset import Asset
    from thermotwin.core.log import Log

Logs = Annotated[list[Path], typer.Argument(metavar="LOG", help="Log files, or folders of them: one history.")]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show each parameter that is a dataclass as one option for each of its fields."""
    hints = get_type_hints(command)
    groups = {name: hint for name, hint in hints.items() if isinstance(hint, type) and is_dataclass(hint)}
    members = {name: _parameters(group, f"{name}__") for name, group in groups.items()}
    shown = [p for p in _parameters(command) if p.name not in groups] + [p for ps in members.values() for p in ps]

    @functools.wraps(command)
    def expanded(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{p.name.removeprefix(f"{name}__"): given.pop(p.name) for p in members[name]})
        command(**given)

    expanded.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in shown}
    return expanded


def _parameters(source: Callable[..., Any], prefix: str = "") -> list[inspect.Parameter]:
    found = inspect.signature(source, eval_str=True).parameters.values()
    return [p.replace(name=prefix + p.name, kind=p.KEYWORD_ONLY) for p in found]


def _reading(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading logs")


def _role(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Roles and limits")


def pairs(texts: Sequence[str] | None, flag: str) -> dict[str, str]:
    """Options of the form NAME=VALUE."""
    parts = [text.rpartition("=") for text in texts or ()]
    for name, sign, value in parts:
        if not (name.strip() and value.strip()):
            raise InputError(f"{flag} takes NAME=VALUE, not {name + sign + value!r}.")
    return {name.strip(): value.strip() for name, _, value in parts}


def numbers(texts: Sequence[str] | None, flag: str) -> dict[str, float]:
    """Options of the form NAME=NUMBER."""
    found = {}
    for name, value in pairs(texts, flag).items():
        try:
            found[name] = float(value)
        except ValueError:
            found[name] = math.nan
        if not math.isfinite(found[name]):
            raise InputError(f"{flag} {name}={value}: write a plain number after the '=', such as 85.5.")
    return found


@dataclass(frozen=True)
class Reading:
    """Each overrides one of the decisions that `inspect` shows."""

    time: Annotated[list[str] | None, _reading("--time", "COLUMN", "The time column; twice for date and time.")] = None
    time_unit: Annotated[
        Literal["ns", "us", "ms", "s", "min", "h", "d", "serial"] | None,
        _reading(
            "--time-unit", "UNIT", "What a numeric time counts: ns, us, ms, s, min, h, d or serial (spreadsheet)."
        ),
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, _reading("--date-order", None, "The order of day, month and year.")
    ] = None
    utc_offset: Annotated[str | None, _reading("--utc-offset", "+HH:MM", "Of times that state none.")] = None
    interval: Annotated[
        float | None, _reading("--row-interval", "SECONDS", "Time between rows, in place of a time column.")
    ] = None
    row_order: Annotated[
        Literal["written", "reversed", "sorted"] | None,
        _reading("--row-order", "ORDER", "written, reversed or sorted."),
    ] = None
    header: Annotated[int | None, _reading("--header-row", "N", "The line that holds the names; 0 for none.")] = None
    separator: Annotated[str | None, _reading("--separator", "CHAR", "Between cells; or tab, or space.")] = None
    decimal: Annotated[Literal[".", ","] | None, _reading("--decimal", "MARK", "The decimal mark: '.' or ','.")] = None
    encoding: Annotated[str | None, _reading("--encoding", "NAME", "Of the text, such as cp1252.")] = None
    sheet: Annotated[str | None, _reading("--sheet", "NAME", "The sheet of a workbook.")] = None
    tag: Annotated[
        list[str] | None, _reading("--tag-column", "COLUMN", "Names each row's channel in a long table; or none.")
    ] = None
    units: Annotated[list[str] | None, _reading("--unit", "NAME=UNIT", "A channel's unit, such as t1=F.")] = None
    missing: Annotated[list[float] | None, _reading("--missing", "NUMBER", "Also means no reading.")] = None
    keep_sentinels: Annotated[bool, _reading("--keep-sentinels", None, "Take -9999, -127 and such as readings.")] = (
        False
    )

    def keywords(self) -> dict[str, Any]:
        """For the functions of `formats.reader`."""
        given = asdict(self) | {"units": pairs(self.units, "--unit")}
        return {name: value for name, value in given.items() if value or value == 0} | {"remark": remark}

    def read_all(self, paths: Sequence[Path]) -> list["Log"]:
        """One log for each file, oldest first. A folder that `run` recorded is one log."""
        from thermotwin.formats.history import joined
        from thermotwin.formats.reader import read_all

        recorded, files = _sorted_out(paths)
        with progress() as show:
            logs = [joined(list(_recorded_chunks(folder, show))) for folder in recorded]
            return logs + (read_all(files, progress=show, **self.keywords()) if files else [])

    def read(self, paths: Path | Sequence[Path]) -> "Log":
        """Everything as one log."""
        from thermotwin.formats.history import joined

        return joined(self.read_all([paths] if isinstance(paths, Path) else paths))

    def read_chunks(self, paths: Path | Sequence[Path], show: Progress = silent) -> Iterator["Log"]:
        """The rows of `read_all` in bounded memory. Each chunk's `source` is its file."""
        from thermotwin.formats.reader import read_chunks

        recorded, files = _sorted_out([paths] if isinstance(paths, Path) else paths)
        for folder in recorded:
            yield from _recorded_chunks(folder, show)
        if files:
            yield from read_chunks(files, progress=show, **self.keywords())


def _recorded_chunks(folder: Path, show: Progress) -> Iterator["Log"]:
    from thermotwin.historian.history import History
    from thermotwin.historian.logs import read_chunks

    with History(folder) as history:
        yield from read_chunks(history, progress=show)


def _sorted_out(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The folders that `run` recorded in, and the rest."""
    recorded = list(filter(os.path.isdir, paths))  # unlike Path.is_dir, it takes any name
    if recorded:
        from thermotwin.historian.logs import is_data_folder

        recorded = list(filter(is_data_folder, recorded))
    return recorded, [path for path in paths if path not in recorded]


@dataclass(frozen=True)
class RoleOptions:
    """Options override the asset file, and either overrides the suggestions."""

    temperatures: Annotated[
        list[str] | None, _role("--temperature", "NAME", "A sensor with thermal mass. Once given, no role is guessed.")
    ] = None
    inputs: Annotated[list[str] | None, _role("--input", "NAME", "A cause, such as load or ambient.")] = None
    watched: Annotated[list[str] | None, _role("--watch", "NAME", "Another measurement whose anomalies count.")] = None
    heaters: Annotated[list[str] | None, _role("--heater", "COMMAND=SENSOR", "A heater and its zone's sensor.")] = None
    current: Annotated[str | None, _role("--current", "NAME", "The heaters' bus current.")] = None
    limit: Annotated[list[str] | None, _role("--limit", "NAME=VALUE", "A high limit, in the channel's unit.")] = None
    asset: Annotated[Path | None, _role("--asset", "FILE", "An asset file that gives roles and limits.")] = None

    def roles(self) -> dict[str, Any]:
        """The roles that were given, as keywords for `suggest_roles`."""
        given = {name: getattr(self, name) for name in ("temperatures", "inputs", "watched", "current")}
        given["heaters"] = pairs(self.heaters, "--heater")
        from_asset = {name: getattr(self._asset.roles, name) for name in given} if self.asset else {}
        return from_asset | {name: value for name, value in given.items() if value}

    def limits(self) -> dict[str, float]:
        return (self._asset.limits if self.asset else {}) | numbers(self.limit, "--limit")

    def keywords(self) -> dict[str, Any]:
        """For `fit`."""
        return self.roles() | {"limits": self.limits()}

    @functools.cached_property
    def _asset(self) -> "Asset":
        from thermotwin.core.asset import Asset

        return Asset.load(self.asset or "")
