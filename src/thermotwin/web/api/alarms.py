"""Alarms, the diagnosis events behind them, and what an operator does with them."""

from typing import Annotated, Any

from fastapi import HTTPException, Query
from pydantic import Field

from thermotwin.core.alarm import Alarm
from thermotwin.core.request import LONGEST_SHELF_S, Answer
from thermotwin.historian.history import History
from thermotwin.web.access import router
from thermotwin.web.api.asking import Ask
from thermotwin.web.api.common import LAST_TIME, Body, Number, Time
from thermotwin.web.site import Machine, TheSite

viewer = router("viewer", prefix="/api", tags=["alarms"])
operator = router("operator", prefix="/api", tags=["alarms"])


class Comment(Body):
    text: Annotated[str, Field(min_length=1)]


class Shelf(Comment):
    seconds: Annotated[float, Field(gt=0, le=LONGEST_SHELF_S)]


@viewer.get("/alarms")
def list_alarms(
    site: TheSite,
    machine: Machine = None,
    start: Time | None = None,
    end: Time | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> list[dict[str, Any]]:
    """The alarms that are not over, of one machine or of all. With `start` or `end`: all that stood in that span."""
    found: list[dict[str, Any]] = []
    for key in site.folders if machine is None else [machine]:
        with site.history(key) as history:
            if start is None and end is None:
                alarms = history.open_alarms()[:limit]
            else:
                alarms = history.alarms(start or 0, LAST_TIME if end is None else end, limit)
        found += [{"machine": key} | alarm.to_dict() for alarm in alarms]
    return found


@viewer.get("/alarms/{number}")
def get_alarm(site: TheSite, number: Number, machine: Machine = None) -> dict[str, Any]:
    """With what was done to it and said of it, newest first."""
    with site.history(machine) as history:
        return find_alarm(history, number).to_dict() | {"changes": history.audit(alarm=number)}


@viewer.get("/events")
def list_events(site: TheSite, machine: Machine = None, start: Time = 0, end: Time = LAST_TIME) -> list[dict[str, Any]]:
    """The monitor's events, with the fields that `diagnose --json` gives."""
    with site.history(machine) as history:
        return [event.to_dict() for event in history.events(start, end)]


@operator.post("/acknowledge")
async def acknowledge_all(ask: Ask) -> Answer:
    return await ask("acknowledge")


@operator.post("/alarms/{number}/acknowledge")
async def acknowledge(ask: Ask, number: Number) -> Answer:
    return await ask("acknowledge", alarm=number)


@operator.post("/alarms/{number}/shelve")
async def shelve(ask: Ask, number: Number, body: Shelf) -> Answer:
    """Set an alarm aside for a time, with a reason."""
    return await ask("shelve", alarm=number, value=body.seconds, text=body.text)


@operator.post("/alarms/{number}/unshelve")
async def unshelve(ask: Ask, number: Number) -> Answer:
    return await ask("unshelve", alarm=number)


@operator.post("/alarms/{number}/comment")
async def comment(ask: Ask, number: Number, body: Comment) -> Answer:
    return await ask("comment", alarm=number, text=body.text)


def find_alarm(history: History, number: int) -> Alarm:
    if alarm := history.alarm(number):
        return alarm
    raise HTTPException(404, f"This machine has no alarm {number}.")
