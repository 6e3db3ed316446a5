import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from thermotwin.core.errors import InputError
from thermotwin.learners import ensemble
from thermotwin.learners.ensemble import Narx
from thermotwin.learners.random_features import ACTIVATIONS, fit_random_network
from thermotwin.learners.search import Samples, forward_folds, search
from thermotwin.learners.stacking import PENALTIES, Stack


def curved(seed, rows=300, noise=0.01):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(rows, 2))
    return Samples(x, np.sin(3 * x[:, :1]) * x[:, 1:] + rng.normal(0, noise, (rows, 1)))


def error(model, samples):
    return np.sqrt(np.mean((model.predict(samples.features) - samples.targets) ** 2))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_elm_learns_a_curve_that_a_line_cannot(activation):
    network, later = fit_random_network(*curved(0, 1000), nodes=200, activation=activation), curved(1)
    assert error(network, later) < 0.3 * error(Ridge().fit(*curved(0)), later._replace(targets=later.targets[:, 0]))


def test_an_rvfls_direct_links_carry_a_line_beyond_the_training_range():
    x = curved(0).features
    far = Samples(x + 2, (x + 2).sum(axis=1, keepdims=True))
    elm, rvfl = (
        fit_random_network(x, far.targets - 4, nodes=50, activation="hardlim", linked=linked, penalty=0.01)
        for linked in (False, True)
    )
    assert error(rvfl, far) < 0.1 < 2 < error(elm, far)


@given(st.integers(0, 1000), st.floats(0.01, 10))
def test_stacking_is_ridge_regression_on_the_members_predictions(seed, penalty):
    members = tuple(fit_random_network(*curved(seed, 50), nodes=5, activation=each) for each in ACTIVATIONS)
    held = curved(seed + 1, 50)
    stack = Stack(members, np.ones((1, 3))).reweighted(*held, penalty)
    opinions = np.hstack([member.predict(held.features) for member in members])
    assert np.allclose(stack.weights, Ridge(penalty, fit_intercept=False).fit(opinions, held.targets).coef_)


def test_the_stacking_penalty_rises_when_the_members_tell_nothing():
    members = tuple(fit_random_network(*curved(0), nodes=20, activation=each) for each in ACTIVATIONS)
    stack, held = Stack(members, np.ones((1, 3))), curved(1)
    noise = np.resize([1.0, -1.0], held.targets.shape)
    assert stack.reweighted(held.features, members[0].predict(held.features)).penalty == PENALTIES[0]
    assert stack.reweighted(held.features, noise).penalty > PENALTIES[3]


@given(st.integers(70, 20_000))
def test_folds_train_only_on_the_past(rows):
    time = np.arange(rows, dtype=float)[:, None]
    folds = forward_folds(Samples(time, time))
    assert len(folds) == 5
    assert all(past.targets.max() < held.targets.min() for past, held in folds)
    assert folds[-1][1].targets.max() > 0.99 * (rows - 1)


def test_the_search_closes_in_and_repeats_with_its_seed(capfd):
    def best(trials):
        return search(lambda trial: trial.suggest_float("x", -10, 10), lambda x: (x - 3) ** 2, {"x": -9}, trials, 0)

    assert best(1) == {"x": -9}
    assert best(60) == best(60) == {"x": pytest.approx(3, abs=0.2)}
    assert capfd.readouterr().err == ""


def test_the_preset_has_the_published_settings():
    stack = Narx("paper", lags=1).train(curved(0, 1000), curved(1))
    elm, rvfl, forest = stack.members
    assert (len(elm.biases), elm.activation, elm.linked) == (158, "sine", False)
    assert (len(rvfl.biases), rvfl.activation, rvfl.linked) == (103, "hardlim", True)
    assert (forest.trees[0], forest.depth[0], stack.penalty) == (466, 8, 0.4)


def test_the_search_improves_on_settings_that_do_not_suit_the_data():
    published, searched = (Narx("rvfl", lags=1, trials=trials).train(curved(0), curved(1)) for trials in (0, 15))
    assert error(searched, curved(2)) < 0.6 * error(published, curved(2))
    assert Narx("elm-hardlim", lags=1, trials=5).train(curved(0), curved(1)).members[0].activation == "hardlim"


def test_the_forest_search_prunes_where_deep_trees_learn_noise(monkeypatch):
    monkeypatch.setattr(ensemble, "TREES", (10, 20))
    monkeypatch.setitem(ensemble.PUBLISHED, "forest", {"trees": 15, "depth": 8})
    clean, noisy = (
        Narx("forest", lags=1, trials=30).train(curved(0, 2000, noise), curved(1)).members[0].depth[0]
        for noise in (0, 1)
    )
    assert noisy <= 6 < 9 <= clean


def test_a_part_of_the_largest_forest_scores_as_that_smaller_forest():
    past, held = (samples._replace(features=samples.features[:, :1]) for samples in (curved(0), curved(1)))
    by_size = ensemble._errors_by_size(ensemble._grow(past, 20, 30, seed=0), 4, held)
    assert by_size[6] == pytest.approx(len(held.targets) * error(ensemble._grow(past, 7, 4, seed=0), held) ** 2)


@pytest.mark.parametrize("bad", [{"learner": "svm"}, {"lags": 0}, {"lags": 2.5}, {"trials": -1}, {"trials": 10**9}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(InputError, match=r"Choose from|whole number"):
        Narx(**bad)
