"""Pages from templates. All text is escaped."""

import math
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from thermotwin.core.alarm import Cause, rank
from thermotwin.core.clock import Clock, duration_text
from thermotwin.core.names import listed
from thermotwin.web import passwords
from thermotwin.web.access import csrf_token
from thermotwin.web.api.common import LAST_TIME
from thermotwin.web.headers import unwanted_styles
from thermotwin.web.roles import ROLES
from thermotwin.web.tiles import SHADES, HeatMap
from thermotwin.web.uploads import MOST_REPORTS, MOST_UPLOAD_MB

_UTC = Clock(dated=True, offset_s=0)


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """For someone who is logged in, every page carries the state of every machine."""
    if caller := getattr(request.state, "caller", None):
        machines = values.get("machines") or request.app.state.site.snapshots()
        pressing = [(machine, alarm) for machine in machines for alarm in machine.pressing]
        pressing.sort(key=lambda pair: (not pair[1].sounding, -rank(pair[1].cause.priority)))
        values |= {"caller": caller, "csrf": csrf_token(request), "machines": machines, "pressing": pressing}
    page = _environment.get_template(template).render(values, request=request)
    return HTMLResponse(page.encode(errors="replace"), status)


def _moment(time: float, clock: Clock = _UTC) -> str:
    """The page's script turns a <time> into the browser's time zone."""
    if not (clock.dated and 0 <= time <= LAST_TIME):
        return Clock().text(time)
    return Markup('<time datetime="{0}">{0}</time>').format(_UTC.datetime(time).isoformat(timespec="seconds"))


def _number(value: float | None) -> str:
    """One decimal, or three digits for what is small."""
    if value is None or not math.isfinite(value):
        return "—"
    return f"{value:.1f}" if value == 0 or 10 <= abs(value) < 1e7 else f"{value:#.3g}"


def _title(cause: Cause) -> str:
    subject = cause.device or listed(cause.channels, 4)
    return cause.kind.replace("_", " ").capitalize() + (f": {subject}" if subject else "")


def _prose(text: str) -> Markup:
    """A message, with its `commands` set as code and each temperature kept on one line."""
    parts = re.split(r"`([^`]+)`", text.replace(" °", "\N{NO-BREAK SPACE}°"))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def _by_kind(faults: Iterable[str]) -> dict[str, list[str]]:
    """Faults are named `kind:channel`, or just `name`."""
    kinds: dict[str, list[str]] = {}
    for name in faults:
        kinds.setdefault(name.partition(":")[0] if ":" in name else "", []).append(name)
    return kinds


def _url(path: str, **query: Any) -> str:
    return f"{path}?{urlencode(query, doseq=True)}"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("thermotwin.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters.update(
    moment=_moment, number=_number, duration=duration_text, headline=_title, prose=_prose, rank=rank, by_kind=_by_kind
)
_environment.globals.update(
    url=_url,
    unwanted_styles=unwanted_styles,
    HeatMap=HeatMap,
    SHADES=SHADES,
    ROLES=ROLES,
    SHORTEST=passwords.SHORTEST,
    MOST_UPLOAD_MB=MOST_UPLOAD_MB,
    MOST_REPORTS=MOST_REPORTS,
)
