"""`evaluate faults` and `evaluate learners`."""

import json
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thermotwin as tt
from thermotwin.core.roles import Roles
from thermotwin.evaluation.fault_trials import Stretch
from thermotwin.evaluation.faults import FaultPlan, evaluate_faults
from thermotwin.evaluation.holdout import hold_back
from thermotwin.evaluation.learners import compare_learners
from thermotwin.formats.writer import write_log
from thermotwin.learners import ensemble
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import record

ROLES = {"temperatures": ["t_in", "t_out"], "inputs": ["power", "fan_speed", "ambient"]}
LOOP = record(CoolingLoop(0), 30_000, 5).log
STEADY = tt.Log(np.arange(900.0), {"a": np.full(900, 40.0), "b": np.full(900, 40.0)})


@dataclass
class Threshold:
    """A monitor whose every answer is known: an event from the first reading that lies 2.5 from 40."""

    verdict: str
    roles = Roles(("a", "b"))
    period_s, time_constant_s, limits = 1.0, 10.0, None

    def diagnose(self, log):
        off = {name: np.abs(log[name] - 40) > 2.5 for name in "ab"}
        events = [tt.Event(log.time[off[n].argmax()], self.verdict, "", (n,), "") for n in "ab" if off[n].any()]
        return SimpleNamespace(log=log, events=events, unfamiliar=np.zeros(len(log), bool))


def by_kind(result, channels):
    return {score.kind: score for score in result.scores if score.channels == channels}


def test_delay_and_smallest_fault_are_those_of_a_known_threshold():
    result = evaluate_faults(Threshold("sensor"), [STEADY], FaultPlan(repeats=4))
    scores = by_kind(result, ("a",))
    assert (result.lasting_s, result.tested_s, result.events) == (100, 900, [])
    assert (scores["bias"].right, scores["bias"].delay_s, scores["bias"].smallest) == (4, 0, 3)
    assert scores["drift"].delay_s == pytest.approx(50, abs=1)
    assert scores["stuck"].trials == 0  # the temperature never moved


@pytest.mark.parametrize(
    ("verdict", "of_a_bias", "of_heat"),
    [("sensor", "right", "wrong"), ("equipment", "wrong", "right"), ("undetermined", "undetermined", "undetermined")],
)
def test_verdicts_are_marked(verdict, of_a_bias, of_heat):
    stretch = Stretch(Threshold(verdict), STEADY, onset=800, seed=0)
    assert stretch.trial("bias", ["a"], 5).answer == of_a_bias
    assert {stretch.trial(kind, ["a", "b"], 10).answer for kind in ("overheat", "masked")} == {of_heat}
    assert stretch.trial("bias", ["a"], 2).answer == "missed"


def test_an_alarm_that_stands_anyway_finds_nothing():
    wrong = replace(STEADY, columns={**STEADY.columns, "a": STEADY["a"] + 20})
    result = evaluate_faults(Threshold("sensor"), [wrong])
    assert [(alarms.count, alarms.share) for alarms in result.false_alarms] == [(1, 1), (0, 0)]
    assert {score.found for score in by_kind(result, ("a",)).values()} == {0}
    assert by_kind(result, ("b",))["bias"].right == 5


def test_sizes_follow_the_logs_unit_and_a_clock_may_step_back():
    log = replace(STEADY, time=STEADY.time % 70, units={"a": "°F"})
    bias = by_kind(evaluate_faults(Threshold("sensor"), [log], FaultPlan(sensors=["A"])), ("a",))["bias"]
    assert (bias.size, bias.unit, bias.smallest, bias.right) == (9, "°F", pytest.approx(2.7), 5)


@pytest.mark.parametrize(
    "plan",
    [{"size_c": np.nan}, {"repeats": 0}, {"lasting_s": 5}, {"lasting_s": 800}, {"sensors": ["c"]}, {"groups": [["a"]]}],
)
def test_a_plan_that_cannot_be_run_is_refused(plan):
    with pytest.raises(tt.InputError):
        evaluate_faults(Threshold("sensor"), [STEADY], FaultPlan(**plan))


@given(st.lists(st.integers(250, 400), min_size=2, max_size=4), st.floats(0.2, 0.8))
def test_holding_back_keeps_every_row_once_and_in_order(lengths, share):
    logs = [tt.Log(time, {}) for time in np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])]
    earlier, later = hold_back(logs, share)
    assert np.concatenate([log.time for log in earlier + later]).tolist() == list(range(sum(lengths)))
    assert sum(map(len, later)) == pytest.approx(share * sum(lengths), abs=1)


def test_the_default_rule_tells_heat_from_a_sensor_and_the_papers_does_not():
    earlier, later = hold_back([LOOP], 0.3)
    default, paper = (
        evaluate_faults(tt.fit(earlier, rule=rule, **ROLES), later, FaultPlan(repeats=2, sensors=["t_in"]))
        for rule in ("default", "three-sigma")
    )
    assert by_kind(default, ("t_in",))["open"].right == 2
    assert by_kind(default, ("t_in", "t_out"))["overheat"].right == 2
    assert by_kind(paper, ("t_in",))["hotspot"].wrong == 2


def test_limits_take_no_part():
    earlier, later = hold_back([LOOP], 0.3)
    monitor = tt.fit(earlier, **ROLES).with_limits({"t_in": 30})
    assert monitor.diagnose(later).events
    assert evaluate_faults(monitor, later, FaultPlan(repeats=1, sensors=["t_in"])).events == []


def test_a_compared_learner_is_the_one_that_fit_gives(monkeypatch):
    monkeypatch.setitem(ensemble.PUBLISHED, "forest", {"trees": 10, "depth": 8})
    fahrenheit = replace(LOOP, columns={**LOOP.columns, "t_in": LOOP["t_in"] * 1.8 + 32}, units={"t_in": "°F"})
    earlier, later = hold_back([fahrenheit], 0.3)
    result = compare_learners(earlier, later, trials=0, **ROLES)
    alone = tt.fit(earlier, learner=ensemble.Narx("rvfl", trials=0), **ROLES).diagnose(later[0])
    assert np.allclose(result.estimates["t_in"]["rvfl"], alone.estimates["t_in"])
    assert np.allclose(result.readings["t_in"], later[0]["t_in"])
    assert all(scores.r2 > 0.7 for scores in result.scores["t_in"].values())


def test_both_commands_print_and_report(thermotwin, tmp_path):
    write_log(log := tmp_path / "loop.csv", LOOP)
    faults = thermotwin("evaluate", "faults", log, "--repeats", 1, "--report", tmp_path / "faults.html")
    assert faults.returncode == 0 and faults.stdout.startswith("Found ")
    assert "hotspot" in (tmp_path / "faults.html").read_text()

    options = ("--learner", "default", "--learner", "elm", "--trials", 2, "--json", "--report", tmp_path / "l.html")
    scores = json.loads(thermotwin("evaluate", "learners", log, *options).stdout)["scores"]
    assert {score["learner"] for score in scores} == {"default", "elm"}
    assert all(0 < score["mae"] < score["rmse"] < 2 for score in scores)

    refused = thermotwin("evaluate", "faults", log, "--hold-back", 0.001)
    assert refused.returncode == 2 and "longer log" in refused.stderr
