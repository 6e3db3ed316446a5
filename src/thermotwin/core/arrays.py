"""Names for array types, and the check that stored arrays have the shapes that kernels rely on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def expect(array: NDArray[Any], *shape: int | None, below: int | None = None) -> None:
    """Raise ValueError unless `array` has this shape (None: any length) and, as indices, stays in 0..below-1.

    Compiled kernels check no bounds, so every learnt dataclass calls this in `__post_init__`: a damaged model file
    is then refused when it loads.
    """
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True)):
        raise ValueError(f"an array has shape {array.shape}, not {shape}")
    if below is not None and array.size and (array.min() < 0 or array.max() >= below):
        raise ValueError(f"an index lies outside 0..{below - 1}")


def expect_numbers(*arrays: Floats) -> None:
    """Raise ValueError if any holds NaN, which would turn every result into NaN without a word."""
    if any(np.isnan(array).any() for array in arrays):
        raise ValueError("a weight is not a number")
