"""The inverter paper's networks: a plain Transformer, and the two branches of STTr.

Each takes windows (samples × steps × features). They share their embedding, encoder and head, so that an ablation
measures only what a branch adds.
"""

import torch
from torch import Tensor, nn

HEADS = 2
LEAST_VARIANCE = 1e-3  # of min-max scaled features; normalising a steady window would only magnify its noise


def normalised(windows: Tensor, axis: int) -> Tensor:
    """The windows, and beside them their standard scores along one axis."""
    centred = windows - windows.mean(axis, keepdim=True)
    scores = centred * torch.rsqrt(centred.square().mean(axis, keepdim=True) + LEAST_VARIANCE)
    return torch.cat([windows, scores], dim=2)


class StateSpace(nn.Module):
    """h[t] = A h[t-1] + B u[t], y[t] = C h[t] (Eqs. 3 and 4), with A diagonal and between 0 and 1, so stable."""

    def __init__(self, steps: int, size: int) -> None:
        super().__init__()
        self.log_rates = nn.Parameter(-torch.linspace(0, 1, size) * torch.tensor(float(steps)).log())
        self.b, self.c = nn.Linear(size, size, bias=False), nn.Linear(size, size, bias=False)
        ages = torch.arange(steps)[:, None] - torch.arange(steps)
        self.register_buffer("ages", ages.clamp(min=0).float())
        self.register_buffer("past", (ages >= 0).float())

    def forward(self, inputs: Tensor) -> Tensor:
        # The recursion, unrolled: h[t] is the sum of A^(t-s) B u[s]. B is scaled by 1 - A, for a steady gain of one.
        a = torch.exp(-self.log_rates.exp())[:, None, None]
        response = (1 - a) * torch.exp(-self.log_rates.exp()[:, None, None] * self.ages) * self.past
        return self.c((response @ self.b(inputs).permute(2, 1, 0)).permute(2, 1, 0))


class Transformer(nn.Module):
    """M1: self-attention over the steps, read out at the last one."""

    views = 1  # of each feature that the embedding is given

    def __init__(self, steps: int, features: int, outputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Linear(self.views * features, hidden)
        self.positions = nn.Parameter(0.1 * torch.randn(steps, hidden))
        self.encoder = nn.TransformerEncoderLayer(hidden, HEADS, 2 * hidden, dropout, batch_first=True, norm_first=True)
        self.head = nn.Linear(hidden, outputs)
        nn.init.zeros_(self.head.weight)  # training starts from holding the last value
        nn.init.zeros_(self.head.bias)

    def embed(self, windows: Tensor) -> Tensor:
        return self.embedding(windows)

    def pool(self, states: Tensor) -> Tensor:
        return states[:, -1]

    def forward(self, windows: Tensor) -> Tensor:
        return self.head(self.pool(self.encoder(self.embed(windows) + self.positions)))


class SpatialBranch(Transformer):
    """M2: each step is normalised across its features, and a state-space layer runs before the encoder."""

    views = 2

    def __init__(self, steps: int, features: int, outputs: int, hidden: int, dropout: float) -> None:
        super().__init__(steps, features, outputs, hidden, dropout)
        self.state_space = StateSpace(steps, hidden)

    def embed(self, windows: Tensor) -> Tensor:
        inputs = self.embedding(normalised(windows, axis=2))
        return inputs + self.state_space(inputs)


class TemporalBranch(Transformer):
    """M3: each feature is normalised across the window, and attention (Eqs. 5 and 6) weighs the encoder's steps."""

    views = 2

    def __init__(self, steps: int, features: int, outputs: int, hidden: int, dropout: float) -> None:
        super().__init__(steps, features, outputs, hidden, dropout)
        self.score = nn.Linear(hidden, hidden)

    def embed(self, windows: Tensor) -> Tensor:
        return self.embedding(normalised(windows, axis=1))

    def pool(self, states: Tensor) -> Tensor:
        return (torch.softmax(torch.tanh(self.score(states)), dim=1) * states).sum(dim=1)


ARCHITECTURES = {"transformer": Transformer, "spatial": SpatialBranch, "temporal": TemporalBranch}
