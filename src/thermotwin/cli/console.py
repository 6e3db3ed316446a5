"""What every verb prints with: results on standard output, progress and remarks on standard error."""

import json
import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from thermotwin.core.progress import Progress

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of every random choice.")]

QUIET_S = 2.0  # shorter work shows no progress
LINE_EVERY_S = 10.0  # how often progress is written where standard error is not a terminal


def remark(text: str) -> None:
    print(text, file=sys.stderr)


def announce_compiling() -> None:
    """Explain the pause, once, if Numba has to compile."""
    logger = logging.getLogger("thermotwin.core.kernels")

    def first_time(_: logging.LogRecord) -> bool:
        logger.setLevel(logging.NOTSET)
        remark("Compiling numerical code for this computer. That takes some seconds, and is kept for later runs.")
        return False

    logger.setLevel(logging.INFO)
    logger.addFilter(first_time)


def print_json(result: Any) -> None:
    """Strict JSON: arrays become lists, and numbers that are not finite become null."""
    loose = json.dumps(result, default=lambda value: value.tolist())
    print(json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2, ensure_ascii=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Cells are users' text, so none is read as Rich markup. Floats get three significant digits."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(heading), overflow="fold") for heading in headings)
    table = Table(*columns, title=Text(title or ""), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 160).print(table)


@contextmanager
def progress() -> Iterator[Progress]:
    """A `Progress` to hand to long work."""
    live = sys.stderr.isatty()
    due = time.monotonic() + QUIET_S

    def show(task: str, done: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + (0.1 if live else LINE_EVERY_S)
            print(f"{task} {done:.0%}", end="\x1b[K\r" if live else "\n", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if live:
            print(end="\x1b[K", file=sys.stderr, flush=True)
