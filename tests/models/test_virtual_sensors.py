import drive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thermotwin as tt
from thermotwin.core.rows import Rows
from thermotwin.models.glitches import glitches
from thermotwin.models.lags import lag_bank, start_bank
from thermotwin.models.timescale import measure

LAGS_S = np.array([0.0, 2, 20])


@given(st.lists(st.floats(0.01, 30), min_size=1, max_size=40))
def test_a_lag_follows_the_step_response_whatever_the_spacing(steps):
    signal = np.array([0.0] + [1.0] * len(steps))[:, None]
    features = lag_bank(signal, np.array([np.inf, *steps]), LAGS_S, start_bank(1, 3))
    assert np.allclose(features[-1, 0].cumsum()[1:], 1 - np.exp(-sum(steps) / LAGS_S[1:]))


def test_a_missing_reading_is_held():
    def features(*readings):
        return lag_bank(np.array(readings)[:, None], np.ones(4), LAGS_S, start_bank(1, 3))

    assert np.array_equal(features(1.0, 5.0, np.nan, 2.0), features(1.0, 5.0, 5.0, 2.0))


@pytest.mark.parametrize("period_s", [0.5, 4.0])
def test_the_time_constant_is_measured_in_seconds(period_s):
    rng, keep, values = np.random.default_rng(0), np.exp(-period_s / 60), [0.0]
    for noise in rng.normal(size=int(40_000 / period_s)):
        values.append(keep * values[-1] + noise)
    rows = Rows(np.zeros(len(values)), np.full(len(values), period_s), np.array(values)[:, None])
    assert measure([rows], 1).time_constant_s == pytest.approx(60, rel=0.3)


def test_glitches_are_brief_or_frozen_and_a_lasting_step_is_none():
    readings = 40 + np.sin(np.arange(2000) / 50)
    readings[1500:] += 30
    assert not glitches(readings).any()
    readings[100:102], readings[600:900] = 0, 205
    assert np.flatnonzero(glitches(readings)).tolist() == [100, 101, *range(600, 900)]


def test_a_view_that_loses_a_channel_no_longer_uses_it_and_knows_the_cost():
    sensors = tt.fit(drive.log(0), **drive.ROLES).twin.validators[0].sensors
    lost = np.arange(7) == sensors.reliance[1].argmax()
    weights, added = sensors.without(np.array([1]), lost[None])
    assert np.abs(weights[0, :, :-1][:, sensors.signals.features_of(lost | (np.arange(7) == 1))]).max() < 1e-9
    assert 0 < added[0] < 0.5
    mean = np.append(sensors.mean, 1)
    assert weights[0, 0] @ mean == pytest.approx(sensors.weights[1, 0] @ mean)
