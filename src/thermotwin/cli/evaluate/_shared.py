"""What the evaluations share: holding rows back, and showing one result on the terminal and as a page."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thermotwin.cli.console import print_json, print_table, remark

if TYPE_CHECKING:
    from thermotwin.core.log import Log
    from thermotwin.diagnosis.monitor import Monitor
    from thermotwin.report.page import Section

HoldBack = Annotated[float, typer.Option(metavar="SHARE", help="The latest share of the rows, kept to test on.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write the tables, with plots.")]
TestedModel = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Test this model on all of the logs, which must be new to it.")
]


def load_to_test(model: Path, logs: Sequence["Log"]) -> "Monitor":
    from thermotwin.diagnosis.monitor import load

    monitor = load(model)
    for source in sorted({log.source for log in logs} & set(monitor.sources)):
        remark(f"The model learnt from a file named {source}. If this is that file, the results flatter it.")
    return monitor


def show(title: str, summary: str, sections: Sequence["Section"], report: Path | None, json: Any | None) -> None:
    """Print `json` if there is any, and else all but the plots. Printing comes first, in case the report fails."""
    from thermotwin.report.page import Table, write_page

    if json is not None:
        print_json(json)
    else:
        print(summary, end="\n\n")
        for section in sections:
            for block in section.blocks:
                if isinstance(block, Table):
                    print_table(block.headings, block.rows, section.heading)
                elif isinstance(block, str):
                    print(block, end="\n\n")
    if report:
        write_page(report, title, sections, summary)
