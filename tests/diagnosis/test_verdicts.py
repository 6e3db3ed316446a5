"""What the default diagnosis says of each kind of fault, on a simulated drive."""

from dataclasses import replace

import drive
import numpy as np
import pytest
from drive import PARTS, ROLES, said, spoil, warming

import thermotwin as tt
from thermotwin.core.event import Quality

ONSET = 1500
ALL_HOT = dict.fromkeys(PARTS, warming(15))


@pytest.fixture(scope="module")
def monitor():
    return tt.fit(drive.log(0, 12000), **ROLES)


@pytest.fixture(scope="module")
def later():
    return drive.log(1)


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_healthy_log_raises_nothing(monitor, seed):
    diagnosis = monitor.diagnose(log := drive.log(seed))
    assert diagnosis.events == []
    assert all(np.array_equal(diagnosis.validated[name], log[name]) for name in PARTS)


@pytest.mark.parametrize(
    ("kind", "fault", "within_s"),
    [
        ("bias", lambda true: true + 4, 5),
        ("bias", lambda true: true - 25, 0),
        ("open", 0.0, 0),
        ("open", np.nan, 0),
        ("open", -127.0, 0),
        ("noise", lambda true: true + np.random.default_rng(0).laplace(0, 1.2, len(true)), 40),
        ("stuck", lambda true: true[0], 150),
        ("intermittent", lambda true: np.where(np.arange(len(true)) % 90 < 2, 0, true), 0),
    ],
)
def test_a_broken_sensor_is_one_event_and_is_stood_in_for(monitor, later, kind, fault, within_s):
    diagnosis = monitor.diagnose(spoil(later, ONSET, sink=fault))
    assert said(diagnosis.events) == [("sensor", kind, "sink")]
    assert ONSET <= diagnosis.events[0].raised <= ONSET + within_s
    since = slice(ONSET + within_s, None)
    assert np.abs(diagnosis.validated["sink"] - later["sink"])[since].max() < 1


def test_the_size_of_a_bias_is_told(monitor, later):
    [event] = monitor.diagnose(spoil(later, ONSET, coil=lambda true: true - 6)).events
    assert event.size == pytest.approx(-6, abs=0.4)


def test_an_event_ends_when_the_sensor_was_mended(monitor, later):
    diagnosis = monitor.diagnose(spoil(later, 500, 1200, igbt=0.0))
    [event] = diagnosis.events
    assert (event.kind, event.raised, event.end) == ("open", 500, 1200)
    assert np.flatnonzero(diagnosis.quality["igbt"] == Quality.SUBSTITUTED).tolist() == list(range(500, 1200))


@pytest.mark.parametrize("rise", [12, -12])
def test_a_lone_slow_gap_is_undetermined_and_never_replaced(monitor, later, rise):
    log = spoil(later, ONSET, case=warming(rise, 300))
    diagnosis = monitor.diagnose(log)
    [event] = diagnosis.events
    assert (event.verdict, event.channels[0]) == ("undetermined", "case")
    assert event.size == pytest.approx(rise, rel=0.3)
    assert np.array_equal(diagnosis.validated["case"], log["case"])
    assert diagnosis.quality["case"][-1] == Quality.SUSPECT


def test_an_overheat_is_the_equipment_and_nothing_is_replaced(monitor, later):
    diagnosis = monitor.diagnose(log := spoil(later, ONSET, **ALL_HOT))
    assert said(diagnosis.events) == [("equipment", "overheating", *sorted(PARTS))]
    assert diagnosis.events[0].size == pytest.approx(15, rel=0.3)
    assert all(np.array_equal(diagnosis.validated[name], log[name]) for name in PARTS)


def test_a_stuck_sensor_cannot_mask_an_overheat(monitor, later):
    diagnosis = monitor.diagnose(spoil(later, ONSET, **ALL_HOT | {"sink": lambda true: true[0]}))
    standing = [event for event in diagnosis.events if event.end is None]
    hot = sorted(set(PARTS) - {"sink"})
    assert sorted(said(standing)) == [("equipment", "masked_overheating", *hot), ("sensor", "stuck", "sink")]
    assert diagnosis.validated["sink"][-1] > later["sink"][-1] + 10


def test_heat_that_starts_like_a_jump_is_not_hidden(monitor, later):
    log = spoil(later, ONSET, igbt=warming(80, 5))
    diagnosis = monitor.diagnose(log)
    assert np.array_equal(diagnosis.validated["igbt"][ONSET + 5 :], log["igbt"][ONSET + 5 :])
    assert [event.verdict for event in diagnosis.events if event.end is None] == ["undetermined"]


