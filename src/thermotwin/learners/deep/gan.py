"""Generating windows like a few real ones: a plain GAN, a DCGAN, and the inverter paper's RTDG."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from thermotwin.core.arrays import Floats
from thermotwin.core.progress import Progress, silent
from thermotwin.learners.deep.training import device, seeded, tensor

NOISE = 16  # numbers that a window is generated from
WIDTH = 32  # channels of the narrowest convolution
BATCH = 32
RATE, MOMENTA = 0.01, (0.5, 0.999)  # DCGAN's momenta, and a rate that suits a short training; it falls to zero
VARIETY = 3.0  # the weight of the energy distance in the generator's loss
SLOPE = 0.2  # DCGAN's leak
REAL = 0.9  # the label of a real window: below one, so that a discriminator never grows certain
REGIONS = 4  # along each axis of a window
MASKED = 0.1  # the chance that a sub-region is blanked


def generate(
    real: Floats,
    count: int,
    method: Literal["gan", "dcgan", "rtdg"] = "rtdg",
    *,
    updates: int = 600,
    seed: int = 0,
    progress: Progress = silent,
) -> Floats:
    """`count` new windows like the real ones (samples × steps × channels), each channel within its real range."""
    low, high = real.min(axis=(0, 1)), real.max(axis=(0, 1))
    mean, spread = real.mean(axis=(0, 1)), np.where(high > low, real.std(axis=(0, 1)), 1)
    windows = tensor((real - mean) / spread).transpose(1, 2)
    _, channels, steps = windows.shape
    with seeded(seed):
        generator = (_dense_generator if method == "gan" else _convolutional_generator)(channels, steps).to(device())
        judge = Judge(method, channels, steps).to(device())
        generating, judging = (torch.optim.Adam(module.parameters(), RATE, MOMENTA) for module in (generator, judge))
        for update in range(updates):
            generating.param_groups[0]["lr"] = judging.param_groups[0]["lr"] = RATE * (1 - update / updates)
            fake = generator(torch.randn(BATCH, NOISE, device=device()))
            batch = windows[torch.randint(len(windows), (4 * BATCH,))]
            _descend(judging, judge.loss(batch[:BATCH], REAL) + judge.loss(fake.detach(), 0))
            _descend(generating, judge.loss(fake, 1) + VARIETY * _energy(fake.flatten(1), batch.flatten(1)))
            progress(f"Training the {method.upper()}", (update + 1) / updates)
        with torch.no_grad():
            made = generator.eval()(torch.randn(count, NOISE, device=device()))
    return np.clip(made.transpose(1, 2).cpu().numpy() * spread + mean, low, high)


def mask_regions(windows: Tensor) -> Tensor:
    """RMD: cut each window (samples × channels × steps) into a grid of sub-regions, and blank some at random."""
    kept = torch.rand(len(windows), 1, REGIONS, REGIONS, device=windows.device) >= MASKED
    return windows * nn.functional.interpolate(kept.float(), size=windows.shape[1:])[:, 0]


class Judge(nn.Module):
    """The discriminator. RTDG has two: one slides along time, and one along the channels of the transposed window."""

    def __init__(self, method: str, channels: int, steps: int) -> None:
        super().__init__()
        self.direct = (_dense_discriminator if method == "gan" else _convolutional_discriminator)(channels, steps)
        self.transposed = _convolutional_discriminator(steps, channels) if method == "rtdg" else None

    def loss(self, windows: Tensor, label: float) -> Tensor:
        if self.transposed is None:
            logits = self.direct(windows)
        else:
            # Real and generated windows are both masked, or the generator would learn to draw the holes.
            windows = mask_regions(windows)
            logits = torch.cat([self.direct(windows), self.transposed(windows.transpose(1, 2))])
        return nn.functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))


def _energy(fake: Tensor, real: Tensor) -> Tensor:
    """The energy distance, less its constant. On a few hundred windows, a generator without it draws just a handful."""
    return 2 * torch.cdist(fake, real).mean() - torch.pdist(fake).mean()


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


def _dense_generator(channels: int, steps: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(NOISE, 2 * WIDTH), nn.ReLU()),
        *(nn.Linear(2 * WIDTH, 4 * WIDTH), nn.ReLU()),
        *(nn.Linear(4 * WIDTH, channels * steps), nn.Unflatten(1, (channels, steps))),
    )


def _dense_discriminator(channels: int, steps: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Flatten(), nn.Linear(channels * steps, 4 * WIDTH), nn.LeakyReLU(SLOPE)),
        *(nn.Linear(4 * WIDTH, 2 * WIDTH), nn.LeakyReLU(SLOPE)),
        nn.Linear(2 * WIDTH, 1),
    )


def _convolutional_generator(channels: int, steps: int) -> nn.Module:
    quarter = math.ceil(steps / 4)
    return nn.Sequential(
        nn.Linear(NOISE, 2 * WIDTH * quarter),
        *(nn.Unflatten(1, (2 * WIDTH, quarter)), nn.BatchNorm1d(2 * WIDTH), nn.ReLU()),
        *(nn.ConvTranspose1d(2 * WIDTH, WIDTH, 4, stride=2, padding=1), nn.BatchNorm1d(WIDTH), nn.ReLU()),
        nn.ConvTranspose1d(WIDTH, channels, 4, stride=2, padding=1),
        nn.ConstantPad1d((0, steps - 4 * quarter), 0),  # a negative pad crops
    )


def _convolutional_discriminator(channels: int, steps: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv1d(channels, WIDTH, 5, stride=2, padding=2), nn.LeakyReLU(SLOPE)),
        *(nn.Conv1d(WIDTH, 2 * WIDTH, 5, stride=2, padding=2), nn.LeakyReLU(SLOPE)),
        *(nn.Flatten(), nn.Linear(2 * WIDTH * math.ceil(steps / 4), 1)),
    )
