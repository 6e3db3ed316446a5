"""The training loop that every network shares, and its export to ONNX.

This package imports torch, so reach it with `require("thermotwin.learners.deep.NAME", "deep")`.
"""

import copy
import io
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent
from thermotwin.learners.network import BATCH, Network

Samples = tuple[NDArray[Any], NDArray[Any]]
"""Inputs and targets, with samples along the first axis. For "cross_entropy", targets are class numbers."""

OPTIMISERS = {"adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad, "sgd": torch.optim.SGD}
LOSSES = {
    "mse": nn.functional.mse_loss,
    "mae": nn.functional.l1_loss,
    "cross_entropy": lambda logits, classes: nn.functional.cross_entropy(logits, classes.long()),
    "binary": nn.functional.binary_cross_entropy_with_logits,
    "probability": nn.functional.binary_cross_entropy,
}
LONGEST_GRADIENT = 5.0  # longer ones are shortened, so that one odd batch cannot wreck a recurrent layer


@dataclass(frozen=True)
class Schedule:
    optimiser: Literal["adam", "adagrad", "sgd"] = "adam"
    loss: Literal["mse", "mae", "probability", "cross_entropy", "binary"] = "mse"  # the last two take logits
    learning_rate: float = 1e-3
    batch_size: int = 64
    epochs: int = 120
    patience: int = 10  # epochs without a better validation loss, after which training stops
    weight_decay: float = 0.0


class Trained(NamedTuple):
    network: Network  # with the weights of the best epoch
    losses: list[float]  # on the validation samples, after each epoch


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(array: NDArray[Any]) -> torch.Tensor:
    return torch.from_numpy(np.array(array, dtype=np.float32)).to(device())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make torch repeatable inside the block, and give the caller its own random state back afterwards."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.manual_seed(seed)
        torch.set_num_threads(1)  # the order of a sum, and so the result, would depend on the number of cores
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def train(
    build: Callable[[], nn.Module],
    training: Samples,
    validation: Samples,
    schedule: Schedule,
    *,
    seed: int = 0,
    progress: Progress = silent,
    task: str = "Training a network",
) -> Trained:
    """Build a module under the seed, and train it until the validation loss stops falling."""
    if not (len(training[0]) and len(validation[0])):
        raise InputError("There are too few rows to train a network and to validate it. Give a longer log.")
    losses: list[float] = []
    best_loss, best_epoch, best_weights = math.inf, -1, None
    with seeded(seed):
        module = build().to(device())
        optimiser = OPTIMISERS[schedule.optimiser](
            module.parameters(), lr=schedule.learning_rate, weight_decay=schedule.weight_decay
        )
        for epoch in range(schedule.epochs):
            _run_epoch(module, optimiser, training, schedule)
            losses.append(_mean_loss(module, validation, schedule))
            progress(task, (epoch + 1) / schedule.epochs)
            if losses[-1] < best_loss:
                best_loss, best_epoch, best_weights = losses[-1], epoch, copy.deepcopy(module.state_dict())
            elif epoch - best_epoch >= schedule.patience:
                break
    if best_weights is None:
        raise InputError(f"Training diverged at a learning rate of {schedule.learning_rate:g}. Choose a lower one.")
    module.load_state_dict(best_weights)
    return Trained(export(module, training[0].shape[1:]), losses)


def export(module: nn.Module, sample_shape: tuple[int, ...]) -> Network:
    """The module as a `Network` that takes any number of samples."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but takes a fraction of the time of its successor.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.cpu().eval(),
            (torch.zeros(1, *sample_shape),),
            file,
            dynamo=False,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": {0: "samples"}, "output": {0: "samples"}},
        )
    return Network(file.getvalue())


def _run_epoch(module: nn.Module, optimiser: torch.optim.Optimizer, samples: Samples, schedule: Schedule) -> None:
    inputs, targets = samples
    order = torch.randperm(len(inputs)).numpy()
    module.train()
    # Batches of even size: a last one of a single sample would break batch normalisation.
    for batch in np.array_split(order, math.ceil(len(order) / schedule.batch_size)):
        optimiser.zero_grad()
        LOSSES[schedule.loss](module(tensor(inputs[batch])), tensor(targets[batch])).backward()
        nn.utils.clip_grad_norm_(module.parameters(), LONGEST_GRADIENT)
        optimiser.step()


def _mean_loss(module: nn.Module, samples: Samples, schedule: Schedule) -> float:
    inputs, targets = samples
    module.eval()
    with torch.no_grad():
        outputs = torch.cat([module(tensor(inputs[start : start + BATCH])) for start in range(0, len(inputs), BATCH)])
        return float(LOSSES[schedule.loss](outputs, tensor(targets)))
