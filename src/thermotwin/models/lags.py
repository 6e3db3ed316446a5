"""A bank of first-order lags: what a thermal mass remembers of a signal."""

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.kernels import kernel


def start_bank(signals: int, lags: int) -> Floats:
    """The state of a bank that has seen no reading."""
    return np.full((signals, lags), np.nan)


@kernel()
def lag_bank(signals: Floats, step_s: Floats, lags_s: Floats, state: Floats) -> Floats:
    """Features of each row and signal: the value, then the differences between neighbouring lags.

    Lag k follows  τₖ·dy/dt = x − y,  where `lags_s` holds the τ in rising order and starts with 0. Every lag starts
    at the signal's first reading, and again after an infinite step. A missing reading is held; before the first one
    the features are 0. `state` (signals × lags) is advanced in place. The result is rows × signals × lags.
    """
    rows, count = signals.shape
    depth = len(lags_s)
    features = np.zeros((rows, count, depth))
    gains = np.ones(depth)
    gains_step = -1.0
    for row in range(rows):
        if step_s[row] != gains_step:
            gains_step = step_s[row]
            for lag in range(1, depth):
                gains[lag] = -np.expm1(-gains_step / lags_s[lag])
        for signal in range(count):
            value = signals[row, signal]
            if np.isnan(value):
                value = state[signal, 0]
                if np.isnan(value):
                    continue
            elif np.isnan(state[signal, 0]):
                for lag in range(1, depth):
                    state[signal, lag] = value
            state[signal, 0] = features[row, signal, 0] = value
            for lag in range(1, depth):
                state[signal, lag] += gains[lag] * (value - state[signal, lag])
                features[row, signal, lag] = state[signal, lag] - state[signal, lag - 1]
    return features
