import os
import sqlite3
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.core.alarm import Alarm, Cause
from thermotwin.core.asset import Asset
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.event import Event
from thermotwin.core.request import Answer, Change, Request
from thermotwin.historian.history import History
from thermotwin.historian.layout import Layout
from thermotwin.historian.logs import read_history
from thermotwin.historian.writer import HistoryWriter, Reply


def record(folder, time, columns, *, unit="°C", roll_up=True, **settings):
    channels = {name: {"role": "temperature", "unit": unit} for name in columns}
    asset = Asset.from_table({"channels": channels} | settings)
    layout = Layout.of(asset)
    rows = [{"reading": dict(zip(columns, row, strict=True))} for row in zip(*columns.values(), strict=True)]
    with HistoryWriter(folder) as writer:
        writer.begin(asset, layout, Clock())
        with writer.transaction():
            writer.append(np.asarray(time, float), layout.pack(rows))
            if roll_up:
                writer.roll_up()


def test_readings_come_back_exactly_across_changes_of_channels_and_units(tmp_path):
    record(tmp_path, [0, 1], {"a": [23.4, np.nan], "old": [1.0, 2.0]})
    record(tmp_path, [2], {"a": [212.0], "new": [0.1]}, unit="°F")
    log = read_history(tmp_path)
    assert log.channels == ["a", "new", "old"]
    np.testing.assert_allclose(log["a"], [74.12, np.nan, 212.0])
    np.testing.assert_array_equal(log["new"], [np.nan, np.nan, 0.1])
    assert log.units == {"a": "°F", "new": "°F", "old": "°C"}


