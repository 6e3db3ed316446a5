"""The inverter paper's pipeline, from a log to a stored forecaster."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thermotwin as tt
from thermotwin.core.errors import InputError
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.diagnosis.intake import rows_of
from thermotwin.formats import model_file
from thermotwin.machines.inverter import LOW_VOLTAGE, Inverter
from thermotwin.machines.machine import record, roles_of
from thermotwin.models.forecast.predictor import outcomes
from thermotwin.models.sttr.augmentation import augment
from thermotwin.models.sttr.dataset import prepare, with_rare_channel
from thermotwin.models.sttr.learning import fit, fusion_weight, train
from thermotwin.models.sttr.predictor import SttrPredictor
from thermotwin.models.sttr.recipe import BRANCHES, COMPARISONS, Condition, Sttr
from thermotwin.models.sttr.selection import select

ROLES = roles_of(Inverter())
HORIZON_S = 80
SMALL = Sttr(hidden=16, window=4, epochs=8, samples=800)


@pytest.fixture(scope="module")
def rows():
    return rows_of(record(Inverter(3), 12 * 3600, 20).log, ROLES)


@pytest.fixture(scope="module")
def data(rows):
    return prepare([rows], ROLES, HORIZON_S, replace(SMALL, rare=LOW_VOLTAGE))


@pytest.fixture(scope="module")
def trained(rows):
    pytest.importorskip("torch")
    return fit([rows], ROLES, HORIZON_S, recipe=SMALL)


def changed(rows, where, value):
    values = rows.values.copy()
    values[where] = value
    return rows._replace(values=values)


@given(
    st.from_regex(r"[a-z]\w{0,8}( \(V\))?", fullmatch=True), st.sampled_from(list(COMPARISONS)), st.floats(-1e9, 1e9)
)
def test_conditions_are_parsed(channel, comparison, level):
    assert Condition.parse(f" {channel} {comparison}{level!r}") == Condition(channel, comparison, level)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variant": "m6"}, "Choose from: m1"),
        ({"rare": "low voltage"}, "Cannot read"),
        ({"rare": "", "augment": "gan"}, "Cannot read"),
        ({"augment": "rtdg"}, "needs the rare condition"),
        ({"hidden": [16, 7]}, "even"),
        ({"window": 2.5}, "whole number"),
        ({"learning_rate": float("nan")}, "Give a number"),
        ({"window": list(range(2, 40)), "search": True}, "608 points"),
    ],
)
def test_a_bad_recipe_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Sttr(**options)


def test_search_covers_the_settings_that_are_not_given():
    assert [len(recipe.grid) for recipe in (Sttr(), Sttr(search=True), Sttr(search=True, window=8))] == [1, 32, 16]


def test_nothing_after_the_first_80_percent_reaches_training(rows):
    recipe = replace(SMALL, iqr=True)
    one, other = (
        prepare([each], ROLES, HORIZON_S, recipe)
        for each in (rows, changed(rows, slice(round(0.8 * len(rows.time)), None), 500))
    )
    assert all(map(np.array_equal, one.training, other.training))
    assert np.array_equal(one.framing.typical_c, other.framing.typical_c)


def test_the_filter_drops_a_spike_from_training_but_no_overheat_from_the_test(rows):
    spiked = changed(rows, ([300, 2100], 0), 400)
    plain, filtered = (prepare([spiked], ROLES, HORIZON_S, replace(SMALL, iqr=iqr)) for iqr in (False, True))
    assert plain.training.last_c.max() == filtered.test.last_c.max() == 400
    assert filtered.training.last_c.max() < 100


def test_the_filter_spares_the_rare_condition(rows, data):
    encoder = prepare([rows], ROLES, HORIZON_S, replace(SMALL, iqr=True, rare=LOW_VOLTAGE)).framing.encoder
    assert encoder.low[encoder.source == ROLES.channels.index("line_v")] < 1100


def test_a_rare_temperature_is_given_in_the_logs_unit(rows):
    fahrenheit = replace(ROLES, units=ROLES.units | {"inverter_temp": "°F"})
    one = prepare([rows], fahrenheit, HORIZON_S, replace(SMALL, rare="Inverter Temp > 140")).training.rare
    other = prepare([rows], ROLES, HORIZON_S, replace(SMALL, rare="inverter_temp > 60")).training.rare
    assert one.any()
    assert np.array_equal(one, other)


def test_the_rare_channel_becomes_an_input_once():
    log, bare = record(Inverter(), 600, 20).log, Roles(("inverter_temp",))
    wider = with_rare_channel(bare, [log], Sttr(rare="Line V < 1200"))
    assert (wider.inputs, wider.units["line_v"]) == (("line_v",), "V")
    assert with_rare_channel(wider, [log], Sttr(rare=LOW_VOLTAGE)) is wider


def test_what_cannot_be_learnt_is_refused(rows):
    with pytest.raises(InputError, match="shorter horizon"):
        prepare([rows], ROLES, 7200, SMALL)
    with pytest.raises(InputError, match="not one of the model's channels"):
        prepare([rows], ROLES, HORIZON_S, Sttr(rare="volts < 3"))
    with pytest.raises(InputError, match="holds in 0 of"):
        augment(prepare([rows], ROLES, HORIZON_S, Sttr(rare="line_v < 3")), "rtdg")


def test_augmentation_adds_plausible_windows_to_training_only(data):
    pytest.importorskip("torch")
    more = augment(data, "gan")
    assert more.validation is data.validation and more.test is data.test
    real, made = data.training.where(data.training.rare), more.training.where(slice(len(data.training.rare), None))
    assert len(made.rare) == len(real.rare)
    assert made.features.mean(axis=(0, 1)) == pytest.approx(real.features.mean(axis=(0, 1)), abs=0.15)
    assert made.changes_c.std() == pytest.approx(real.changes_c.std(), rel=0.4)
    modes = made.features[..., data.framing.encoder.source == ROLES.channels.index("cooling_mode")]
    assert np.all(modes.sum(axis=2) == 1) and np.all(modes.max(axis=2) == 1)


def test_selection_keeps_the_load_and_never_the_heartbeat(data):
    ranking = {line.channel: line for line in select(data, "gmrf", 4).ranking}
    kept = {name for name, line in ranking.items() if line.kept} - set(ROLES.temperatures)
    assert len(kept - {"line_v"}) == 4 and "line_v" in kept
    assert kept & {"line_a", "output_power"} and "frequency" not in kept
    assert not {line.channel: line for line in select(data, "rf", 99).ranking}["life_signal"].kept
    assert "counter" in ranking["life_signal"].reason


def test_fusion_finds_the_best_weight_within_0_and_1():
    first, second = np.random.default_rng(0).normal(size=(2, 50))
    weights = [fusion_weight(first, second, share * first + (1 - share) * second) for share in (0.3, 2, -1)]
    assert weights == pytest.approx([0.3, 1, 0])


def test_each_variant_takes_its_best_point_of_the_grid(data):
    pytest.importorskip("torch")
    found = train(select(data, "rf", 4), replace(SMALL, epochs=2, window=2, learning_rate=(1e-6, 0.03)), BRANCHES)
    assert {each.trials[0].settings.learning_rate for each in found.values()} == {0.03}
    assert found["m4"].weights == (0.5, 0.5) and sum(found["m5"].weights) == pytest.approx(1)
    assert "Of 2 settings, this validated best: learning rate 0.03," in found["m5"].remarks[-1]
    error = {variant: each.trials[0].validation_mse for variant, each in found.items()}
    assert error["m5"] <= min(error["m2"], error["m3"], error["m4"]) + 1e-12


def test_it_beats_the_last_value_on_rows_that_it_never_saw(rows, trained):
    [(origins, predicted)] = trained.backtests
    truth = outcomes(rows, origins, trained.predictor.leads, 4)
    assert origins[0] >= 0.8 * len(rows.time) - 1 and trained.predictor.leads[-1] == HORIZON_S
    assert np.nanmean((predicted - truth) ** 2) < 0.6 * np.nanmean((rows.values[origins, None, :4] - truth) ** 2)


def test_row_by_row_gives_the_same_forecasts_and_a_lost_channel_is_survived(rows, trained):
    predictor, rows = trained.predictor, changed(Rows(*(column[:30] for column in rows)), (slice(None), 6), np.nan)
    whole = predictor.predict(predictor.advance(predictor.start(), rows, np.arange(30)))
    state = predictor.start()
    for row in range(30):
        features = predictor.advance(state, Rows(*(column[row : row + 1] for column in rows)), np.array([0]))
        assert predictor.predict(features)[0] == pytest.approx(whole[row], abs=1e-4)


def test_a_saved_forecaster_runs_without_torch(rows, trained, tmp_path):
    features = trained.predictor.advance(trained.predictor.start(), rows, np.array([500]))
    model_file.save(trained.predictor, tmp_path / "sttr.twin")
    script = f"""
