"""Which units need attention first."""

from collections.abc import Iterable
from typing import Any

from thermotwin.fleet.batch import Done

# (verdict, still standing), most urgent first. A unit that could not be diagnosed may hide anything.
FAILED, CLEAR = ("failed", True), ("none", False)
NEEDS = (
    ("equipment", True),
    ("equipment", False),
    ("sensor", True),
    ("undetermined", True),
    FAILED,
    ("sensor", False),
    ("undetermined", False),
    CLEAR,
)


def ranked(units: Iterable[Done]) -> list[Done]:
    """By each unit's most urgent event, and then by how long such events lasted."""

    def urgency(unit: Done) -> tuple[int, float]:
        return NEEDS.index(need(unit)), -sum(_length_s(event, unit) for event in worst_events(unit))

    return sorted(units, key=urgency)


def need(unit: Done) -> tuple[str, bool]:
    return FAILED if unit.problem else min(map(_need_of, unit.result["events"]), key=NEEDS.index, default=CLEAR)


def worst_events(unit: Done) -> list[dict[str, Any]]:
    """The events behind the unit's need, longest first."""
    worst = need(unit)
    events = [event for event in unit.result.get("events", ()) if _need_of(event) == worst]
    return sorted(events, key=lambda event: -_length_s(event, unit))


def _need_of(event: dict[str, Any]) -> tuple[str, bool]:
    return event["verdict"], event["end"] is None


def _length_s(event: dict[str, Any], unit: Done) -> float:
    return float((unit.result["end"] if event["end"] is None else event["end"]) - event["raised"])