def test_several_sensors_can_break_at_once(monitor, later):
    diagnosis = monitor.diagnose(spoil(later, ONSET, igbt=205.0, coil=205.0, core=np.nan))
    assert sorted(said(diagnosis.events)) == [("sensor", "open", name) for name in ("coil", "core", "igbt")]
    assert np.abs(diagnosis.validated["coil"] - later["coil"]).max() < 2


@pytest.mark.parametrize(
    ("name", "fault"),
    [("load", np.nan), ("load", 0.0), ("load", 6553.5), ("load", 55.5), ("ambient", -127.0), ("ambient", 0.0)],
)
def test_a_dead_input_is_named_and_is_not_the_equipment(monitor, later, name, fault):
    events = monitor.diagnose(spoil(later, ONSET, **{name: fault})).events
    assert [(event.verdict, event.channels) for event in events] == [("sensor", (name,))]


def test_a_load_that_is_dead_from_the_start_is_not_the_equipment(monitor, later):
    events = monitor.diagnose(spoil(later, 0, load=0.0)).events
    assert [(event.verdict, event.channels) for event in events] == [("sensor", ("load",))]


@pytest.mark.parametrize(("fault", "verdict"), [(lambda true: true + 8, "undetermined"), (0.0, "sensor")])
def test_a_sensor_that_is_wrong_from_the_start_is_found(monitor, later, fault, verdict):
    [event] = monitor.diagnose(spoil(later, 0, coil=fault)).events
    assert (event.verdict, event.channels[0]) == (verdict, "coil")


def test_a_harder_load_than_ever_is_a_remark_and_faults_still_show():
    steady = tt.fit(drive.log(0, 6000, loads=(48, 52)), **ROLES)
    diagnosis = steady.diagnose(harder := drive.log(1, loads=(70, 100)))
    assert diagnosis.events == []
    assert diagnosis.unfamiliar.mean() > 0.9
    assert "unlike any in the healthy logs" in diagnosis.remarks[0]
    assert any("load hardly varied" in remark for remark in steady.remarks)
    assert said(steady.diagnose(spoil(harder, ONSET, sink=0.0)).events) == [("sensor", "open", "sink")]


def test_no_verdict_cancels_a_limit(monitor, later):
    limited = monitor.with_limits({"sink": 90})
    events = limited.diagnose(spoil(later, ONSET, sink=205.0)).events
    assert said(events) == [("sensor", "open", "sink"), ("undetermined", "limit", "sink")]


def test_a_limit_event_outlasts_silence_and_chatter(monitor, later):
    limited = monitor.with_limits({"load": 150})
    load = np.where((later.time >= 100) & (later.time < 400), 150.0 + (-1) ** later.time * 0.5, 60.0)
    load[200:300] = np.nan
    events = limited.diagnose(replace(later, columns={**later.columns, "load": load})).events
    assert [(event.raised, event.end) for event in events if event.kind == "limit"] == [(100, 400)]


def test_watched_channels_raise_an_anomaly(later):
    def with_pressure(log, seed):
        pressure = 300 + np.random.default_rng(seed).normal(0, 1, len(log))
        return replace(log, columns={**log.columns, "pressure": pressure})

    monitor = tt.fit(with_pressure(drive.log(0, 6000), 0), watched=["pressure"], **ROLES)
    [event] = monitor.diagnose(spoil(with_pressure(later, 1), ONSET, pressure=lambda true: true - 8)).events
    assert said([event]) == [("undetermined", "anomaly", "pressure")]
    assert ONSET < event.raised < ONSET + 15

    overheated = spoil(spoil(with_pressure(later, 1), ONSET, **ALL_HOT), 2500, pressure=lambda true: true + 8)
    [event] = monitor.diagnose(overheated).events
    assert event.kind == "overheating"
    assert event.evidence.count("pressure is off its normal too.") == 1


@pytest.mark.parametrize(("kind", "fault"), [("open", np.nan), ("stuck", lambda true: true[0])])
def test_a_dead_logger_is_one_event_and_nothing_is_made_up(monitor, later, kind, fault):
    diagnosis = monitor.diagnose(spoil(later, ONSET, 2500, **dict.fromkeys(later.columns, fault)))
    assert said(diagnosis.events) == [("sensor", kind, *sorted(later.columns))]
    assert ONSET < diagnosis.events[0].raised < ONSET + 60
    assert diagnosis.events[0].end == 2500
    assert (diagnosis.quality["coil"][ONSET + 60 : 2500] == Quality.MISSING).all()
    assert np.isnan(diagnosis.validated["coil"][ONSET + 60 : 2500]).all()