import sys; sys.modules["torch"] = sys.modules["sklearn"] = None
import numpy as np
from {SttrPredictor.__module__} import SttrPredictor
from thermotwin.formats.model_file import load
print(load(SttrPredictor, "sttr.twin").predict(np.array({features.tolist()})).sum())"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(result.stdout) == pytest.approx(trained.predictor.predict(features).sum())


def test_it_is_chosen_in_fit_and_survives_the_model_file(tmp_path):
    pytest.importorskip("torch")
    log = record(Inverter(3), 4 * 3600, 20).log
    roles = {"temperatures": ["inverter_temp"], "inputs": ["line_a", "cooling_mode"]}
    monitor = tt.fit(log, **roles, horizon=HORIZON_S, forecaster=replace(SMALL, variant="m2", epochs=2))
    monitor.save(tmp_path / "m2.twin")
    loaded = tt.load(tmp_path / "m2.twin")
    assert len(loaded.twin.forecaster.predictor.networks) == 1
    assert np.array_equal(loaded.forecast(log).high["inverter_temp"], monitor.forecast(log).high["inverter_temp"])


def test_networks_that_do_not_fit_their_features_are_refused(trained):
    with pytest.raises(ValueError, match="do not fit"):
        replace(trained.predictor, framing=trained.predictor.framing.shortened(3))
