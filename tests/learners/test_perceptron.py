from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.learners.perceptron import MOST_EPOCHS, PATIENCE, Perceptron, train

X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
Y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.3 * X[:, 2] + np.random.default_rng(1).normal(0, 0.05, 400)


@given(st.integers(0, 1000))
def test_back_propagation_agrees_with_finite_differences(seed):
    rng = np.random.default_rng(seed)
    network = Perceptron.random((3, 10, 10, 1), rng)
    nudge = 1e-7 * rng.normal(size=161)
    moved = replace(network, weights=network.weights + nudge).predict(X[:5]) - network.predict(X[:5])
    assert network.jacobian(X[:5]) @ nudge == pytest.approx(moved, abs=1e-11)


def test_levenberg_marquardt_reaches_the_noise_and_stops_early_where_descent_is_still_on_its_way():
    fast, slow = train(X, Y, "lm"), train(X, Y, "bp")
    validation, rows = fast.history["validation"], fast.rows["validation"]
    assert [len(rows) for rows in fast.rows.values()] == [300, 60, 40]
    assert len(validation) == validation.argmin() + 1 + PATIENCE < MOST_EPOCHS
    assert fast.network.loss(X[rows], Y[rows]) == validation.min() < 2 * 0.05**2
    assert validation.min() < slow.history["validation"].min() < slow.history["validation"][0]
    assert np.array_equal(train(X, Y, "lm").network.weights, fast.network.weights)
