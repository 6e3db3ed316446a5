import json
from dataclasses import replace

import numpy as np
import pytest

import thermotwin as tt
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.evaluation.heaters import Trial, with_labels
from thermotwin.formats.writer import write_log
from thermotwin.learners.boosting import OBJECTIVES, SETTINGS, from_xgboost
from thermotwin.machines.block import HEATERS, SENSORS, Block, commissioning, steady
from thermotwin.machines.machine import Spell, record
from thermotwin.models.heaters.minute_fit import Labelled

ROLES = {"temperatures": SENSORS, "heaters": HEATERS}


def cut_pairs(seed, minutes):
    """Each pair in turn is open for two minutes in ten."""
    spells = [
        Spell(f"open:u{start // 600 % 4 * 2 + n}", start, start + 120)
        for start in range(300, 60 * minutes, 600)
        for n in (1, 2)
    ]
    return record(Block(seed, start_c=115), 60 * minutes, 5.0, drive=steady(15), spells=spells)


@pytest.fixture(scope="module")
def healthy():
    return record(Block(0), 7200, 5.0, drive=commissioning(0)).log


@pytest.fixture(scope="module")
def labelled():
    return with_labels(*cut_pairs(1, 600))


@pytest.fixture(scope="module")
def faulty():
    return cut_pairs(2, 40).log


def opened(events):
    return [event.channels for event in events if event.kind == "heater_open"]


@pytest.mark.parametrize(("name", "loss"), [("cnn", "bce-logits"), ("cnn", "bce"), ("bp", "mse"), ("xgboost", "bce")])
def test_a_trained_detector_names_each_pair_whole_saved_and_live(name, loss, healthy, labelled, faulty, tmp_path):
    pytest.importorskip("xgboost" if name == "xgboost" else "torch")
    monitor = tt.fit(healthy, detector=tt.Detector(name, loss, labelled=labelled, changes=True), **ROLES)
    events = monitor.diagnose(faulty).events
    for pair, end in enumerate(range(420, 2400, 600)):
        standing = [event for event in events if event.raised <= end < (event.end or np.inf)]
        named = {name for channels in opened(standing) for name in channels}
        assert named >= {f"u{2 * pair + 1}", f"u{2 * pair + 2}"} and len(named) <= 4  # the pair beside it cools too
    assert events[0].raised > 300
    monitor.save(tmp_path / "block.twin")
    stream, live = tt.load(tmp_path / "block.twin").stream(), {}
    for row, time in enumerate(faulty.time):
        live |= {e.number: e for e in stream.step(time, {name: faulty[name][row] for name in faulty.channels}).events}
    assert [e for e in live.values() if e.kind == "heater_open"] == [e for e in events if e.kind == "heater_open"]


def test_eight_outputs_learn_from_simulated_faults(healthy):
    pytest.importorskip("xgboost")
    at_work = record(Block(3, start_c=115), 3600, 5.0, drive=steady(15)).log
    monitor = tt.fit([healthy, at_work], detector=tt.Detector("xgboost", outputs="each", changes=True), **ROLES)
    log = record(Block(4, start_c=115), 900, 5.0, drive=steady(15), spells=[Spell("open:u3", 600, 720)]).log
    assert opened(monitor.diagnose(log).events) == [("u3",)]
    assert tt.fit(at_work, base=monitor).twin.detector is monitor.twin.detector


def test_the_rule_finds_a_pair_but_also_fires_in_a_healthy_heat_up(healthy, faulty):
    monitor = tt.fit(healthy, detector="rule", **ROLES)
    assert {"u1", "u2"} <= set(opened(monitor.diagnose(faulty).events)[0])
    assert opened(monitor.diagnose(record(Block(5), 300, drive=steady(15)).log).events) == [tuple(HEATERS)]


def test_the_cnn_is_the_papers_table_6():
    torch = pytest.importorskip("torch")
    from thermotwin.learners.deep.classifiers import cnn

    assert sum(weights.numel() for weights in cnn(8, 4).parameters()) == 16 * 4 + 32 * 49 + 64 * 129 + 4 * 65
    assert cnn(1, 1)(torch.zeros(3, 1)).shape == (3, 1)


@pytest.mark.parametrize("loss", OBJECTIVES)
def test_stored_trees_give_xgboosts_own_output(loss):
    xgboost = pytest.importorskip("xgboost")
    features = np.random.default_rng(0).normal(size=(300, 4)).round(1).astype(np.float32)
    matrix = xgboost.DMatrix(features, features[:, 0] * features[:, 1] > 0.2, nthread=1)
    booster = xgboost.train(SETTINGS | OBJECTIVES[loss] | {"nthread": 1}, matrix, 30)
    ours = from_xgboost(booster).predict(features.astype(float))[:, 0]
    assert ours == pytest.approx(booster.predict(matrix, output_margin=True), abs=1e-5)


def test_scores_are_counted_on_the_last_fifth():
    time = np.arange(6001.0)
    truth, called = np.zeros((2, len(time), 2), bool)
    truth[600:660, 0] = truth[4920:4980, 0] = truth[5220:5280, 1] = truth[5520:5580, 0] = True
    called[4930:4990, 0] = called[5240:5290] = called[5830:5890, 1] = True  # right, too many, and false
    rows = Rows(time, np.diff(time, prepend=-np.inf), np.zeros((len(time), 4)))
    trial = Trial(Labelled(rows, truth), Roles(("a", "b"), heaters={"p": "a", "q": "b"}))
    score = trial.score("mine", called, called[trial.ends])
    assert (score.true_negatives, score.false_positives, score.false_negatives, score.true_positives) == (16, 1, 1, 2)
    assert (score.accuracy, score.precision, score.recall, score.f1) == pytest.approx((17 / 20, 2 / 3, 2 / 3, 2 / 3))
    assert (score.found, score.located, score.median_delay_s, score.false_alarms) == (2, 1, 15, 1)


def test_what_cannot_be_trained_is_refused(healthy, labelled):
    late = replace(
        labelled, columns={**labelled.columns, **{f"open:{u}": 1.0 * (labelled.time > 35e3) for u in HEATERS}}
    )
    for logs, reason in ((healthy, "no labels"), (labelled.rows(slice(100)), "minutes"), (late, "nothing to train on")):
        with pytest.raises(tt.InputError, match=reason):
            tt.fit(healthy, detector=tt.Detector("bp", labelled=logs), **ROLES)
    with pytest.raises(tt.InputError, match="rule, cnn, bp, xgboost"):
        tt.fit(healthy, detector="svm", **ROLES)
    with pytest.raises(tt.InputError, match="needs heaters"):
        tt.fit(healthy, detector="rule", temperatures=SENSORS)


def test_evaluate_reads_the_truth_beside_a_log(thermotwin, healthy, tmp_path):
    for name, log in zip(("run", "run.truth", "healthy"), (*cut_pairs(1, 200), healthy), strict=True):
        write_log(tmp_path / f"{name}.csv", log)
    options = "run.csv --healthy healthy.csv --detector default --detector rule --report scores.html --json"
    result = thermotwin("evaluate", "heaters", *options.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    result = json.loads(result.stdout)
    default, _, rule = result["scores"]
    assert result["faults"] == default["located"] == 4 and default["false_alarms"] == 0
    assert default["longest_delay_s"] < rule["median_delay_s"]
    assert "Fault by fault" in (tmp_path / "scores.html").read_text()
