"""Tables and their cells, apart from how they are shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Link:
    """A table cell that leads to a file beside the page."""

    text: str
    path: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Tag:
    """A table cell that stands out. `tone` is a verdict, or anything else for grey."""

    text: str
    tone: str

    def __str__(self) -> str:
        return self.text


class Table(NamedTuple):
    """Cells are text, numbers (floats are shown to three digits), links or tags."""

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
