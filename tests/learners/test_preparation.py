"""The inverter paper's preparation and feature importance, on plain arrays."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from thermotwin.learners.gmrf import importance
from thermotwin.learners.preparation import Encoder, is_counter, is_status, outliers, split

ROWS = np.arange(600.0)
RANDOM = np.random.default_rng(0)


@given(st.integers(0, 10**7))
def test_the_split_is_80_10_10_in_order(rows):
    parts = split(rows)
    assert [0, *(part.stop for part in parts)] == [*(part.start for part in parts), rows]
    assert [part.stop - part.start for part in parts] == pytest.approx([0.8 * rows, 0.1 * rows, 0.1 * rows], abs=1)


@given(arrays(float, (20, 3), elements=st.floats(-1e6, 1e6, allow_subnormal=False) | st.just(np.nan)))
def test_training_features_lie_between_0_and_1(values):
    features = Encoder.fit(values, np.array([False, False, True])).encode(values)
    assert np.all((features > -1e-6) & (features < 1 + 1e-6))


def test_encoding_of_new_rows():
    encoder = Encoder.fit(np.array([[10.0, 1], [20, 3], [30, 3], [20, 3]]), np.array([False, True]))
    hotter, unknown_state, missing = encoder.encode(np.array([[50.0, 1], [10, 2], [np.nan, np.nan]])).tolist()
    assert (hotter, unknown_state, missing) == ([2, 1, 0], [0, 0, 0], [0.5, 0.25, 0.75])


def test_outliers_are_found_by_column_and_a_flag_has_none():
    values = np.column_stack([np.linspace(0, 1, 100), np.zeros(100), np.full(100, np.nan)])
    values[7, :2] = 9
    assert np.argwhere(outliers(values)).tolist() == [[7, 0]]


@pytest.mark.parametrize(
    ("column", "counter", "status"),
    [
        (ROWS, True, False),
        (np.cumsum(RANDOM.exponential(size=600) * (ROWS % 3 > 0)), True, False),
        (ROWS * 60 % 256, True, False),
        (np.round(ROWS * 10 + RANDOM.uniform(-2, 2, 600)) % 256, True, False),
        (-ROWS % 100, True, False),
        (ROWS % 2, True, True),
        (ROWS // 50 % 3, False, True),
        (np.sin(ROWS / 30), False, False),
        (RANDOM.integers(0, 100, 600).astype(float), False, False),
        (np.full(5, np.nan), False, False),
    ],
)
def test_counters_and_statuses_are_recognised(column, counter, status):
    assert (is_counter(column), is_status(column)) == (counter, status)


@pytest.mark.parametrize("partitions", [1, 4])
def test_importance_finds_the_causes_whatever_runs_it(partitions):
    features = np.random.default_rng(1).normal(size=(400, 6))
    targets = 3 * features[:, [4]] + 2 * np.abs(features[:, [1]])
    shares = importance(features, targets, partitions=partitions)
    assert np.argsort(-shares)[:2].tolist() == [4, 1]
    assert shares.sum() == pytest.approx(1)
    with ThreadPoolExecutor(1) as pool:
        assert np.array_equal(shares, importance(features, targets, partitions=partitions, executor=pool))
