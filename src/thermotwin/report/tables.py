"""The tables that the report, notebooks and the command line share."""

from collections.abc import Sequence

from thermotwin.core.event import Event
from thermotwin.core.names import listed
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.results import SensorSummary
from thermotwin.report.cells import Table, Tag
from thermotwin.report.findings import kind_text

NOTHING_VOUCHES = "nothing: only its sudden faults and its limit can be told"


def events_table(events: Sequence[Event]) -> Table:
    rows = [
        (
            event.clock.text(event.raised),
            "still standing" if event.end is None else event.clock.text(event.end),
            Tag(event.verdict, event.verdict),
            kind_text(event.kind),
            event.evidence,
        )
        for event in events
    ]
    return Table(("Raised", "Ended", "Verdict", "Kind", "Evidence"), rows)


def summary_table(summary: Sequence[SensorSummary]) -> Table:
    rows = [
        (
            sensor.name,
            f"{sensor.error:.2f} {sensor.unit}",
            f"{sensor.smallest_fault:.1f} {sensor.unit}",
            listed(sensor.vouched_by, 4) or NOTHING_VOUCHES,
        )
        for sensor in summary
    ]
    return Table(("Sensor", "Cross-validated error", "Smallest detectable fault", "Vouched for by"), rows)


def roles_table(roles: Roles) -> Table:
    named = {
        "temperatures": roles.temperatures,
        "inputs": roles.inputs,
        "watched": roles.watched,
        "heaters": [f"{command} heats {sensor}" for command, sensor in roles.heaters.items()],
        "current": [roles.current] if roles.current else [],
        "left out": [f"{name} ({why})" for name, why in roles.reasons.items() if name not in roles.channels],
    }
    return Table(("Role", "Channels"), [(role, listed(names, 40)) for role, names in named.items() if names])
