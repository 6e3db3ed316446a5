"""The past: thinned for a plot, or every row as CSV."""

from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from thermotwin.core.errors import InputError
from thermotwin.core.names import listed
from thermotwin.formats.writer import csv_bytes
from thermotwin.historian.layout import TRENDED
from thermotwin.historian.logs import read_chunks
from thermotwin.web.access import router
from thermotwin.web.api.common import LAST_TIME, Channels, Time, Values, rounded
from thermotwin.web.site import Machine, TheSite
from thermotwin.web.snapshot import Snapshot

MOST_POINTS = 200_000  # channels × points of one trend
MOST_ALARMS = 100  # more marks than this hide the lines

viewer = router("viewer", prefix="/api", tags=["readings"])

Kinds = Annotated[list[Literal["reading", "estimate", "band", "setpoint", "command"]] | None, Query()]


class Line(BaseModel):
    """One channel. `values` holds each bucket's mean for each kind that it has; `low` and `high` bound the reading."""

    name: str
    role: str
    unit: str
    limit: float | None
    values: dict[str, Values]
    low: Values
    high: Values


class Trend(BaseModel):
    start: float
    end: float
    now: float = Field(description="The time of the machine's last row")
    dated: bool = Field(description="Times are Unix time, and not seconds since a replayed log began")
    step_s: float
    time: list[float]
    lines: list[Line]
    alarms: list[dict[str, Any]]
    forecast: dict[str, Any] | None = Field(description="Only when the span reaches the present")


@viewer.get("/trend")
def trend(
    site: TheSite,
    machine: Machine = None,
    channel: Channels = None,
    kind: Kinds = None,
    start: Time | None = None,
    end: Time | None = None,
    seconds: Annotated[Time, Query(description="The span's length, where there is no `start`")] = 3600,
    points: Annotated[int, Query(ge=1, le=5000)] = 1000,
) -> Trend:
    """A span in at most about `points` buckets, which keep every peak. It ends at the last row by default."""
    snapshot = site.snapshot(machine)
    names = _known(snapshot, channel)
    with site.history(machine) as history:
        now = snapshot.status.time or (history.span() or (0.0, 0.0))[1]
        end = max(now, start or 0) if end is None else end
        start = max(end - seconds, 0) if start is None else start
        found = history.trend(names, start, end, min(points, MOST_POINTS // max(len(names), 1)))
        alarms = history.alarms(start, end, MOST_ALARMS)
    lines = []
    for name, series in found.series.items():
        low, _, high = map(rounded, series.get("reading") or (np.empty(0),) * 3)
        values = {each: rounded(series[each].mean) for each in kind or TRENDED if each in series}
        about = snapshot.channels[name].model_dump(include={"role", "unit", "limit"})
        lines.append(Line(name=name, values=values, low=low, high=high, **about))  # type: ignore[arg-type]
    return Trend(
        start=start,
        end=end,
        now=now,
        dated=snapshot.clock.dated,
        step_s=found.step_s,
        time=found.time.round(3).tolist(),
        lines=lines,
        alarms=[alarm.to_dict() for alarm in alarms],
        forecast=snapshot.status.forecast if start <= now <= end and not snapshot.stale else None,
    )


@viewer.get("/readings.csv", response_class=StreamingResponse)
def readings_as_csv(
    site: TheSite,
    machine: Machine = None,
    channel: Channels = None,
    kind: Kinds = None,
    start: Time = 0,
    end: Time = LAST_TIME,
) -> StreamingResponse:
    """Every row of a span, as `export` writes it. Without `kind`, only the readings."""
    history = site.history(machine)  # closes when the stream is dropped, however it ends
    pieces = csv_bytes(read_chunks(history, start, end, channels=channel, kinds=kind or ["reading"]))
    first = next(pieces)  # so that a bad request fails before the answer begins
    headers = {"Content-Disposition": "attachment"}
    return StreamingResponse(chain([first], pieces), media_type="text/csv", headers=headers)


def _known(snapshot: Snapshot, names: list[str] | None) -> list[str]:
    if unknown := [name for name in names or () if name not in snapshot.channels]:
        raise InputError(f"{snapshot.name} has no channel {unknown[0]!r}. It has: {listed(snapshot.channels)}.")
    return list(dict.fromkeys(names or snapshot.channels))
