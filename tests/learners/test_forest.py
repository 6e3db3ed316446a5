from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from thermotwin.learners.forest import Forest


def sample(seed, rows=300):
    rng = np.random.default_rng(seed)
    x = rng.normal(40, 5, (rows, 4)).round(1)  # rounded readings fall on thresholds, where precision decides
    return x, np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 100 + rng.normal(0, 0.1, rows)


def boosted(x, y, **settings):
    return lightgbm.train({"verbose": -1, "num_threads": 1, **settings}, lightgbm.Dataset(x, y), 150)


@given(st.integers(0, 1000), st.sampled_from([RandomForestRegressor, ExtraTreesRegressor]), st.integers(1, 30))
def test_it_predicts_what_scikit_learn_does(seed, kind, depth):
    x, y = sample(seed)
    grown = kind(3, max_depth=depth, random_state=seed).fit(x, np.column_stack([y, -2 * y]))
    later = sample(seed + 1)[0]
    assert np.allclose(Forest.from_sklearn(grown).predict(later), grown.predict(later), rtol=1e-12)


@pytest.mark.parametrize("settings", [{}, {"extra_trees": True, "num_leaves": 8}, {"min_data_in_leaf": 200}])
def test_it_predicts_what_lightgbm_does(settings):
    booster, later = boosted(*sample(0), **settings), sample(1)[0]
    assert np.allclose(Forest.from_lightgbm(booster).predict(later)[:, 0], booster.predict(later), rtol=1e-12)


def test_trees_that_it_cannot_represent_are_refused():
    with pytest.raises(ValueError, match="constant leaves"):
        Forest.from_lightgbm(boosted(*sample(0), linear_tree=True))


def test_joined_ensembles_read_their_own_columns_and_give_the_same_bits_row_by_row():
    x, y = sample(0, 260)
    whole, part = Forest.from_lightgbm(boosted(x, y)), Forest.from_lightgbm(boosted(x[:, [3, 1]], y))
    joined = Forest.join([whole, Forest.from_trees([], 4), part.reading([3, 1], 4).scaled(2)])
    expected = np.column_stack([whole.predict(x), np.zeros(len(x)), 2 * part.predict(x[:, [3, 1]])])
    assert np.array_equal(joined.predict(x), expected)
    assert np.array_equal(np.vstack([joined.predict(row[None]) for row in x]), expected)


def test_arrays_that_would_lead_the_walk_out_of_bounds_are_refused():
    forest = Forest.from_lightgbm(boosted(*sample(0)))
    last = len(forest.value) - 1
    for damage in (
        {"width": 2},
        {"child": np.full_like(forest.child, last)},
        {"child": -forest.child},
        {"first": np.array([last])},
        {"depth": np.array([10**12])},
        {"value": forest.value[1:]},
    ):
        with pytest.raises(ValueError, match=r"index|shape"):
            replace(forest, **damage)
    with pytest.raises(ValueError, match="4 features"):
        forest.predict(np.zeros((1, 3)))
