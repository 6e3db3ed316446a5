"""How the open-heater detectors compare."""

import math

import plotly.graph_objects as go

from thermotwin.evaluation.heaters import Comparison
from thermotwin.report.figures import PALETTE, THEME
from thermotwin.report.page import Section, Table

SHARES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}


def detector_summary(result: Comparison, simulated: bool) -> str:
    source = "the simulated block's log" if simulated else "the logs"
    tested = f"Tested on the last {result.minutes} minutes of {source}, which hold {result.faults} open-heater faults."
    return " ".join([tested, *result.remarks])


def detector_sections(result: Comparison) -> list[Section]:
    minutes = Table(
        ["Detector", *(f"{heading} %" for heading in SHARES.values()), "TN", "FP", "FN", "TP"],
        [
            [score.detector, *(_number(100 * getattr(score, name), ".1f") for name in SHARES), score.true_negatives,
             score.false_positives, score.false_negatives, score.true_positives]
            for score in result.scores
        ],
    )  # fmt: skip
    faults = Table(
        ["Detector", "Found", "Located", "Median delay, s", "Longest delay, s", "False alarms"],
        [
            [score.detector, score.found, score.located, _number(score.median_delay_s, ".0f"),
             _number(score.longest_delay_s, ".0f"), score.false_alarms]
            for score in result.scores
        ],
    )  # fmt: skip
    by_minute = (
        "A minute has a fault if a heater is open for half of it. Accuracy asks for exactly the open heaters. The "
        "rest ask only whether there is a fault, and TN, FP, FN and TP are their confusion matrix."
    )
    by_fault = (
        "A fault is found when its heaters are named within two minutes of its end, and located when no other is."
    )
    return [
        Section("Minute by minute", [minutes, by_minute, _bars(result)]),
        Section("Fault by fault", [faults, by_fault]),
    ]


def _number(value: float, form: str) -> str:
    return "–" if math.isnan(value) else format(value, form)


def _bars(result: Comparison) -> go.Figure:
    names = [score.detector for score in result.scores]
    bars = [
        go.Bar(name=heading, x=names, y=[100 * getattr(score, name) for score in result.scores], marker_color=colour)
        for (name, heading), colour in zip(SHARES.items(), PALETTE, strict=False)
    ]
    return go.Figure(bars, {"template": THEME, "height": 320, "yaxis": {"title": "%", "range": [0, 100]}})
