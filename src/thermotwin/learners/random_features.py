"""Networks with one random, fixed hidden layer: the extreme learning machine and the random vector functional link.

Only the output layer is learnt, in closed form:  β = (AᵀA + λI)⁻¹ AᵀY.  For an ELM, A is the hidden layer
H = g(XW + b). An RVFL also links its inputs straight to its outputs: A = [X | H]. Features should span about 0 to 1.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from thermotwin.core.arrays import Floats, expect, expect_numbers

Activation = Literal["hardlim", "sigmoid", "sine"]
ACTIVATIONS: tuple[Activation, ...] = get_args(Activation)

# An ELM is defined with a pseudo-inverse. This penalty gives nearly that, and keeps AᵀA invertible.
ELM_PENALTY = 1e-6


@dataclass(frozen=True, eq=False)
class RandomNetwork:
    activation: Activation
    linked: bool  # an RVFL, and not an ELM
    penalty: float  # λ
    weights: Floats  # features × nodes
    biases: Floats
    output: Floats  # β

    def __post_init__(self) -> None:
        expect_numbers(self.weights, self.biases, self.output)
        expect(self.weights, None, self.biases.size)
        expect(self.biases, self.biases.size)
        expect(self.output, self.biases.size + self.linked * len(self.weights), None)

    def predict(self, features: Floats) -> Floats:
        return _basis(features, self.weights, self.biases, self.activation, self.linked) @ self.output


def fit_random_network(
    features: Floats,
    targets: Floats,
    *,
    nodes: int,
    activation: Activation,
    linked: bool = False,
    penalty: float = ELM_PENALTY,
    seed: int = 0,
) -> RandomNetwork:
    random, width = np.random.default_rng(seed), features.shape[1]
    # Scaled and centred, so that a node is as far from saturation with 300 features as with 3.
    weights = random.uniform(-1, 1, (width, nodes)) * np.sqrt(12 / width)
    biases = random.uniform(-1, 1, nodes) - 0.5 * weights.sum(axis=0)
    basis = _basis(features, weights, biases, activation, linked)
    output = np.linalg.solve(basis.T @ basis + penalty * np.eye(basis.shape[1]), basis.T @ targets)
    return RandomNetwork(activation, linked, penalty, weights, biases, output.astype(np.float64))


def _basis(features: Floats, weights: Floats, biases: Floats, activation: Activation, linked: bool) -> Floats:
    hidden = features @ weights + biases
    match activation:
        case "hardlim":
            hidden = (hidden >= 0).astype(np.float64)
        case "sigmoid":
            hidden = 0.5 + 0.5 * np.tanh(hidden / 2)  # the logistic function, in a form that cannot overflow
        case "sine":
            hidden = np.sin(hidden)
    return np.hstack([features, hidden]) if linked else hidden
