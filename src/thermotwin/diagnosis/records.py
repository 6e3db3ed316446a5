"""Arrays of records: how the compiled kernels keep named, copyable state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]
Record = Any  # one element of such an array; a kernel sees its fields as attributes


def record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


def table(records: Records) -> NDArray[np.float64]:
    """A view of records that hold only floats, with the fields as its last axis."""
    return records.view(np.float64).reshape(*records.shape, -1)
