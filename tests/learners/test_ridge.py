import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.learners.ridge import Folds, gram


def folds_of(table, count=4):
    return Folds(np.array([gram(part) for part in np.array_split(table, count)]))


@given(seed=st.integers(0, 1000), penalty=st.floats(1e-6, 1))
def test_it_matches_ridge_fitted_on_the_rows_themselves(seed, penalty):
    table = np.random.default_rng(seed).normal(2, 1, (80, 5))
    columns = np.array([0, 2, 3])
    fit = folds_of(table).fit(4, columns, np.array([penalty]))
    misses = []
    for fold, held in enumerate(np.array_split(np.arange(80), 4)):
        rest = np.delete(table, held, axis=0)
        x, y = rest[:, columns] - rest[:, columns].mean(axis=0), rest[:, 4] - rest[:, 4].mean()
        slopes = np.linalg.solve(x.T @ x + penalty * len(x) * np.eye(3), x.T @ y)
        assert np.allclose(fit.weights[fold, columns], slopes)
        misses += [*(table[held] @ fit.weights[fold, :-1] + fit.weights[fold, -1] - table[held, 4])]
    assert np.isclose(fit.error, np.mean(np.square(misses)))


def test_the_greedy_choice_stops_at_the_channels_that_matter():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(400, 21))
    table[:, 20] = 3 * table[:, 4] - table[:, 13] + rng.normal(0, 0.1, 400)
    fits = folds_of(table).greedy(20, list(np.arange(20).reshape(10, 2)))
    assert [np.flatnonzero(fit.weights[-1, :-1]).tolist() for fit in fits] == [[4, 5], [4, 5, 12, 13]]
