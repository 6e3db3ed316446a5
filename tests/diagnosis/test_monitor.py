"""One code path, logs as they come, and learning from imperfect ones."""

from dataclasses import replace

import drive
import numpy as np
import pytest
from drive import PARTS, ROLES, said, spoil, warming
from hypothesis import given, settings
from hypothesis import strategies as st

import thermotwin as tt
from thermotwin.diagnosis import sampling
from thermotwin.diagnosis.stream import latest


@pytest.fixture(scope="module")
def monitor():
    return tt.fit(drive.log(0, 8000), **ROLES).with_limits({"coil": 70})


@pytest.fixture(scope="module")
def eventful():
    log = spoil(drive.log(1, 2000), 200, 420, igbt=0.0)
    log = spoil(log, 600, 602, core=np.nan)
    log = spoil(log, 800, 1000, case=lambda true: true + 5)
    return spoil(log, 1200, **dict.fromkeys(PARTS, warming(25)) | {"sink": lambda true: true[0]})


def same(events, others):
    return [(e.raised, e.end, e.verdict, e.kind, e.channels, e.evidence) for e in events] == [
        (e.raised, e.end, e.verdict, e.kind, e.channels, e.evidence) for e in others
    ]


def test_row_by_row_is_the_same_as_whole(monitor, eventful):
    whole, stream = monitor.diagnose(eventful), monitor.stream()
    rows = np.column_stack(list(eventful.columns.values()))
    updates = [stream.step(t, dict(zip(eventful.channels, row))) for t, row in zip(eventful.time, rows)]  # noqa: B905
    assert {event.kind for event in whole.events} >= {"open", "intermittent", "bias", "masked_overheating", "limit"}
    assert same(latest([event for update in updates for event in update.events]), whole.events)
    assert same(latest(stream.standing), [event for event in whole.events if event.end is None])
    for name in PARTS:
        for series in ("estimates", "bands", "validated", "quality"):
            assert np.allclose([getattr(update, series)[name] for update in updates], getattr(whole, series)[name])


@settings(max_examples=10)
@given(cuts=st.sets(st.integers(1, 1999), min_size=1, max_size=12))
def test_any_chunks_are_the_same_as_whole(monitor, eventful, cuts):
    edges = [0, *sorted(cuts), len(eventful)]
    chunked = monitor.diagnose([eventful.rows(part) for part in map(slice, edges, edges[1:])])
    whole = monitor.diagnose(eventful)
    assert same(chunked.events, whole.events)
    assert all(np.allclose(chunked.validated[name], whole.validated[name]) for name in PARTS)


def test_a_saved_model_gives_the_same_results_and_bytes(monitor, eventful, tmp_path):
    monitor.save(tmp_path / "a.twin")
    loaded = tt.load(tmp_path / "a.twin")
    assert loaded.diagnose(eventful).events == monitor.diagnose(eventful).events
    tt.fit(drive.log(0, 8000), **ROLES).with_limits({"coil": 70}).save(tmp_path / "b.twin")
    assert (tmp_path / "a.twin").read_bytes() == (tmp_path / "b.twin").read_bytes()


def test_an_estimate_never_uses_its_own_sensor(monitor):
    log = drive.log(2)
    dead = monitor.diagnose(spoil(log, 0, case=np.nan)).estimates["case"]
    assert np.sqrt(np.mean((dead - log["case"]) ** 2)) < 0.3
    assert np.allclose(monitor.diagnose(spoil(log, 0, case=0.0)).estimates["case"], dead)


def test_a_fahrenheit_log_under_other_spellings_is_answered_in_its_unit(monitor):
    log = spoil(drive.log(2), 1500, sink=lambda true: true + 5)
    hot = {name for name, unit in log.units.items() if unit == "°C"}
    columns = {name.upper(): values * 1.8 + 32 if name in hot else values for name, values in log.columns.items()}
    other = monitor.diagnose(tt.Log(log.time, dict(reversed(columns.items())), {name.upper(): "°F" for name in hot}))
    usual = monitor.diagnose(log)
    assert said(other.events) == said(usual.events) == [("sensor", "bias", "sink")]
    assert other.events[0].size == pytest.approx(9, abs=0.6)
    assert "°F" in other.events[0].evidence
    assert other.limits == {"coil": 158}
    assert np.allclose(other.validated["sink"], usual.validated["sink"] * 1.8 + 32)


