"""Ridge stacking: several learners' predictions Ŷ, weighed by  w = (ŶᵀŶ + λI)⁻¹ Ŷᵀy  on rows that none trained on."""

from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Floats, expect, expect_numbers
from thermotwin.learners.forest import Forest
from thermotwin.learners.network import Network
from thermotwin.learners.random_features import RandomNetwork

Member = RandomNetwork | Forest | Network

PENALTIES = (0.001, 0.004, 0.01, 0.04, 0.1, 0.4, 1.0, 4.0, 10.0)  # the grid for λ, around the paper's 0.4
BLOCKS = 5  # of time, each held out in turn to choose λ


@dataclass(frozen=True, eq=False)
class Stack:
    """A lone learner is a stack of one."""

    members: tuple[Member, ...]
    weights: Floats  # outputs × members
    penalty: float = 0.0  # the λ that gave the weights

    def __post_init__(self) -> None:
        expect_numbers(self.weights)
        expect(self.weights, None, len(self.members))

    @classmethod
    def of(cls, member: Member, outputs: int) -> "Stack":
        return cls((member,), np.ones((outputs, 1)))

    @property
    def description(self) -> str:
        """What was chosen: a lone learner's settings, or the weights of the first output."""
        match self.members:
            case [RandomNetwork() as network]:
                penalty = f", λ {network.penalty:.2g}" if network.linked else ""
                return f"{len(network.biases)} {network.activation} nodes{penalty}"
            case [Forest() as forest]:
                return f"{forest.trees[0]} trees of depth {forest.depth[0]}"
            case [_]:
                return ""
        return f"weights {', '.join(f'{weight:.2f}' for weight in self.weights[0])}; λ {self.penalty:g}"

    def predict(self, features: Floats) -> Floats:
        """rows × outputs"""
        return (self._opinions(features) * self.weights).sum(axis=-1)

    def reweighted(self, features: Floats, targets: Floats, penalty: float | None = None) -> "Stack":
        """The same members, weighed on these rows. Without a `penalty`, the best of the grid is taken."""
        opinions = self._opinions(features)
        if penalty is None:
            penalty = min(PENALTIES, key=lambda each: _held_out_error(opinions, targets, each))
        return replace(self, weights=_ridge(opinions, targets, penalty), penalty=penalty)

    def expect(self, width: int, outputs: int) -> None:
        """Raise ValueError unless every member turns this many features into this many outputs."""
        expect(self.weights, outputs, None)
        expect(self._opinions(np.zeros((1, width))), 1, outputs, None)

    def _opinions(self, features: Floats) -> Floats:
        """rows × outputs × members"""
        return np.stack([member.predict(features) for member in self.members], axis=-1)


def _ridge(opinions: Floats, targets: Floats, penalty: float) -> Floats:
    among = np.einsum("rom,ron->omn", opinions, opinions) + penalty * np.eye(opinions.shape[-1])
    return np.linalg.solve(among, np.einsum("rom,ro->om", opinions, targets)[..., None])[..., 0]


def _held_out_error(opinions: Floats, targets: Floats, penalty: float) -> float:
    block = np.arange(len(targets)) * BLOCKS // len(targets)
    error = 0.0
    for held in (block == number for number in range(BLOCKS)):
        weights = _ridge(opinions[~held], targets[~held], penalty)
        error += np.sum(((opinions[held] * weights).sum(axis=-1) - targets[held]) ** 2)
    return error
