"""`thermotwin export`"""

import math
from pathlib import Path
from typing import Annotated

import typer

from thermotwin.cli.console import progress, remark
from thermotwin.cli.live import DataFolder, history_in


def command(
    folder: DataFolder,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv or .parquet file.", show_default=False)],
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="The first time, such as '2026-07-24 14:30' (UTC).")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="The last time.")] = None,
    channel: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this channel; repeatable.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Add estimates, bands, set points, commands, and quality and gap codes.")
    ] = False,
) -> None:
    """Write a run's history as a table: the time, then one column for each channel."""
    from typing import get_args

    from thermotwin.core.moments import parse_moment
    from thermotwin.formats.writer import write_log
    from thermotwin.historian.layout import Kind
    from thermotwin.historian.logs import read_chunks

    with history_in(folder) as history, progress() as show:
        first = parse_moment(start, history.clock()) if start else -math.inf
        last = parse_moment(end, history.clock()) if end else math.inf
        kinds = get_args(Kind) if everything else ("reading",)
        write_log(output, read_chunks(history, first, last, channels=channel, kinds=kinds, progress=show))
    remark(f"Wrote {output}.")