def test_a_load_in_another_unit_is_refused(monitor):
    log = drive.log(2, 100)
    with pytest.raises(tt.InputError, match="load is in kW, but was in %"):
        monitor.diagnose(replace(log, units={**log.units, "load": "kW"}))


@pytest.mark.parametrize("every", [3, 10, 30])
def test_a_slower_log_raises_only_what_is_there(monitor, every):
    log = drive.log(3, 9000, loads=(20, 85))
    assert monitor.diagnose(log.rows(slice(None, None, every))).events == []
    broken = spoil(log, 4500, core=0.0).rows(slice(None, None, every))
    assert said(monitor.diagnose(broken).events) == [("sensor", "open", "core")]


def test_a_faster_log_raises_nothing():
    slow = tt.fit(drive.log(0, 20000).rows(slice(None, None, 10)), **ROLES)
    assert slow.diagnose(drive.log(3)).events == []


@pytest.mark.parametrize("seed", range(3))
def test_gaps_jitter_clock_steps_and_blank_rows_raise_nothing(monitor, seed):
    log = drive.log(4 + seed, 6000, loads=(20, 85))
    log = spoil(log, 300, 303, **dict.fromkeys(log.columns, np.nan))
    time = log.time + np.random.default_rng(seed).uniform(-0.3, 0.3, len(log))
    time[5000:] -= 3600
    time[5500:] += 3600
    kept = np.ones(len(log), bool)
    kept[700:715] = kept[1500:1620] = kept[2500:4000] = False
    assert monitor.diagnose(replace(log, time=time).rows(kept)).events == []


def test_a_channel_that_the_log_lacks_is_reported_and_too_many_are_refused(monitor):
    log = drive.log(2, loads=(20, 85))
    diagnosis = monitor.diagnose(replace(log, columns={n: v for n, v in log.columns.items() if n != "core"}))
    assert said(diagnosis.events) == [("sensor", "open", "core")]
    assert "lacks core" in diagnosis.remarks[0]
    with pytest.raises(tt.InputError, match="lacks the model's channels"):
        monitor.diagnose(replace(log, columns={"igbt": log["igbt"]}))


def test_glitches_and_holes_in_the_healthy_log_do_not_spoil_it(monitor):
    log = spoil(spoil(drive.log(0, 8000), 900, 902, sink=0.0), 3000, 3200, coil=205.0)
    log = spoil(spoil(log, 5000, 5001, igbt=850.0, load=65535.0), 6000, 6500, core=np.nan)
    spoilt = tt.fit(log, **ROLES)
    assert "200 of coil" in spoilt.remarks[0]
    for got, clean in zip(spoilt.summary, monitor.summary, strict=True):
        assert got.error < 2 * clean.error
        assert got.smallest_fault < 1.2 * clean.smallest_fault
    assert said(spoilt.diagnose(spoil(drive.log(1), 1500, sink=lambda true: true + 4)).events)[0][:2] == (
        "sensor",
        "bias",
    )


def test_a_channel_that_is_always_read_less_often_is_not_intermittent():
    def sparse(log):
        return spoil(log, 0, ambient=lambda true: np.where(np.arange(len(true)) % 10, np.nan, true))

    assert tt.fit(sparse(drive.log(0, 6000)), **ROLES).diagnose(sparse(drive.log(1))).events == []


