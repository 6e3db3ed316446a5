"""Channels that report at times of their own, brought onto common rows."""

from collections.abc import Mapping

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import InputError
from thermotwin.formats.options import MOST_VALUES

Series = tuple[Floats, Floats]  # times and values

MISSED = 3.5  # periods after which a channel that reports regularly has no reading


def regular(time: Floats) -> bool:
    """Whether these reports come at a fixed period, and not on change."""
    if len(time) < 4:
        return False
    low, high = np.quantile(np.abs(np.diff(time)), [0.15, 0.85])
    return bool(0 < high <= 1.5 * low)


def align(series: Mapping[str, Series]) -> tuple[Floats, dict[str, Floats]]:
    """A row lasts until some channel reports again, so no reading is lost; each channel holds its latest one."""
    series = {name: _sorted(*pair) for name, pair in series.items() if len(pair[0])}
    if not series:
        raise InputError("it holds no readings that are numbers.")
    stamps = np.unique(np.concatenate([time for time, _ in series.values()]))
    periods = {name: float(np.median(np.diff(time))) if len(time) > 1 else np.inf for name, (time, _) in series.items()}
    ends = np.searchsorted(stamps, stamps + 0.95 * min(periods.values())).clip(np.arange(len(stamps)) + 1)
    for time, _ in series.values():
        places = np.searchsorted(stamps, time)
        ends[places[:-1]] = np.minimum(ends[places[:-1]], places[1:])
    following = np.minimum.accumulate(ends[::-1])[::-1].tolist()
    lasts = [following[0] - 1]
    while lasts[-1] + 1 < len(stamps):
        lasts.append(following[lasts[-1] + 1] - 1)
    if len(lasts) * len(series) > MOST_VALUES:
        raise InputError(f"its channels make more than the limit of {MOST_VALUES:,} values. Export fewer.")
    rows, columns = stamps[lasts], {}
    for name, (time, values) in series.items():
        latest = (np.searchsorted(time, rows, side="right") - 1).clip(0)
        stale = np.abs(rows - time[latest]) > MISSED * periods[name] if regular(time) else False
        columns[name] = np.where(stale, np.nan, values[latest])
    return rows, columns


def _sorted(time: Floats, values: Floats) -> Series:
    """A repeated stamp is moved on by a millisecond if its value differs, so that the reading is kept."""
    order = np.argsort(time, kind="stable")
    time, values = time[order], values[order]
    news = np.append(True, (time[1:] != time[:-1]) | ((values[1:] != values[:-1]) & ~np.isnan(values[1:])))
    time, values = time[news], values[news]
    time = time + 1e-3 * (np.arange(len(time)) - np.searchsorted(time, time))
    time, kept = np.unique(time, return_index=True)
    return time, values[kept]
