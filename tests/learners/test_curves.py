import numpy as np
import pytest
from sklearn.linear_model import Ridge

from thermotwin.learners import curves
from thermotwin.learners.curves import Samples, fit_blend, ridge

RAMP = np.linspace(0.2, 1, 5)


def samples_of(law, seed=0, rows=600):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, 4))
    targets = np.outer(law(features), RAMP) + rng.normal(0, 0.05, (rows, len(RAMP)))
    return Samples(features, targets, np.arange(rows) * 6 // rows, np.ones(rows))


def test_ridge_and_its_held_out_curves_are_those_of_scikit_learn(monkeypatch):
    monkeypatch.setattr(curves, "PENALTIES", np.array([0.1]))
    samples = samples_of(lambda x: x[:, 0] - 2 * x[:, 1] + 3)
    samples = samples._replace(weights=np.random.default_rng(1).uniform(0.2, 2, 600))
    fit = ridge(samples)

    def peer(rows):
        weights = samples.weights[rows]
        return Ridge(0.1 * weights.sum()).fit(samples.features[rows], samples.curves[rows], weights)

    assert fit.slopes == pytest.approx(peer(slice(None)).coef_.T)
    assert fit.held_out[:100] == pytest.approx(peer(slice(100, None)).predict(samples.features[:100]))


def error_on(blend, law, features):
    return np.sqrt(np.mean((blend.predict(features) - np.outer(law(features), RAMP)) ** 2))


def test_the_blend_learns_a_switch_that_no_line_can():
    def law(x):
        return 3.0 * (np.abs(x[:, 0]) > 0.7)

    samples = samples_of(law)
    blend, held_out = fit_blend(samples, [np.arange(4)], seed=0)
    assert error_on(blend, law, samples_of(law, 1).features) < 0.7 * samples.curves.std(axis=0).mean()
    assert np.mean((held_out - samples.curves) ** 2) > np.mean((blend.predict(samples.features) - samples.curves) ** 2)


def test_the_blend_of_a_linear_law_extrapolates():
    def law(x):
        return 2 * x[:, 0] + x[:, 2]

    blend, _ = fit_blend(samples_of(law), [np.array([0]), np.arange(4)], seed=0)
    assert error_on(blend, law, 5 * samples_of(law, 1).features) < 0.1
