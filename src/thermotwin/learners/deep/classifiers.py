"""The heater paper's two networks. Each takes one reading of each zone, and has one output for each fault."""

from torch import nn

from thermotwin.core.progress import Progress
from thermotwin.learners.deep.training import Samples, Schedule, train
from thermotwin.learners.network import Network

DROPOUT, HIDDEN = 0.2, 64


def cnn(zones: int, outputs: int) -> nn.Sequential:
    """The paper's Table 6. Fewer than five zones would leave nothing after its two convolutions, so they are padded."""
    padding, length = (0, zones - 4) if zones > 4 else (1, zones)
    return nn.Sequential(
        nn.Unflatten(1, (1, zones)),
        nn.Conv1d(1, 16, 3, padding=padding), nn.ReLU(),
        nn.Conv1d(16, 32, 3, padding=padding), nn.ReLU(),
        nn.Flatten(), nn.Dropout(DROPOUT),
        nn.Linear(32 * length, HIDDEN), nn.ReLU(),
        nn.Linear(HIDDEN, outputs),
    )  # fmt: skip


def bp(zones: int, outputs: int) -> nn.Sequential:
    """The paper gives no sizes for it. These are those of the CNN's dense layers."""
    return nn.Sequential(
        nn.Linear(zones, 2 * HIDDEN), nn.ReLU(), nn.Dropout(DROPOUT),
        nn.Linear(2 * HIDDEN, HIDDEN), nn.ReLU(),
        nn.Linear(HIDDEN, outputs),
    )  # fmt: skip


def fit_classifier(
    name: str, training: Samples, validation: Samples, loss: str, epochs: int, seed: int, progress: Progress
) -> Network:
    """It gives logits for "bce-logits", and else probabilities."""

    def build() -> nn.Module:
        network = (cnn if name == "cnn" else bp)(training[0].shape[1], training[1].shape[1])
        return network if loss == "bce-logits" else network.append(nn.Sigmoid())

    schedule = Schedule(
        loss="mse" if loss == "mse" else "probability" if loss == "bce" else "binary",
        batch_size=128, epochs=epochs, patience=epochs, weight_decay=1e-4,
    )  # fmt: skip
    task = f"Training the {name.upper()} network"
    return train(build, training, validation, schedule, seed=seed, progress=progress, task=task).network
