"""Each piece of evidence, and the rule that weighs them, by itself."""

import numpy as np
import pytest

from thermotwin.diagnosis import scores, signs
from thermotwin.diagnosis.verdict import Belief, Evidence, judge


def one(dtype, **fields):
    records = np.zeros(1, dtype)
    for name, value in fields.items():
        records[name] = value
    return records.view(np.recarray)[0]


CHANNEL = one(signs.CHANNEL, low=20, high=80, far=30, error=0.3, resolution=0.1)
HEALTHY = one(signs.PEAKS, change=1, surprise=0.5, jump=0.5, zigzag=0.1, frozen_s=20, move=0.5, witnessed=0.5)


@pytest.mark.parametrize(("change", "unexplained", "expected"), [(5, 3, 3), (-2, -6, -2), (5, -5, 0), (0, 40, 0)])
def test_a_surprise_is_in_the_reading_and_unexplained(change, unexplained, expected):
    assert signs.surprise(float(change), float(unexplained)) == expected


@pytest.mark.parametrize(
    ("oldest_first", "step"),
    [([0, 4, 4, 4, 4], 4), ([9, 5, 5, 6, 5], -3), ([0, 4, 0, 0, 0], 0), ([0, 4, 8, 12, 16], 0)],
)
def test_a_lasting_step_is_neither_a_spike_nor_a_ramp(oldest_first, step):
    assert signs.lasting_step(np.array(oldest_first[::-1], float)) == step


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"change": -40}, True),
        ({"change": -0.1, "surprise": -0.1}, False),
        ({"residual": -40}, True),
        ({"residual": -1}, False),
        ({"value": 0.1, "change": -40}, False),
    ],
)
def test_zero_is_open_unless_it_was_reached_by_cooling(state, expected):
    assert signs.is_open(one(signs.STATE, **state), CHANNEL, HEALTHY) == expected


def test_a_far_reading_is_railed_only_if_it_leapt_there_and_sits():
    def railed(twinned=False, **state):
        return signs.is_railed(one(signs.STATE, value=205, **state), CHANNEL, HEALTHY, twinned, False)

    assert railed(leapt_out=True, frozen_s=1)
    assert railed(leapt_out=True, twinned=True)
    assert not railed(leapt_out=True)
    assert not railed(entry=0.1, frozen_s=100)


def test_a_step_that_heat_could_make_in_a_slow_log_is_no_leap_or_jump():
    assert signs.has_leapt(one(signs.STATE, surprise=15, step_s=1), HEALTHY)
    assert not signs.has_leapt(one(signs.STATE, surprise=15, step_s=600), HEALTHY)
    fast, slow = (one(signs.STATE, value=[45, 45, 45, 45, 40], jump=5, step=5, residual=5, step_s=s) for s in (1, 600))
    assert signs.has_jumped(fast, HEALTHY, 0.0)
    assert not signs.has_jumped(slow, HEALTHY, 0.0)
    assert signs.has_stepped(slow, CHANNEL, HEALTHY, 0.0)


def test_a_frozen_reading_is_stuck_only_while_several_peers_move():
    def stuck(**state):
        return signs.is_stuck(one(signs.STATE, frozen_s=40, residual=3, **state), CHANNEL, HEALTHY, 1.0, 0.0)

    assert stuck(move=3, witnessed=3)
    assert not stuck(move=0.4, witnessed=0.4)
    assert not stuck(move=3, witnessed=0.2)


def test_flicker_in_the_last_digit_is_not_noise():
    state, peer = one(signs.STATE, zigzag=0.7, step_s=1), one(signs.STATE)
    assert signs.is_noisy(state, CHANNEL, HEALTHY, peer)
    assert not signs.is_noisy(state, one(signs.CHANNEL, resolution=1), HEALTHY, peer)


@pytest.mark.parametrize(
    ("witnesses", "members", "hot"),
    [
        ([1.2, 1.1, 0.9], 3, True),
        ([9, 0.5, 0.6], 3, False),
        ([2, 2, 0, 0, 0], 5, False),
        ([2], 2, True),
        ([1.2], 2, False),
    ],
)
def test_a_group_needs_two_witnesses(witnesses, members, hot):
    assert (scores.two_witnesses(np.array(witnesses, float), members) > 1) == hot


def test_an_alarm_waits_to_rise_and_waits_longer_to_clear():
    alarm = one(scores.ALARM)
    changes = [
        scores.debounce(alarm, score, 1.0, 8.0) for score in [2.0] * 7 + [0.0] + [2.0] * 8 + [0.9] * 30 + [0.0] * 20
    ]
    assert np.flatnonzero(changes).tolist() == [15, 45 + scores.CLEAR_PACES]


def evidence(own, from_outside, straying=(), groups=(), broken=()):
    """Three sensors, each estimated as the mean of the others, and one group of all."""
    gains = np.vstack([(1 - np.eye(3)) / 2, np.zeros((3, 3))])
    score = np.array([*own, *from_outside], float)
    sets = frozenset(broken), frozenset(), frozenset(straying), np.array(groups, int)
    return Evidence(*sets, ~np.eye(3, dtype=bool), 3, np.tile([0, 1, 2], 2), np.repeat([-1, 0], 3), score, score, gains)


def test_only_the_best_explanation_of_several_strays_is_suspect():
    assert judge(evidence([3, -1.5, -1.5], [3, 0.1, 0.1], straying=[0, 1, 2]), Belief()) == Belief(
        suspect=frozenset([0])
    )


def test_a_hot_group_takes_over_from_its_suspect():
    belief = judge(evidence([1.1, 0, 0], [3, 2, 2], straying=[0], groups=[0]), Belief(suspect=frozenset([0])))
    assert belief == Belief(hot=(frozenset([0, 1, 2]),))


def test_a_large_residual_alone_never_blames_the_sensor():
    assert not judge(evidence([50, -25, -25], [50, 0, 0], straying=[0]), Belief()).broken
