import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from thermotwin.evaluation.metrics import coverage, score


@given(st.integers(0, 10_000), st.integers(2, 50))
def test_scores_agree_with_scikit_learn(seed, rows):
    truth, predicted = np.random.default_rng(seed).normal(40, 5, (2, rows))
    scores = score(np.append(truth, np.nan), np.append(predicted, 1e6))
    assert scores.mse == pytest.approx(metrics.mean_squared_error(truth, predicted))
    assert scores.rmse == pytest.approx(metrics.root_mean_squared_error(truth, predicted))
    assert scores.mae == pytest.approx(metrics.mean_absolute_error(truth, predicted))
    assert scores.r2 == pytest.approx(metrics.r2_score(truth, predicted))


def test_what_cannot_be_scored_is_nan():
    assert np.isnan(score(np.full(3, np.nan), np.zeros(3)).rmse)
    assert np.isnan(score(np.arange(3.0), np.array([0, np.nan, 2])).rmse)
    assert np.isnan(score(np.full(3, 0.1), np.zeros(3)).r2)


def test_coverage_counts_only_known_truth():
    truth = np.array([1, 2, 5, np.nan, 0])
    assert coverage(truth, np.ones(5), np.full(5, 2.0)) == 0.5
    assert np.isnan(coverage(truth[3:4], truth[:1], truth[:1]))
