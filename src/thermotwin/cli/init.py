"""`thermotwin init`"""

from pathlib import Path
from typing import Annotated

import typer

from thermotwin.cli.destinations import check_destination
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.core.errors import InputError

PREFACE = """\
# Check each role: temperature, input, watched, heater or current. Delete a channel to leave it out.
# Add `limit = 80` to a channel for a high limit, in its own unit. Then give this file to fit or diagnose with --asset.
"""


@grouped
def command(
    logs: Logs,
    reading: Reading,
    roles: RoleOptions,
    output: Annotated[Path, typer.Option("--output", "-o", help="The asset file to write.")] = Path("asset.toml"),
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write an asset file to edit, with the roles that a log suggests."""
    from thermotwin.core.asset import Asset
    from thermotwin.formats.atomic import replacing
    from thermotwin.models.overview import asset_table
    from thermotwin.models.suggest import suggest_roles

    check_destination(output, logs, (".toml",))
    if output.exists() and not force:
        raise InputError(f"{output} exists, and may hold your edits. Name another --output, or give --force.")
    log = reading.read(logs)
    suggested = suggest_roles(log, **roles.roles())
    asset = Asset.from_table(asset_table(logs[0].resolve().stem or "machine", log, suggested, roles.limits()))
    unused = "".join(f"#   {name!r}: {why}\n" for name, why in suggested.reasons.items() if name not in asset.channels)
    with replacing(output) as file:
        file.write((PREFACE + asset.to_toml() + (unused and f"\n# Left out:\n{unused}")).encode())
    print(f"Wrote {output} with {len(asset.channels)} of the log's {len(log.channels)} channels. Check their roles.")
