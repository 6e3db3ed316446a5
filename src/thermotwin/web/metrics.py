"""Prometheus metrics. A stale machine reports `up 0` and no values, so that no rule acts on an old one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge

from thermotwin.core.alarm import Priority
from thermotwin.web.access import router
from thermotwin.web.site import TheSite
from thermotwin.web.snapshot import Snapshot

viewer = router("viewer", tags=["metrics"])

# Each metric's type, meaning, and labels after `machine`.
METRICS: dict[str, tuple[type[Gauge | Counter], str, list[str]]] = {
    "up": (Gauge, "1 while the machine's run is live", []),
    "alarms": (Gauge, "Alarms that sound", ["priority"]),
    "unacknowledged_alarms": (Gauge, "Alarms that nobody has acknowledged", []),
    "tripped": (Gauge, "1 while a trip stands", []),
    "heating": (Gauge, "1 while the heaters are under control", []),
    "periods_total": (Counter, "Periods since the run started", []),
    "missed_periods_total": (Counter, "Periods that the run missed", []),
    "device_up": (Gauge, "1 while the device answers", ["device"]),
    "reading": (Gauge, "The last reading", ["channel", "unit"]),
    "estimate": (Gauge, "The virtual sensor", ["channel", "unit"]),
    "limit": (Gauge, "The high limit", ["channel", "unit"]),
    "quality": (Gauge, "0 good, 1 suspect, 2 substituted, 3 missing", ["channel"]),
    "setpoint": (Gauge, "The set point in force", ["heater"]),
    "command": (Gauge, "The heater's command", ["heater"]),
    "time_to_limit_seconds": (Gauge, "Until the forecast reaches the limit; +Inf if it does not", ["channel"]),
}


@dataclass(frozen=True)
class _Collector:
    snapshots: list[Snapshot]

    def collect(self) -> list[Gauge | Counter]:
        families = {
            name: kind(f"thermotwin_{name}", meaning, labels=["machine", *labels])
            for name, (kind, meaning, labels) in METRICS.items()
        }
        for snapshot in self.snapshots:
            for name, value, *labels in _samples(snapshot):
                if value is not None:
                    families[name].add_metric([snapshot.key, *labels], value)
        return list(families.values())


@viewer.get("/metrics", response_class=Response)
def metrics(site: TheSite) -> Response:
    return Response(generate_latest(_Collector(site.snapshots())), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _samples(snapshot: Snapshot) -> Iterator[tuple]:
    status, alarms = snapshot.status, snapshot.pressing
    yield "up", not snapshot.stale
    for priority in get_args(Priority):
        yield "alarms", sum(alarm.sounding and alarm.cause.priority == priority for alarm in alarms), priority
    yield "unacknowledged_alarms", sum(alarm.acknowledged is None for alarm in alarms)
    yield "tripped", status.trip is not None
    if snapshot.stale:
        return
    yield from (
        ("heating", status.heating),
        ("periods_total", status.periods),
        ("missed_periods_total", status.overruns),
    )
    for device, problem in status.devices.items():
        yield "device_up", problem is None, device
    for name, channel in snapshot.channels.items():
        latest = snapshot.latest(name)
        yield "reading", latest.reading, name, channel.unit
        yield "estimate", latest.estimate, name, channel.unit
        yield "limit", channel.limit, name, channel.unit
        yield "quality", latest.quality, name
    for heater, zone in status.zones.items():
        yield from (("setpoint", zone.setpoint, heater), ("command", zone.command, heater))
    for name, times in snapshot.times_to_limit.items():
        yield "time_to_limit_seconds", times.expected_s, name
