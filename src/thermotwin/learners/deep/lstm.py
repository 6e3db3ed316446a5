"""The converter paper's baseline: an LSTM over the window of lags. The paper gives no sizes for it."""

import torch
from torch import nn

from thermotwin.core.progress import Progress
from thermotwin.learners.deep.training import Schedule, train
from thermotwin.learners.network import Network
from thermotwin.learners.search import Samples

HIDDEN = 32
SCHEDULE = Schedule(learning_rate=3e-3, batch_size=128, epochs=100)


class Lstm(nn.Module):
    """Takes the same flat rows of features as the other learners."""

    def __init__(self, lags: int, channels: int, outputs: int) -> None:
        super().__init__()
        self.window = (lags, channels)
        self.memory = nn.LSTM(channels, HIDDEN, batch_first=True)
        self.head = nn.Linear(HIDDEN, outputs)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        states, _ = self.memory(features.reshape(-1, *self.window))
        return self.head(states[:, -1])


def fit_lstm(training: Samples, validation: Samples, lags: int, seed: int, progress: Progress) -> Network:
    channels, outputs = training.features.shape[1] // lags, training.targets.shape[1]
    return train(
        lambda: Lstm(lags, channels, outputs),
        training,
        validation,
        SCHEDULE,
        seed=seed,
        progress=progress,
        task="training the LSTM",
    ).network
