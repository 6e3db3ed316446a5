"""The tables and plots that show how far a monitor can be trusted: fault trials, and learners side by side."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import plotly.graph_objects as go

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import duration_text
from thermotwin.core.log import Log
from thermotwin.core.names import listed
from thermotwin.diagnosis.monitor import Monitor
from thermotwin.evaluation.faults import SIZES_C, FaultEvaluation, FaultScore
from thermotwin.evaluation.learners import LearnerComparison
from thermotwin.report.figures import BLUE, GRID, INK, PALETTE, THEME, VERDICT_COLOURS, add_line, panels
from thermotwin.report.page import Block, Section, Table, Tag
from thermotwin.report.tables import events_table, summary_table

MOST_EVENTS, MOST_PLOTS = 10, 12
ANSWER_COLOURS = {
    "right": BLUE,
    "undetermined": "#9ecae9",
    "wrong": VERDICT_COLOURS["equipment"],
    "missed": GRID,
}
KEY = (
    "Right: called a sensor fault, or real heat, as it was. Undetermined: raised without that verdict, "
    "which is the best that can be said of a drift or a hotspot, since the two look alike. "
    "Wrong: an honest sensor was blamed, or a broken one was taken for the equipment. "
    "Smallest: the least size that was found at every onset. "
    "A hotspot is real heat under one sensor, and a masked overheat begins as one sensor of its group sticks."
)


def fault_summary(result: FaultEvaluation) -> str:
    trials, found, right, wrong = (
        sum(getattr(score, count) for score in result.scores) for count in ("trials", "found", "right", "wrong")
    )
    alarms = len(result.events)
    return (
        f"Found {found} of {trials} faults, each lasting {duration_text(result.lasting_s)}: "
        f"{right} right, {found - right - wrong} undetermined, {wrong} wrong. "
        f"{alarms or 'No'} false alarm{'s' * (alarms > 1)} in {duration_text(result.tested_s)} of healthy log."
    )


def fault_sections(result: FaultEvaluation, monitor: Monitor) -> list[Section]:
    headings = ("Sensor", "Fault", "Size", "Found", "Right", "Undetermined", "Wrong", "Median delay", "Smallest")
    return [
        Section("Faults", [_answers(result.scores), Table(headings, [*map(_fault_row, result.scores)]), KEY]),
        Section("False alarms", _false_alarms(result)),
        Section("What was learnt", [summary_table(monitor.summary), *monitor.remarks]),
    ]


def _fault_row(score: FaultScore) -> tuple[object, ...]:
    who = (listed(score.channels, 3), score.kind)
    if not score.trials:
        return (*who, "", "not tried", *[""] * 5)
    smallest = f"over {SIZES_C[-1]} °C" if score.smallest is None else f"{score.smallest:.3g} {score.unit}"
    return (
        *who,
        "" if score.size is None else f"{score.size:.3g} {score.unit}",
        f"{score.found} of {score.trials}",
        score.right,
        score.undetermined,
        Tag(str(score.wrong), "equipment") if score.wrong else 0,
        "" if score.delay_s is None else duration_text(score.delay_s),
        "" if score.size is None else smallest,
    )


def _answers(scores: Sequence[FaultScore]) -> go.Figure:
    """A bar for each kind of fault, over all sensors."""
    counts: dict[str, np.ndarray] = {}
    for score in scores:
        answers = np.array([score.right, score.undetermined, score.wrong, score.trials - score.found])
        counts[score.kind] = counts.get(score.kind, 0) + answers
    figure = go.Figure(layout={"template": THEME, "barmode": "stack", "height": 100 + 26 * len(counts)})
    for (answer, colour), column in zip(ANSWER_COLOURS.items(), np.transpose([*counts.values()]), strict=True):
        figure.add_bar(y=list(counts), x=column.tolist(), name=answer, orientation="h", marker_color=colour)
    axes = {"xaxis": {"ticksuffix": "%", "hoverformat": ".0f"}, "yaxis": {"autorange": "reversed", "ticksuffix": " "}}
    return figure.update_layout(hovermode="y unified", barnorm="percent", **axes)


def _false_alarms(result: FaultEvaluation) -> list[Block]:
    blocks: list[Block] = ["The logs as they are raised no event."]
    if events := result.events:
        rows = [
            (alarms.channel, alarms.count, 86400 * alarms.count / result.tested_s, f"{alarms.share:.1%}")
            for alarms in result.false_alarms
            if alarms.count
        ]
        blocks = [
            Table(("Channel", "Events", "Events a day", "Time in alarm"), rows),
            events_table(events[:MOST_EVENTS]),
        ]
        blocks += [f"Those are the first {MOST_EVENTS} of {len(events)} events."] * (len(events) > MOST_EVENTS)
    if result.unfamiliar >= 0.01:
        blocks.append(
            f"{result.unfamiliar:.0%} of the tested rows ran under conditions that the monitor never learnt. "
            "Its bands are wider there, so small faults are missed: more varied healthy logs would narrow them."
        )
    return blocks


def learner_summary(result: LearnerComparison) -> str:
    errors: dict[str, list[float]] = {}
    for by_learner in result.scores.values():
        for learner, scores in by_learner.items():
            errors.setdefault(learner, []).extend([max(scores.rmse, 1e-9)] if np.isfinite(scores.rmse) else [])
    means = {learner: float(np.exp(np.mean(np.log(each)))) for learner, each in errors.items() if each}
    ranking = ", ".join(f"{learner} {means[learner]:.3g}" for learner in sorted(means, key=means.__getitem__))
    return (
        f"Each sensor was estimated as if dead, on {len(result.readings):,} rows that no learner saw. "
        f"RMSE, as the geometric mean over the sensors: {ranking or 'none has a reading there'}."
    )


def learner_sections(result: LearnerComparison) -> list[Section]:
    readings, sections = result.readings, []
    for number, (sensor, by_learner) in enumerate(result.scores.items()):
        unit = readings.units[sensor]
        rows = [
            (learner, scores.rmse, scores.mae, f"{scores.r2:.4f}", result.settings[sensor].get(learner, ""))
            for learner, scores in sorted(by_learner.items(), key=lambda item: item[1].rmse)
        ]
        blocks: list[Block] = [Table(("Learner", f"RMSE ({unit})", f"MAE ({unit})", "R²", "Settings"), rows)]
        if number < MOST_PLOTS:
            blocks.append(_errors(readings, sensor, result.estimates[sensor]))
        sections.append(Section(sensor, blocks))
    return sections


def _errors(readings: Log, sensor: str, estimates: Mapping[str, Floats]) -> go.Figure:
    unit, clock = readings.units[sensor], readings.clock
    figure = panels(unit, f"estimate − reading ({unit})", clock=clock, heights=(120, 220))
    add_line(figure, readings.time, readings[sensor], "reading", clock=clock, color=INK)
    # The first learner is drawn last, on top.
    for (learner, values), colour in reversed([*zip(estimates.items(), cycle(PALETTE[1:]))]):
        add_line(figure, readings.time, values - readings[sensor], learner, clock=clock, panel=2, color=colour, width=1)
    return figure
