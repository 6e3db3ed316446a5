"""One HTML file of text, tables and figures, which opens offline. All text is escaped."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import jinja2
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from thermotwin.formats.atomic import replacing
from thermotwin.report.cells import Link, Table, Tag
from thermotwin.report.figures import CONFIG, VERDICT_COLOURS

__all__ = ["Block", "Link", "Section", "Table", "Tag", "render", "write_html", "write_page"]

Block: TypeAlias = str | Table | go.Figure


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block]


def write_page(path: str | os.PathLike[str], title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    plots = any(isinstance(block, go.Figure) for section in sections for block in section.blocks)
    write_html(path, render("page.html", title=title, subtitle=subtitle, sections=sections, plots=plots))


def write_html(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("thermotwin.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(plotly_script=lambda: Markup(get_plotlyjs()), config=CONFIG, colours=VERDICT_COLOURS)
    # Plotly's JSON escapes < and >, so nothing in a figure can close its script element.
    environment.filters.update(figure_json=lambda figure: Markup(figure.to_json()), number=_number)
    environment.tests["a"] = lambda value, kind: type(value).__name__ == kind
    return environment


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"
