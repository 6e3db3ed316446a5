from dataclasses import replace

import numpy as np
import pytest

import thermotwin as tt
from thermotwin.core.errors import InputError
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.formats import model_file
from thermotwin.learners import ensemble
from thermotwin.learners.ensemble import LEARNERS, Narx
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Spell, record, roles_of
from thermotwin.models import narx
from thermotwin.models.forecast import converter
from thermotwin.models.forecast.predictor import outcomes
from thermotwin.models.narx import NarxSensors, fit_narx, reweight

ROLES = roles_of(CoolingLoop())


def loop(seed, period_s=5.0, duration_s=6000):
    log = record(CoolingLoop(seed), duration_s, period_s).log
    return Rows(log.time, np.diff(log.time, prepend=-np.inf), np.column_stack([log[n] for n in ROLES.channels]))


def part(rows, which):
    return Rows(*(column[which] for column in rows))


def estimates(sensors, rows):
    return sensors.advance(sensors.start(), rows)


def error(sensors, rows):
    return np.sqrt(np.mean((estimates(sensors, rows) - rows.values[:, :2]) ** 2))


HEALTHY, LATER = [loop(0), loop(1)], loop(2)


@pytest.fixture(scope="module", autouse=True)
def small_forests():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ensemble.PUBLISHED, "forest", {"trees": 20, "depth": 8})
        yield


@pytest.fixture(scope="module")
def sensors(small_forests):
    return fit_narx(HEALTHY, ROLES, Narx("paper")).sensors


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_learns_saves_loads_and_streams(learner, tmp_path, monkeypatch):
    if learner == "lstm":
        lstm = pytest.importorskip("thermotwin.learners.deep.lstm")
        monkeypatch.setattr(lstm, "SCHEDULE", replace(lstm.SCHEDULE, epochs=15))
    fitted = fit_narx(HEALTHY, ROLES, Narx(learner, trials=0)).sensors
    assert error(fitted, LATER) < 0.5 * LATER.values[:, :2].std(axis=0).mean()

    model_file.save(fitted, tmp_path / "model")
    loaded, rows = model_file.load(NarxSensors, tmp_path / "model"), part(LATER, slice(40))
    state = loaded.start()
    streamed = np.vstack([loaded.advance(state, part(rows, [row])) for row in range(40)])
    assert np.allclose(streamed, estimates(fitted, rows), rtol=0, atol=1e-4)


def test_an_estimate_rests_on_the_past_of_other_channels_only(sensors):
    dead, changed = LATER.values.copy(), LATER.values.copy()
    dead[:, 0], changed[500:] = np.nan, 0
    whole = estimates(sensors, LATER)
    assert np.array_equal(estimates(sensors, LATER._replace(values=dead))[:, 0], whole[:, 0])
    assert np.array_equal(estimates(sensors, LATER._replace(values=changed))[:501], whole[:501])


def test_long_logs_are_worked_through_in_blocks(sensors, monkeypatch):
    whole = estimates(sensors, LATER)
    monkeypatch.setattr(narx, "MOST_CELLS", 5000)
    assert np.allclose(estimates(sensors, LATER), whole)
    assert estimates(sensors, part(LATER, slice(0))).shape == (0, 2)


def test_lags_are_in_seconds(sensors):
    assert error(sensors, loop(2, period_s=1.0)) < 1.2 * error(sensors, LATER)


def test_missing_readings_are_survived_in_training_and_in_use(sensors):
    def holed(rows):
        lost = np.random.default_rng(0).random(rows.values.shape) < 0.1
        return rows._replace(values=np.where(lost, np.nan, rows.values))

    learnt = fit_narx([*map(holed, HEALTHY)], ROLES, Narx("paper"))
    misses = estimates(learnt.sensors, holed(LATER)) - LATER.values[:, :2]
    assert np.sqrt(np.mean(misses**2)) < 2 * error(sensors, LATER)
    assert np.isfinite(np.concatenate(learnt.residuals)).all()
    assert np.isfinite(estimates(sensors, LATER._replace(values=LATER.values * np.nan))).all()


def test_reweighting_on_a_fifth_of_another_units_log_helps_on_the_rest(sensors):
    other = LATER._replace(values=LATER.values + np.eye(len(ROLES.channels))[0] * 2)
    moved = reweight(sensors, [part(other, slice(240))], ROLES).sensors
    assert error(moved, part(other, slice(240, None))) < 0.8 * error(sensors, part(other, slice(240, None)))
    assert moved.stacks[0].members is sensors.stacks[0].members


def test_what_cannot_be_learnt_from_is_refused():
    with pytest.raises(InputError, match="need 100"):
        fit_narx([part(LATER, slice(50))], ROLES, Narx("elm"))
    with pytest.raises(InputError, match="there are none"):
        fit_narx([LATER._replace(values=LATER.values[:, :1])], Roles(("t_in",)), Narx("elm"))
    with pytest.raises(InputError, match="shorter horizon"):
        converter.fit([LATER], ROLES, 1e5)


def test_a_model_whose_parts_do_not_fit_together_is_refused(sensors):
    with pytest.raises(ValueError):
        replace(sensors, settings=Narx("paper", lags=3))


def test_the_second_level_beats_the_last_value_from_its_own_lags(tmp_path):
    predictor = converter.fit(HEALTHY, ROLES, horizon_s=1).predictor
    assert predictor.leads.tolist() == [5, 10, 15, 20, 25]
    model_file.save(predictor, tmp_path / "model")
    predictor, origins = model_file.load(converter.OwnLagPredictor, tmp_path / "model"), np.arange(10, 1100)
    alone = LATER._replace(values=np.where(np.arange(len(ROLES.channels)) == 0, LATER.values, np.nan))
    predicted = predictor.predict(predictor.advance(predictor.start(), alone, origins))[:, -1, 0]
    truth = outcomes(LATER, origins, predictor.leads, 1)[:, -1, 0]
    assert np.mean((predicted - truth) ** 2) < 0.6 * np.mean((LATER.values[origins, 0] - truth) ** 2)


def test_the_second_level_stretches_its_steps_to_a_longer_horizon():
    assert converter.fit(HEALTHY, ROLES, horizon_s=300).predictor.leads.tolist() == [60, 120, 180, 240, 300]


def test_the_whole_paper_runs_by_name_in_a_monitor(tmp_path):
    healthy = record(CoolingLoop(0), 12_000, 5).log
    later = record(CoolingLoop(2), 1000, 5, spells=[Spell("open:t_in", 900)]).log
    methods = {"learner": "paper", "rule": "three-sigma", "forecaster": "converter", "horizon": 25}
    tt.fit(healthy, temperatures=ROLES.temperatures, inputs=ROLES.inputs, **methods).save(tmp_path / "model")
    monitor = tt.load(tmp_path / "model")
    whole, stream = monitor.diagnose(later), monitor.stream()
    updates = [stream.step(time, {n: later[n][row] for n in later.channels}) for row, time in enumerate(later.time)]
    assert np.allclose([update.validated["t_in"] for update in updates], whole.validated["t_in"])
    assert [(event.kind, event.channels) for event in whole.events if event.raised >= 900] == [("open", ("t_in",))]
    assert monitor.forecast(later).mean["t_in"][-1] == pytest.approx(whole.estimates["t_in"][-1], abs=2)
