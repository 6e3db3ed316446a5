"""How far the recent loads lie from those of the healthy logs.

Only causes count. A suspect temperature must never widen its own limit.
"""

import numpy as np

from thermotwin.core.arrays import Bools, Floats
from thermotwin.models.signals import DEPTH
from thermotwin.models.virtual_sensors import VirtualSensors

FADING_LAGS = (3, 4, 5)  # of the bank: the means over 20, 60 and 200 ticks
LEAST_SPREAD = 0.02  # in the signals' scale, where a load's magnitude is about 3 and a degree about 0.1


def whitening(sensors: VirtualSensors, causes: Bools) -> Floats:
    """Weights whose outputs' squares sum to the Mahalanobis distance of these causes' fading means."""
    means = np.zeros((causes.sum(), len(FADING_LAGS), len(sensors.signals), DEPTH))
    for number, signal in enumerate(np.flatnonzero(causes)):
        means[number, :, signal] = np.tri(DEPTH)[list(FADING_LAGS)]
    means = means.reshape(-1, len(sensors.mean))
    variances, directions = np.linalg.eigh(means @ sensors.covariance @ means.T)
    slopes = (directions / np.sqrt(np.abs(variances) + LEAST_SPREAD**2)).T @ means
    return np.column_stack([slopes, -slopes @ sensors.mean])
