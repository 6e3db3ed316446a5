import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.core.clock import Clock
from thermotwin.core.event import Ledger, Quality
from thermotwin.core.rows import Rows
from thermotwin.core.units import scale_of
from thermotwin.diagnosis.three_sigma import ThreeSigma

# |e| alternates between 0 and 0.2, so μ = σ = 0.1 and τ = 0.4.
RULE = ThreeSigma.fit(["a", "b"], [np.array([0, 0.2, np.nan, 0, -0.2])] * 2, period_s=0.2)


def healthy(rows=200, swing=0.2):
    return 40 + np.resize([0, swing], rows)[:, None] * np.ones(2)


def judge(readings, estimates=None, cuts=(), scales=None):
    estimates = np.full(readings.shape, 40.0) if estimates is None else estimates
    time = np.arange(len(readings)) / 5
    step_s, state, ledger = np.diff(time, prepend=-np.inf), RULE.start(), Ledger(Clock())
    parts = [
        RULE.advance(state, Rows(time[block], step_s[block], readings[block]), estimates[block], ledger, scales)
        for block in np.split(np.arange(len(time)), cuts)
    ]
    events = {(event.raised, event.channels): event for event in ledger.news()}
    return list(events.values()), *map(np.vstack, zip(*parts, strict=True))


def test_healthy_readings_raise_nothing():
    events, bands, quality = judge(healthy())
    assert events == [] and (quality == Quality.GOOD).all()
    assert bands == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_dropout_is_one_event_from_its_first_row(rows):
    readings = healthy()
    readings[50 : 50 + rows, 1] = 0
    (event,), _, quality = judge(readings)
    assert (event.raised, event.verdict, event.kind, event.channels) == (10, "sensor", "open", ("b",))
    assert event.end == pytest.approx(12 + rows / 5)
    assert (quality[50 : 50 + rows, 1] == Quality.SUBSTITUTED).all()


def test_events_speak_in_the_logs_unit():
    readings = healthy()
    readings[50:, 0] = 45
    (event,), *_ = judge(readings, scales={"a": scale_of("°F")})
    assert event.size == pytest.approx(9) and "113.0 °F" in event.evidence and event.end is None


def test_the_threshold_adapts_but_learns_neither_a_bias_nor_a_slow_drift():
    assert judge(healthy(3000, swing=0.3))[1][-1] == pytest.approx(0.6, abs=0.02)
    biased, drifting = healthy(20_000), healthy(20_000)
    biased[100:, 0] += 1
    drifting[:, 0] += np.linspace(0, 2, 20_000)
    events, bands, _ = judge(biased)
    assert [event.end for event in events] == [None] and (bands[100:] == bands[100]).all()
    assert [event.end for event in judge(drifting)[0]] == [None]


def test_a_neighbour_whose_estimate_is_spoilt_is_not_blamed_until_it_breaks_too():
    readings, estimates = healthy(), np.full((200, 2), 40.0)
    readings[50:, 0], estimates[51:, 1], readings[150:, 1] = 0, -20, 0
    events, _, quality = judge(readings, estimates)
    assert [(event.raised, event.channels) for event in events] == [(10, ("a",)), (30, ("b",))]
    assert (quality[51:150, 1] == Quality.SUSPECT).all()


def test_only_a_lasting_silence_is_an_open_sensor():
    readings = healthy()
    readings[20:23, 0] = readings[100:, 0] = np.nan
    (event,), _, quality = judge(readings)
    assert (event.kind, event.raised) == ("open", 22)
    assert (quality[21, 0], quality[-1, 0]) == (Quality.MISSING, Quality.SUBSTITUTED)


@given(st.integers(0, 1000), st.lists(st.integers(0, 300), max_size=5))
def test_chunks_give_the_same_results(seed, cuts):
    readings = 40 + 0.1 * np.random.default_rng(seed).standard_t(3, (300, 2))
    whole, chunked = judge(readings), judge(readings, cuts=sorted(cuts))
    assert whole[0] == chunked[0]
    assert all(map(np.array_equal, whole[1:], chunked[1:]))
