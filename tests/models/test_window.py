"""The window of past readings that the papers' forecasters look at."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.core.rows import Rows
from thermotwin.models.forecast.window import Window

WINDOW = Window(4, 2.0)


def windows(step_s, values, cuts=()):
    state, rows = WINDOW.start(), (np.zeros(len(values)), np.array(step_s), np.array(values, dtype=float)[:, None])
    blocks = [Rows(*block) for block in zip(*(np.split(column, sorted(cuts)) for column in rows), strict=True)]
    return np.concatenate([WINDOW.advance(state, block, np.arange(len(block.time))) for block in blocks])[..., 0]


def test_steps_are_seconds_and_not_rows():
    assert windows([np.inf] + [0.5] * 19, np.arange(20) / 2)[-1].tolist() == [3.5, 5.5, 7.5, 9.5]


def test_missing_readings_are_held_and_a_new_log_starts_afresh():
    found = windows([np.inf, 2, 2, np.inf, 2], [1, 2, np.nan, 7, 8])
    assert (found[2].tolist(), found[4].tolist()) == ([1, 1, 2, 2], [7, 7, 7, 8])


@given(
    st.lists(st.tuples(st.floats(0.1, 12) | st.just(np.inf), st.floats(0, 99) | st.just(np.nan)), min_size=1),
    st.lists(st.integers(0, 30)),
)
def test_chunks_give_the_same_windows(rows, cuts):
    np.testing.assert_array_equal(windows(*zip(*rows, strict=True), cuts), windows(*zip(*rows, strict=True)))
