"""Fewer points for a plot, without changing what it shows."""

import numpy as np

from thermotwin.core.arrays import Floats, Ints

BUCKETS = 2000  # two for each pixel across a plot


def thin(*series: Floats, buckets: int = BUCKETS) -> Ints:
    """The rows that draw the same picture as all of them.

    Of each bucket of neighbouring rows, each series keeps its lowest, its highest and a missing one. So no peak and no
    one-row dropout is lost.
    """
    rows = len(series[0])
    if rows <= 2 * buckets:
        return np.arange(rows)
    width = -(-rows // buckets)
    starts = np.arange(0, rows, width)
    keep = [np.array([0, rows - 1])]
    for values in series:
        table = np.pad(values, (0, -rows % width), mode="edge").reshape(-1, width)
        missing = np.isnan(table)
        keep.append(starts + np.where(missing, np.inf, table).argmin(axis=1))
        keep.append(starts + np.where(missing, -np.inf, table).argmax(axis=1))
        keep.append((starts + missing.argmax(axis=1))[missing.any(axis=1)])
    return np.unique(np.concatenate(keep))
