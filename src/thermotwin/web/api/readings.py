"""The present state of each machine."""

from typing import Any

from pydantic import BaseModel, Field

from thermotwin.core.alarm import Cause
from thermotwin.core.event import Quality
from thermotwin.historian.status import Fault, Zone
from thermotwin.web.access import router
from thermotwin.web.site import Machine, TheSite
from thermotwin.web.snapshot import Snapshot

viewer = router("viewer", prefix="/api", tags=["readings"])


class MachineState(BaseModel):
    machine: str
    name: str
    state: str
    stale: str | None = Field(description="Why its values are not current; null while they are")
    time: float | None
    alarms: int = Field(description="How many sound")
    trip: Cause | None
    controller: str
    zones: dict[str, Zone]
    devices: dict[str, str | None] = Field(description="Each one's problem, if it has one")
    faults: dict[str, Fault]


class Reading(BaseModel):
    machine: str
    channel: str
    role: str
    unit: str
    time: float | None
    stale: bool
    reading: float | None
    quality: str = Field(description="good, suspect, substituted or missing")
    estimate: float | None
    validated: float | None
    limit: float | None


@viewer.get("/machines")
def list_machines(site: TheSite) -> list[MachineState]:
    return [_state(each) for each in site.snapshots()]


@viewer.get("/readings")
def latest_readings(site: TheSite, machine: Machine = None) -> list[Reading]:
    """The last row of one machine, or of all. `/api/trend` and `/api/readings.csv` give earlier ones."""
    return [_reading(each, name) for each in site.snapshots(machine) for name in each.channels]


@viewer.get("/forecast")
def latest_forecast(site: TheSite, machine: Machine = None) -> dict[str, Any] | None:
    """As `forecast --json` gives it; null when the machine has none, or its run is not live."""
    snapshot = site.snapshot(machine)
    return None if snapshot.stale else snapshot.status.forecast


def _state(snapshot: Snapshot) -> MachineState:
    return MachineState(
        machine=snapshot.key,
        name=snapshot.name,
        state=snapshot.state,
        stale=snapshot.stale,
        alarms=sum(alarm.sounding for alarm in snapshot.alarms),
        **{
            name: getattr(snapshot.status, name)
            for name in ("time", "trip", "controller", "zones", "devices", "faults")
        },
    )


def _reading(snapshot: Snapshot, name: str) -> Reading:
    channel, latest = snapshot.channels[name], snapshot.latest(name)
    return Reading(
        machine=snapshot.key,
        channel=name,
        role=channel.role,
        unit=channel.unit,
        time=snapshot.status.time,
        stale=snapshot.stale is not None,
        reading=latest.reading,
        quality=Quality(latest.quality).name.lower(),
        estimate=latest.estimate,
        validated=latest.validated,
        limit=channel.limit,
    )