def test_the_summary_says_what_vouches_for_a_sensor(monitor):
    assert all(sensor.vouched_by and sensor.name not in sensor.vouched_by for sensor in monitor.summary)
    lone = tt.fit(drive.log(0), temperatures=["sink"])
    assert lone.summary[0].vouched_by == ()
    assert said(lone.diagnose(spoil(drive.log(1), 1500, sink=0.0)).events) == [("sensor", "open", "sink")]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (drive.log(0).rows(slice(30)), "30 rows, and learning needs 60"),
        (spoil(drive.log(0), 0, sink=np.nan), "sink has no reading"),
        (spoil(spoil(drive.log(0), 20, sink=np.nan), 0, 10, core=np.nan), "Most are missing from sink"),
        ("may.csv", "Expected a Log"),
        ([], "There is no log"),
    ],
)
def test_logs_that_cannot_be_learnt_from_are_refused(log, message):
    with pytest.raises(tt.InputError, match=message):
        tt.fit(log, **ROLES)


def test_more_healthy_logs_make_a_load_familiar_and_forget_nothing():
    light = tt.fit(drive.log(0, 6000, loads=(20, 40)), **ROLES)
    extended = tt.fit(drive.log(1, 6000, loads=(60, 100)), base=light)
    heavy = drive.log(2, loads=(60, 100))
    assert light.diagnose(heavy).unfamiliar.mean() > 0.9
    assert extended.diagnose(heavy).unfamiliar.mean() < 0.3
    assert extended.diagnose(drive.log(3, loads=(20, 40))).events == []
    assert "equipment" in {
        e.verdict for e in extended.diagnose(spoil(heavy, 1500, **dict.fromkeys(PARTS, warming(12)))).events
    }


def test_a_model_moves_to_another_unit_from_a_short_log(monitor):
    def other_unit(log):
        return spoil(log, 0, sink=lambda true: true + 6, coil=lambda true: true - 5, core=lambda true: true + 3)

    short, rest = other_unit(drive.log(5, 600, loads=(40, 60))), other_unit(drive.log(6, loads=(20, 85)))

    def error(model):
        return np.std(model.diagnose(spoil(rest, 0, sink=np.nan)).estimates["sink"] - rest["sink"], mean=0)

    moved = tt.fit(short, base=monitor)
    assert any("another unit" in remark for remark in moved.remarks)
    assert error(moved) < min(error(monitor), error(tt.fit(short, **ROLES)))
    assert moved.diagnose(rest).events == []


def test_many_sensors_are_split_and_a_shared_input_is_named_once():
    def wide(log, seed):
        rng, names = np.random.default_rng(seed), list(PARTS)
        copies = {f"t{n}": (log[names[n % 5]] + n / 10 + rng.normal(0, 0.05, len(log))).round(1) for n in range(45)}
        return tt.Log(log.time, {**copies, "load": log["load"]})

    monitor = tt.fit(wide(drive.log(0, 250), 0), temperatures=[f"t{n}" for n in range(45)], inputs=["load"])
    assert len(monitor.twin.validators) > 1
    later = spoil(wide(drive.log(0, 250), 1), 100, t7=0.0, t43=0.0, load=np.nan)
    diagnosis = monitor.diagnose(later)
    assert sorted(said(diagnosis.events)) == [("sensor", "open", name) for name in ("load", "t43", "t7")]
    assert np.abs(diagnosis.validated["t43"] - later["t38"] - 0.5).max() < 0.6


def test_a_long_history_is_sampled_evenly_however_it_is_chunked(monkeypatch):
    monkeypatch.setattr(sampling, "PIECE_ROWS", 100)
    monkeypatch.setattr(sampling, "MOST_ROWS", 800)
    log = drive.log(0, 6000)
    whole, rows = sampling.sample([log])
    chunked, _ = sampling.sample(log.rows(slice(start, start + 70)) for start in range(0, 6000, 70))
    times = np.concatenate([piece.time for piece in whole])
    assert (rows, len(times), times[0], times[-1]) == (6000, 800, 0, 5699)
    assert np.array_equal(np.concatenate([piece.time for piece in chunked]), times)


def test_a_warm_up_widens_limits_only_if_the_machine_was_never_seen_to_settle(monitor):
    ramp = spoil(drive.log(2, 1200), 0, core=lambda true: np.linspace(25, 45, len(true)).round(1))
    assert tt.fit(ramp, **ROLES).twin.validators[0].normal.views["climb"].any()
    assert not tt.fit(ramp, base=monitor).twin.validators[0].normal.views["climb"].any()
