"""A finding at a glance: a small drawing that needs no script, so that a mail preview shows it too."""

from typing import NamedTuple

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.report.thinning import thin

WIDTH, HEIGHT = 200, 64


class Thumbnail(NamedTuple):
    reading: str  # SVG paths
    estimate: str
    limit: str
    event: tuple[float, float]  # from and to, in pixels
    top: str  # the labels of the highest and the lowest value
    bottom: str


def thumbnail(series: Floats, event: tuple[float, float], unit: str, limit: float = np.nan) -> Thumbnail | None:
    """`series` is a `Trace`'s, cut to the time around the event."""
    if len(series) > 2:
        series = series[:, np.isfinite(series[2])]  # across a pause in the log, where there is no estimate either
    time, curves = series[0], series[1:3]
    if not np.isfinite(curves).any() or not np.ptp(time):
        return None
    low, high, times = np.nanmin(curves), np.fmax(np.nanmax(curves), limit), (time.min(), time.max())

    def path(values: Floats) -> str:
        rows = thin(values, buckets=WIDTH // 2)
        xs, ys = np.interp(time[rows], times, (0, WIDTH)), np.interp(values[rows], (low, high), (HEIGHT - 2, 2))
        known = np.isfinite(values[rows])
        moves = np.where(np.r_[False, known[:-1]], "L", "M")
        return "".join(f"{move}{x:.0f},{y:.1f}" for move, x, y in zip(moves[known], xs[known], ys[known], strict=True))

    start, end = np.interp(event, times, (0, WIDTH)).round().tolist()
    estimate = path(curves[1]) if len(curves) > 1 else ""
    level = path(np.full(len(time), limit)) if limit >= low else ""
    top, bottom = (f"{value:.0f} {unit}" if abs(value) >= 100 else f"{value:.3g} {unit}" for value in (high, low))
    return Thumbnail(path(curves[0]), estimate, level, (start, max(end, start + 2)), top, bottom)
