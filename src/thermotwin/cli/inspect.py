"""`thermotwin inspect`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from thermotwin.cli.console import AsJson, print_json, print_table, remark
from thermotwin.cli.options import Reading, RoleOptions, grouped
from thermotwin.core.errors import DeviceError, InputError


@grouped
def command(
    paths: Annotated[list[Path], typer.Argument(metavar="LOG", help="Logs, folders of them, or one asset file.")],
    reading: Reading,
    roles: RoleOptions,
    as_json: AsJson = False,
) -> None:
    """Show how a log was read and the roles that it suggests. Given an asset file, poll its devices once."""
    if [path.suffix.lower() for path in paths] == [".toml"]:
        _poll(paths[0], as_json)
        return
    from thermotwin.models.overview import overview
    from thermotwin.models.suggest import suggest_roles

    log, given = reading.read(paths), roles.roles()
    try:
        suggested = suggest_roles(log, **given)
    except InputError as error:
        if given:
            raise
        suggested = None
        remark(str(error))
    (print_json if as_json else _print)(overview(log, suggested))


def _print(found: dict[str, Any]) -> None:
    from thermotwin.core.clock import duration_text

    every = f", one every {duration_text(found['step_s'])}" if found["step_s"] else ""
    print(f"{found['source']}: {found['rows']:,} rows{every}, from {found['start']} to {found['end']}")
    flaws = {"gaps": "Gaps", "steps_back": "Steps back of the clock", "repeated_times": "Repeated times"}
    if said := [f"{text}: {found[key]:,}." for key, text in flaws.items() if found[key]]:
        print(*said)
    if found["decisions"]:
        rows = [(d["topic"], "CHECK: " * d["doubtful"] + d["text"], d["option"]) for d in found["decisions"]]
        print_table(("Decision", "How it was read", "Override with"), rows)
    used_first = sorted(found["channels"], key=lambda channel: channel["role"] is None)
    rows = [
        (c["name"], c["unit"], _range(c), _missing(c["readings"], found["rows"]), c["role"] or "-", c["reason"])
        for c in used_first
    ]
    print_table(("Channel", "Unit", "Range", "Missing", "Role", "Why"), rows)


def _range(channel: dict[str, Any]) -> str:
    from thermotwin.core.names import listed

    if channel["states"]:
        return listed(map(repr, channel["states"]), 3)
    return f"{channel['low']:.5g} to {channel['high']:.5g}" if channel["readings"] else ""


def _missing(readings: int, rows: int) -> str:
    return f"{rows - readings:,}" if readings < rows else ""


def _poll(path: Path, as_json: bool) -> None:
    from thermotwin.core.asset import Asset
    from thermotwin.devices.probe import probe

    asset = Asset.load(path)
    if not asset.devices:
        raise InputError(f"{path} is a valid asset file, but names no device to poll. See docs/asset-file.md.")
    probed = probe(asset)
    if as_json:
        print_json({"channels": [channel._asdict() for channel in probed]})
    else:
        rows = [
            ["" if cell is None else f"{cell:g}" if isinstance(cell, float) else cell for cell in p] for p in probed
        ]
        print_table(("Channel", "Device", "Where", "Raw", "Value", "Unit", "Problem"), rows)
    if failed := [channel for channel in probed if channel.problem]:
        raise DeviceError(
            f"{len(failed)} of {len(probed)} channels gave no reading. {failed[0].channel}: {failed[0].problem}"
        )
