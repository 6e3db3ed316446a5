"""Choosing the healthy rows to learn from, in bounded memory."""

from collections.abc import Iterable, Sequence

import numpy as np

from thermotwin.core.log import Log
from thermotwin.core.rows import Rows
from thermotwin.models.timescale import usual_period_s

PIECE_ROWS = 25_000  # long enough for the slowest lag to settle many times over
MOST_ROWS, MOST_CELLS = 400_000, 16_000_000


def sample(logs: Iterable[Log]) -> tuple[list[Log], int]:
    """All of a history, or else pieces spread evenly over it; and how many rows it has."""
    kept: list[tuple[int, Log]] = []
    rows, stride = 0, 1
    for log in logs:
        # Pieces are counted over the whole history, so that chunks of any size give the same ones.
        edges = np.unique([0, *range(-rows % PIECE_ROWS, len(log), PIECE_ROWS), len(log)])
        for start, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
            if (piece := (rows + start) // PIECE_ROWS) % stride == 0:
                kept.append((piece, log if stop - start == len(log) else log.rows(np.arange(start, stop))))
            most = max(min(MOST_ROWS, MOST_CELLS // max(len(log.columns), 1)), 2 * PIECE_ROWS)
            if sum(len(each) for _, each in kept) > most:
                stride *= 2
                kept = [(piece, each) for piece, each in kept if piece % stride == 0]
        rows += len(log)
    return [log for _, log in kept], rows


def continued(pieces: Sequence[Rows]) -> list[Rows]:
    """The pieces, with those joined that carry on where the one before stopped."""
    period_s = usual_period_s(pieces)
    runs: list[list[Rows]] = []
    for piece in pieces:
        apart_s = piece.time[0] - runs[-1][-1].time[-1] if runs else np.inf
        if 0 < apart_s < 4 * period_s:
            runs[-1].append(piece._replace(step_s=np.append(apart_s, piece.step_s[1:])))
        else:
            runs.append([piece])
    return [Rows(*map(np.concatenate, zip(*run, strict=True))) for run in runs]
