"""The summary of a fleet: its units by need of attention."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from thermotwin.core.clock import Clock
from thermotwin.fleet.batch import Done
from thermotwin.fleet.ranking import need, worst_events
from thermotwin.report.cells import Link, Table, Tag

NEED_TEXTS = {
    "equipment": "with an equipment event",
    "sensor": "with a faulty sensor",
    "undetermined": "undetermined",
    "failed": "not diagnosed",
    "none": "with no event",
}


def fleet_conclusion(units: Sequence[Done]) -> str:
    counts = Counter(need(unit)[0] for unit in units)
    parts = [f"{counts[verdict]} {text}" for verdict, text in NEED_TEXTS.items() if counts[verdict]]
    return f"{len(units)} unit{'s' if len(units) > 1 else ''}: {', '.join(parts)}."


def fleet_table(units: Sequence[Done], reports: Mapping[str, str]) -> Table:
    """`units` are ranked. `reports` are paths from the summary's folder."""
    rows = []
    for rank, unit in enumerate(units, start=1):
        verdict, standing = need(unit)
        worst = worst_events(unit)
        rows.append(
            (
                rank,
                Link(unit.unit, reports[unit.unit]) if unit.unit in reports and not unit.problem else unit.unit,
                Tag("no event" if verdict == "none" else verdict, verdict),
                Clock(**unit.result["clock"]).text(worst[0]["raised"]) if worst else "",
                ("standing" if standing else "ended") if worst else "",
                "" if unit.problem else len(unit.result["events"]),
                worst[0]["evidence"] if worst else unit.problem,
            )
        )
    return Table(("Rank", "Unit", "Verdict", "Raised", "State", "Events", "Most urgent finding"), rows)


def write_fleet_report(units: Sequence[Done], path: Path, name: str, reports: Mapping[str, Path]) -> None:
    """`reports` lie in a folder beside the summary."""
    from thermotwin.report.page import Section, write_page

    links = {unit: f"{report.parent.name}/{report.name}" for unit, report in reports.items()}
    sections = [Section(fleet_conclusion(units), [fleet_table(units, links)])]
    write_page(
        path, f"Diagnosis of the fleet {name}", sections, "Ranked by need of attention. Each name leads to its report."
    )
