"""Keeping the end of a healthy history from the model, to test it on."""

from collections.abc import Sequence

from thermotwin.core.errors import InputError
from thermotwin.core.log import Log

LEAST_ROWS = 100  # on either side


def hold_back(logs: Sequence[Log], share: float) -> tuple[list[Log], list[Log]]:
    """The earlier rows, and this share of the latest. Never a random share: neighbouring rows are nearly the same."""
    if not 0 < share < 1:
        raise InputError(f"Cannot hold back a share of {share:g}. Give one between 0 and 1, such as 0.3.")
    total = sum(map(len, logs))
    left = round(total * (1 - share))
    if min(left, total - left) < LEAST_ROWS:
        raise InputError(
            f"Holding back {share:.0%} of {total:,} rows leaves {left:,} to learn from and {total - left:,} to test "
            f"on, and each needs {LEAST_ROWS}. Give a longer log, or another share."
        )
    earlier, later = [], []
    for log in logs:
        cut = min(left, len(log))
        left -= cut
        earlier += [log.rows(slice(cut))] if cut else []
        later += [log.rows(slice(cut, None))] if cut < len(log) else []
    return earlier, later
