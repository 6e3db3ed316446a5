"""Set points, profiles, start, stop and reset. An answer of 409 says why the run refused, or that none answered."""

from typing import Annotated

from pydantic import Field

from thermotwin.core.heating import Segment
from thermotwin.core.request import Answer
from thermotwin.web.access import router
from thermotwin.web.api.asking import Ask
from thermotwin.web.api.common import Body

operator = router("operator", prefix="/api", tags=["control"])

Zone = Annotated[str | None, Field(description="A heater or its sensor. Default: every zone.")]


class Setpoint(Body):
    value: float
    zone: Zone = None


class Profile(Body):
    segments: Annotated[list[Segment], Field(min_length=1, max_length=100)]
    zone: Zone = None


class Fault(Body):
    name: str
    on: bool = True


@operator.post("/setpoint")
async def change_setpoint(ask: Ask, body: Setpoint) -> Answer:
    return await ask("setpoint", zone=body.zone, value=body.value)


@operator.post("/profile")
async def run_profile(ask: Ask, body: Profile) -> Answer:
    return await ask("profile", zone=body.zone, profile=tuple(body.segments))


@operator.post("/start")
async def start_heating(ask: Ask) -> Answer:
    return await ask("start")


@operator.post("/stop")
async def stop_heating(ask: Ask) -> Answer:
    return await ask("stop")


@operator.post("/reset")
async def reset_trip(ask: Ask) -> Answer:
    return await ask("reset")


@operator.post("/faults")
async def switch_fault(ask: Ask, body: Fault) -> Answer:
    """Only a simulated machine has faults to switch."""
    return await ask("fault", text=body.name, value=float(body.on))
