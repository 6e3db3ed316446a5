"""A small network with tanh layers and one linear output, trained by back-propagation or Levenberg–Marquardt."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from thermotwin.core.arrays import Floats, Ints, expect
from thermotwin.core.errors import InputError

Method = Literal["bp", "lm"]

SHARES = {"training": 0.75, "validation": 0.15, "test": 0.10}  # the heater paper's split
PATIENCE = 6  # epochs with no better validation error
MOST_EPOCHS = 500
LEARNING_RATE = 0.1
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1e-2, 1e-6, 1e10


@dataclass(frozen=True, eq=False)
class Perceptron:
    sizes: tuple[int, ...]  # inputs, each hidden layer, and 1
    weights: Floats  # layer by layer: a row for each neuron, with its bias last

    def __post_init__(self) -> None:
        expect(self.weights, sum((before + 1) * after for before, after in pairwise(self.sizes)))

    @classmethod
    def random(cls, sizes: tuple[int, ...], rng: np.random.Generator) -> "Perceptron":
        layers = [rng.uniform(-1, 1, (before + 1) * after) / np.sqrt(before) for before, after in pairwise(sizes)]
        return cls(sizes, np.concatenate(layers))

    @cached_property
    def _layers(self) -> list[Floats]:
        shapes = [(after, before + 1) for before, after in pairwise(self.sizes)]
        pieces = np.split(self.weights, np.cumsum([rows * columns for rows, columns in shapes[:-1]]))
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def _activations(self, x: Floats) -> list[Floats]:
        """The input of each layer, then the output."""
        values = [x]
        for layer in self._layers:
            total = values[-1] @ layer[:, :-1].T + layer[:, -1]
            values.append(total if layer is self._layers[-1] else np.tanh(total))
        return values

    def predict(self, x: Floats) -> Floats:
        return self._activations(x)[-1][..., 0]

    def loss(self, x: Floats, y: Floats) -> float:
        return float(np.mean((self.predict(x) - y) ** 2))

    def jacobian(self, x: Floats) -> Floats:
        """Rows × weights: how each prediction moves with each weight, by back-propagation."""
        delta, blocks = np.ones((len(x), 1)), []
        for layer, inputs in zip(self._layers[::-1], self._activations(x)[-2::-1], strict=True):
            padded = np.column_stack([inputs, np.ones(len(x))])
            blocks.append((delta[:, :, None] * padded[:, None, :]).reshape(len(x), -1))
            delta = delta @ layer[:, :-1] * (1 - inputs**2)
        return np.hstack(blocks[::-1])


@dataclass
class Learner:
    """Takes one step at a time, offline or while a controller runs."""

    network: Perceptron
    method: Method
    damping: float = FIRST_DAMPING
    gradient: float = np.nan  # its norm before the last step

    def step(self, x: Floats, y: Floats) -> None:
        network = self.network
        jacobian, errors = network.jacobian(x), network.predict(x) - y
        slope = jacobian.T @ errors / len(x)
        self.gradient = float(np.linalg.norm(slope))
        if self.method == "bp":
            self.network = replace(network, weights=network.weights - LEARNING_RATE * slope)
            return
        curvature, loss = jacobian.T @ jacobian / len(x), np.mean(errors**2)
        while self.damping < MOST_DAMPING:
            change = np.linalg.solve(curvature + self.damping * np.eye(len(slope)), slope)
            tried = replace(network, weights=network.weights - change)
            if tried.loss(x, y) <= loss:
                self.network, self.damping = tried, max(self.damping / 10, LEAST_DAMPING)
                return
            self.damping *= 10


@dataclass(frozen=True, eq=False)
class Training:
    network: Perceptron  # of the epoch with the least validation error
    x: Floats
    y: Floats
    rows: dict[str, Ints]  # of each share
    history: dict[str, Floats]  # by epoch: each share's mean squared error, "gradient" and "damping"


def train(x: Floats, y: Floats, method: Method, *, hidden: tuple[int, ...] = (10, 10), seed: int = 0) -> Training:
    """Inputs and targets should be of order one."""
    if len(x) < 20 or not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise InputError(f"A network needs at least 20 rows, all finite; there are {len(x)}. Give it more.")
    rng = np.random.default_rng(seed)
    ends = np.round(np.cumsum(list(SHARES.values()))[:-1] * len(x)).astype(int)
    rows = dict(zip(SHARES, np.split(rng.permutation(len(x)), ends), strict=True))
    learner = Learner(Perceptron.random((x.shape[1], *hidden, 1), rng), method)
    epochs: list[dict[str, float]] = []
    best, best_epoch = learner.network, 0
    for epoch in range(MOST_EPOCHS):
        learner.step(x[rows["training"]], y[rows["training"]])
        losses = {share: learner.network.loss(x[these], y[these]) for share, these in rows.items()}
        epochs.append(losses | {"gradient": learner.gradient, "damping": learner.damping})
        # A gain too small to matter does not count, or noiseless data would never stop.
        if epoch == 0 or losses["validation"] < epochs[best_epoch]["validation"] - 1e-7:
            best, best_epoch = learner.network, epoch
        elif epoch - best_epoch >= PATIENCE:
            break
    return Training(best, x, y, rows, {name: np.array([epoch[name] for epoch in epochs]) for name in epochs[0]})
