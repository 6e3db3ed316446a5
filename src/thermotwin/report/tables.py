"""The tables that the report, notebooks and the command line share."""

from collections.abc import Sequence

from thermotwin.core.event import Event
from thermotwin.core.names import is_temperature, listed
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
    }
    rows = [(role, listed(names, 40)) for role, names in named.items() if names]
    return Table(("Role", "Channels"), rows + [("left out", text) for text in _left_out(roles)])


def _left_out(roles: Roles) -> list[str]:
    """A line for each reason. Temperatures come first: one that is left out may be a dead sensor."""
    by_reason: dict[str, list[str]] = {}
    for name in sorted(roles.reasons, key=lambda name: not is_temperature(name)):
        if name not in roles.channels:
            by_reason.setdefault(roles.reasons[name], []).append(name)
    return [f"{listed(names, 6)} ({why})" for why, names in by_reason.items()]