def test_a_history_can_be_read_from_a_full_disk(thermotwin, tmp_path):
    resource = pytest.importorskip("resource")
    record(data := tmp_path / "odd ?#% name", [0, 1], {"a": [23.4, 23.5]})
    result = thermotwin(
        *("export", data, "--output", tmp_path / "saved.csv"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),  # too little for SQLite's index
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert result.returncode == 0, result.stderr
    assert "23.5" in (tmp_path / "saved.csv").read_text("utf-8")


def test_a_clock_that_steps_back_overwrites_nothing(tmp_path):
    record(tmp_path, [10, 11, 10, 11], {"a": [1.0, 2.0, 3.0, 4.0]})
    assert read_history(tmp_path)["a"].tolist() == [1, 2, 3, 4]


@given(seed=st.integers(0, 99), rolled=st.integers(1, 1499), points=st.integers(1, 3000))
def test_a_trend_equals_the_rows_whatever_is_rolled_up(tmp_path_factory, seed, rolled, points):
    folder, rng = tmp_path_factory.mktemp("trend"), np.random.default_rng(seed)
    time = np.cumsum(rng.choice([1.0, 1.5, 300.0], 1500, p=[0.9, 0.095, 0.005]))
    values = np.where(rng.random(1500) < 0.1, np.nan, rng.normal(size=1500))
    record(folder, time[:rolled], {"a": values[:rolled]})
    record(folder, time[rolled:], {"b": values[rolled:], "a": values[rolled:]}, roll_up=False)
    with History(folder) as history:
        trend = history.trend(["a"], time[0], time[-1], points)
    low, mean, high = trend.series["a"]["reading"]
    drawn, present = np.isfinite(mean), np.isfinite(values)
    buckets = time[present] // trend.step_s
    groups = np.split(values[present], np.flatnonzero(np.diff(buckets)) + 1)
    assert drawn.sum() <= points + 1
    np.testing.assert_array_equal(low[drawn], [group.min() for group in groups])
    np.testing.assert_array_equal(high[drawn], [group.max() for group in groups])
    np.testing.assert_allclose(mean[drawn], [group.mean() for group in groups], atol=1e-12)


def test_a_trend_breaks_at_a_gap(tmp_path):
    record(tmp_path, [0, 1, 2, 100, 101], {"a": [1.0] * 5})
    mean = History(tmp_path).trend(["a"], 0, 101).series["a"]["reading"].mean
    np.testing.assert_array_equal(mean, [1, 1, 1, np.nan, 1, 1])


def test_nothing_is_deleted_without_a_retention(tmp_path):
    days = np.arange(100) * 86400.0
    record(tmp_path / "kept", days, {"a": days})
    record(tmp_path / "pruned", days, {"a": days}, retention_days=10)
    assert len(read_history(tmp_path / "kept")) == 100
    assert read_history(tmp_path / "pruned").time.tolist() == days[-11:].tolist()
    assert History(tmp_path / "pruned").trend(["a"], 0, days[-1], 100).time[0] == days[-11]


def test_a_clock_that_leaps_ahead_does_not_wipe_the_history(tmp_path):
    record(tmp_path, np.arange(1000), {"a": np.ones(1000)}, retention_days=10)
    record(tmp_path, [1e9], {"a": [1.0]}, retention_days=10)
    assert len(read_history(tmp_path)) > 990


def test_a_folder_with_no_run_is_empty_and_stays_untouched(tmp_path):
    history = History(tmp_path)
    assert (history.asset(), history.status(), history.span(), history.open_alarms()) == (None, None, None, [])
    assert not len(history.trend(["a"], 0, 1).time)
    with pytest.raises(InputError, match="no readings"):
        read_history(tmp_path)
    assert not list(tmp_path.iterdir())


def test_two_writers_cannot_share_a_folder_nor_two_machines(tmp_path):
    record(tmp_path, [0], {"a": [1.0]}, name="oven")
    with HistoryWriter(tmp_path), pytest.raises(InputError, match="Another run"):
        HistoryWriter(tmp_path)
    with pytest.raises(InputError, match="history of 'oven'"):
        record(tmp_path, [1], {"a": [1.0]}, name="kiln")


def test_a_newer_or_damaged_file_is_refused(tmp_path):
    record(tmp_path, [0], {"a": [1.0]})
    db = sqlite3.connect(tmp_path / "history.sqlite")
    db.execute("PRAGMA user_version = 99")
    db.close()
    with pytest.raises(InputError, match="newer thermotwin"):
        read_history(tmp_path)
    (tmp_path / "history.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="Cannot open"):
        read_history(tmp_path)


def test_a_request_is_taken_once_and_never_after_it_expired(tmp_path):
    with HistoryWriter(tmp_path) as writer, History(tmp_path) as history:
        late = history.submit(Request("start", "operator"), expiry_s=-1)
        fresh = history.submit(Request("stop", "operator"), expiry_s=600)
        assert writer.take_requests() == [(fresh, Request("stop", "operator"))]
        assert writer.take_requests() == []
        assert [history.answer(number).outcome for number in (late, fresh)] == ["expired", "pending"]
        writer.put(Reply(fresh, Answer("applied", "Heat is off.")))
        assert history.answer(fresh) == Answer("applied", "Heat is off.")


def test_a_request_left_before_a_run_began_is_not_applied(tmp_path):
    record(tmp_path, [0], {"a": [1.0]})
    number = History(tmp_path).submit(Request("start", "operator"), expiry_s=600)
    record(tmp_path, [1], {"a": [1.0]})
    assert History(tmp_path).answer(number).outcome == "expired"


def test_alarms_events_and_changes_come_back(tmp_path):
    low, high = (Cause("limit", "high_limit", ("a",), priority, "Hot.") for priority in ("low", "high"))
    alarms = [Alarm(1, high, 1.0), Alarm(2, low, 2.0), Alarm(3, low, 3.0, cleared=4.0, acknowledged=5.0)]
    raised = Event(1.0, "sensor", "bias", ("a",), "Off by 2.")
    ended = Event(1.0, "sensor", "bias", ("a",), "Off by 2.", end=9.0)
    with HistoryWriter(tmp_path) as writer:
        for entry in (*alarms, raised, ended, Change(time.time(), "operator", "comment", note="<b>", alarm=2)):
            writer.put(entry)
        assert writer.open_alarms() == alarms[:2]
        assert writer.alarms(start=4.5) == alarms[1::-1]
        assert writer.events() == [ended]
        assert [change.note for change in writer.audit(alarm=2)] == ["<b>"]
        assert writer.audit(alarm=1) == []
