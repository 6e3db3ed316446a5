import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.models.heaters.ticks import Ticker

STEPS = st.lists(st.floats(0.05, 4.0), min_size=2, max_size=60)


def ticker():
    return Ticker(1.0, np.array([False, True]), longest_step_s=5.0)


def test_readings_are_interpolated_and_commands_are_held():
    ticks = ticker().advance(np.array([np.inf, 2, 1]), np.array([[0.0, 10], [4, 20], [5, 30]]))
    assert ticks.values.tolist() == [[2, 10], [4, 10], [5, 20]]
    assert ticks.row.tolist() == [1, 1, 2]
    assert ticks.spacing.tolist() == [np.inf, 2, 1]


def test_nothing_is_made_up_in_a_gap():
    ticks = ticker().advance(np.array([np.inf, 1, 6, 1]), np.arange(8.0).reshape(4, 2))
    assert ticks.row.tolist() == [1, 3] and np.isinf(ticks.spacing).all()


@given(STEPS, st.data())
def test_chunks_give_the_same_ticks_and_no_commanded_heat_is_lost(steps, data):
    step_s = np.array([np.inf, *steps, np.ceil(sum(steps)) - sum(steps) + 1])
    values = np.random.default_rng(0).uniform(1, 2, (len(step_s), 2))
    whole, chunked, cut = ticker().advance(step_s, values), ticker(), data.draw(st.integers(0, len(steps)))
    parts = [chunked.advance(step_s[part], values[part]).values for part in (slice(cut), slice(cut, None))]
    assert np.array_equal(np.concatenate(parts), whole.values)
    assert whole.values[:, 1].sum() == pytest.approx(values[:-1, 1] @ step_s[1:], rel=1e-3)
