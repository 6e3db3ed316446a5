"""Fewer points for a plot, without changing what it shows."""

import numpy as np

from thermotwin.core.arrays import Floats, Ints

BUCKETS = 1200  # more than one for each pixel across a plot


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
        lowest = table.argmin(axis=1)  # or the first missing row, in a bucket that has one
        keep += [starts + lowest, starts + table.argmax(axis=1)]
        holed = np.isnan(values[starts + lowest])
        if holed.any():
            rest = table[holed]
            keep.append(starts[holed] + np.where(np.isnan(rest), np.inf, rest).argmin(axis=1))
            keep.append(starts[holed] + np.where(np.isnan(rest), -np.inf, rest).argmax(axis=1))
    kept = np.zeros(rows, bool)
    kept[np.concatenate(keep)] = True
    return np.flatnonzero(kept)
