"""Taking sensor glitches out of logs that are meant to be healthy."""

import numpy as np

from thermotwin.core.arrays import Bools, Floats

LEAST_LEAP_C = 4.0
LEAP_STEPS = 8.0  # times the 99th percentile of the channel's steps
LONGEST_SHARE = 0.05  # of a log: anything longer is a way of running, unless the reading is frozen


def glitches(readings: Floats) -> Bools:
    """Rows of one temperature that a leap leads into or out of, and that are brief or frozen."""
    found = np.zeros(len(readings), bool)
    present = np.flatnonzero(np.isfinite(readings))
    values = readings[present]
    steps = np.diff(values)
    if len(steps) < 2:
        return found
    # The smaller of each step and its neighbour but one ignores spikes, even where they are frequent.
    sizes = np.abs(steps)
    usual = np.quantile(np.minimum(sizes, np.roll(sizes, 2)), 0.99)
    leaps = np.flatnonzero(sizes > max(LEAST_LEAP_C, LEAP_STEPS * usual)) + 1
    edges = [0, *leaps, len(values)] if len(leaps) else []
    for start, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
        there_and_back = start == 0 or stop == len(values) or steps[start - 1] * steps[stop - 1] < 0
        brief = stop - start < LONGEST_SHARE * len(values)
        frozen = stop - start < len(values) / 2 and np.ptp(values[start:stop]) == 0
        found[present[start:stop]] = there_and_back and (brief or frozen)
    return found
