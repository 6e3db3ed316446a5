"""The shared training loop, and the stored network that it gives."""

import copy

import numpy as np
import pytest

from thermotwin.core.errors import InputError
from thermotwin.learners.network import Network

torch = pytest.importorskip("torch")

from thermotwin.learners.deep.training import Schedule, train  # noqa: E402

X = np.random.default_rng(0).normal(size=(400, 3))
Y = X @ [[1.0], [-2.0], [0.5]]


def fit(targets=Y, outputs=1, seed=0, **schedule):
    schedule = Schedule(**{"learning_rate": 0.1, "epochs": 30} | schedule)
    parts = (X[:300], targets[:300]), (X[300:], targets[300:])
    return train(lambda: torch.nn.Linear(3, outputs), *parts, schedule, seed=seed)


@pytest.fixture(scope="module")
def network():
    return fit().network


def test_the_exported_network_predicts_any_number_of_samples(network):
    assert network.predict(X) == pytest.approx(Y, abs=0.05)
    assert network.predict(X[:0]).shape == (0, 1)
    assert copy.deepcopy(network).predict(X[:1]) == pytest.approx(Y[:1], abs=0.05)


def test_classes_are_learnt():
    classes = (Y[:, 0] > 0).astype(int)
    logits = fit(classes, outputs=2, loss="cross_entropy").network.predict(X)
    assert np.mean(logits.argmax(axis=1) == classes) > 0.95


def test_training_stops_early_and_keeps_the_best_epoch():
    contrary = np.vstack([Y[:300], -Y[300:]])
    network, losses = fit(contrary, patience=3, optimiser="adagrad")
    assert len(losses) == 4
    assert np.mean((network.predict(X[300:]) - contrary[300:]) ** 2) == pytest.approx(min(losses), rel=1e-4)


def test_the_seed_decides_the_result_and_leaves_the_callers_random_state():
    before = torch.get_rng_state()
    assert fit(epochs=2).network == fit(epochs=2).network != fit(epochs=2, seed=1).network
    assert torch.equal(before, torch.get_rng_state())


def test_divergence_is_reported():
    with pytest.raises(InputError, match="diverged"):
        fit(Y * np.inf)


@pytest.mark.parametrize("kept", [0, 10, -20])
def test_a_damaged_network_is_refused(network, kept):
    with pytest.raises(InputError, match="damaged"):
        Network(network.onnx[:kept])


def test_samples_of_another_shape_are_refused(network):
    with pytest.raises(InputError, match=r"shape \(3,\)"):
        network.predict(X[:, :2])
