"""Live heaters over real sockets and ptys."""

import math
import sqlite3
import threading
from contextlib import contextmanager

import pytest
from live import HEATING, Tables, alarm_of, ask, bench, device_of, eventually, output, running

from thermotwin.core.asset import Asset
from thermotwin.core.errors import DeviceError, InputError
from thermotwin.devices.served import serve
from thermotwin.devices.server import ModbusServer
from thermotwin.historian.history import History
from thermotwin.historian.logs import read_history
from thermotwin.historian.writer import HistoryWriter
from thermotwin.machines.block import Block
from thermotwin.runtime import loop
from thermotwin.runtime.run import run
from thermotwin.runtime.step_test import step_test


def test_nothing_is_written_unless_heaters_are_enabled(tmp_path):
    with bench() as (asset, memory, _), running(asset, tmp_path) as history:
        assert "--enable-heaters" in ask(history, "start").message
        memory.words["holding", 0] = 1600
        alarm_of(history, "high_limit", "unacknowledged")
        assert history.status().trip is None
    assert memory.requests and not memory.writes


@pytest.mark.parametrize("transport", ["tcp", "rtu"])
def test_heat_waits_for_a_start_and_goes_off_at_a_stop_and_at_the_end(tmp_path, transport):
    with bench(transport) as (asset, memory, _):
        with running(asset, tmp_path, enable_heaters=True) as history:
            eventually(lambda: memory.words["holding", 200] > 3)
            assert {values[0] for _, address, values in memory.writes if address == 100} == {0}
            eventually(lambda: ask(history, "start").outcome == "applied")
            eventually(lambda: output(memory) == 2500)
            ask(history, "stop")
            eventually(lambda: output(memory) == 0)
            eventually(lambda: ask(history, "start").outcome == "applied")
            eventually(lambda: output(memory) == 2500)
        assert output(memory) == 0
    assert not History(tmp_path).status().running


def test_a_trip_survives_restarts_and_needs_its_cause_gone_a_reset_and_a_start(tmp_path):
    with bench() as (asset, memory, _):
        with running(asset, tmp_path, **HEATING) as history:
            eventually(lambda: output(memory))
            memory.words["holding", 0] = 1600
            tripped = alarm_of(history, "over_temperature")
            eventually(lambda: output(memory) == 0)
            assert "cause stands" in ask(history, "reset").message
        memory.words["holding", 0] = 200
        run(asset, tmp_path, duration_s=0.3)  # one that only watches must not lose it
        with running(asset, tmp_path, **HEATING) as history:
            assert history.status().trip == tripped.cause
            assert "tripped" in ask(history, "start").message
            assert ask(history, "reset").outcome == "applied"
            assert alarm_of(history, "over_temperature", "returned").id == tripped.id
            assert output(memory) == 0 and not history.status().heating


def test_a_sentinel_is_stored_as_no_reading_and_trips(tmp_path):
    with bench() as (asset, memory, _), running(asset, tmp_path, **HEATING) as history:
        eventually(lambda: output(memory))
        memory.words["holding", 0] = 32767
        eventually(lambda: history.status().trip and output(memory) == 0)
        assert history.status().channels["t"].gap == 1
    assert {value for value in read_history(tmp_path)["t"] if not math.isnan(value)} == {20.0}


@pytest.mark.parametrize("lost", ["sensor", "output"])
def test_a_lost_device_trips_and_the_rest_goes_on(tmp_path, lost):
    with bench(stale_s=3) as (asset, memory, server), ModbusServer({1: Tables(holding={0: 200})}) as second:
        table = asset.to_table()
        table["devices"]["inputs"] = device_of(second, timeout_s=0.5)
        table["channels"]["t"]["device"] = "inputs"
        gone = second if lost == "sensor" else server
        with running(Asset.from_table(table), tmp_path, **HEATING) as history:
            eventually(lambda: output(memory))
            gone.unplugged = True
            alarm_of(history, "stale_reading" if lost == "sensor" else "output_lost")
            assert alarm_of(history, "device_lost").cause.device == ("inputs" if lost == "sensor" else "rack")
            gone.unplugged = False
            eventually(lambda: output(memory) == 0 and not any(history.status().devices.values()))
            assert not history.status().heating


def test_an_exception_turns_the_heat_off_and_it_does_not_resume(tmp_path, monkeypatch):
    with bench() as (asset, memory, _):
        with monkeypatch.context() as patch:
            patch.setattr(loop.Loop, "serve_requests", lambda self: 1 / (output(memory) == 0))
            with pytest.raises(DeviceError, match="ZeroDivisionError"):
                run(asset, tmp_path, **HEATING)
        assert output(memory) == 0
        memory.requests.clear()
        assert run(asset, tmp_path, duration_s=0.5, **HEATING).trip.kind == "interrupted"
        assert {values[0] for _, address, values in memory.writes if address == 100} == {0}


def test_commands_expire_if_the_loop_hangs(tmp_path, monkeypatch):
    release = threading.Event()
    with bench() as (asset, memory, _), running(asset, tmp_path, **HEATING):
        eventually(lambda: output(memory))
        monkeypatch.setattr(loop.Loop, "serve_requests", lambda self: release.wait())
        try:
            eventually(lambda: output(memory) == 0)
        finally:
            release.set()


def test_an_off_that_is_not_confirmed_is_an_error(tmp_path):
    with bench() as (asset, memory, server), pytest.raises(DeviceError, match="did not confirm"):  # noqa: SIM117
        with running(asset, tmp_path, **HEATING):
            eventually(lambda: output(memory))
            server.unplugged = True


def test_a_full_disk_stops_no_interlock_and_loses_nothing_once_there_is_room(tmp_path, monkeypatch):
    """SQLite's own page limit gives the error that a full disk gives."""
    full, lines = threading.Event(), []
    transaction = HistoryWriter.transaction

    @contextmanager
    def limited(self):
        self.db.execute(f"PRAGMA max_page_count = {1 if full.is_set() else 10**9}")
        with transaction(self):
            yield
            if full.is_set():
                self.db.execute("INSERT INTO kept VALUES ('filler', zeroblob(1000000))")

    monkeypatch.setattr(HistoryWriter, "transaction", limited)
    with bench() as (asset, memory, _), running(asset, tmp_path, announce=lines.append, **HEATING) as history:
        eventually(lambda: output(memory))
        full.set()
        eventually(lambda: any("disk is full" in line for line in lines))
        memory.words["holding", 0] = 1600
        eventually(lambda: output(memory) == 0 and any("tripped" in line for line in lines))
        assert history.status().trip is None
        full.clear()
        alarm_of(history, "over_temperature")
    assert len(read_history(tmp_path)) == History(tmp_path).status().periods


def test_a_disk_that_hangs_stops_no_interlock(tmp_path):
    with bench() as (asset, memory, _), running(asset, tmp_path, **HEATING):
        eventually(lambda: output(memory))
        blocker = sqlite3.connect(tmp_path / "history.sqlite", timeout=60)
        blocker.execute("BEGIN IMMEDIATE")
        memory.words["holding", 0] = 1600
        eventually(lambda: output(memory) == 0)
        blocker.close()
    assert History(tmp_path).status().trip.kind == "over_temperature"


def test_set_points_are_checked_audited_and_kept_until_the_asset_changes(tmp_path):
    with bench() as (asset, _, _):
        with running(asset, tmp_path, enable_heaters=True) as history:
            assert ask(history, "setpoint", value=150).outcome == "refused"
            assert ask(history, "setpoint", value=80, zone="nowhere").outcome == "refused"
            assert ask(history, "setpoint", value=80, zone="t", text="new batch").outcome == "applied"
            changed, _, refused = history.audit(3)
        assert (changed.who, changed.old, changed.new, changed.note) == ("tester", "100", "80", "new batch")
        assert not refused.applied
        assert run(asset, tmp_path, enable_heaters=True, duration_s=0.2).zones["u"].target == 80
        table = asset.to_table()
        table["channels"]["u"]["setpoint"] = 90
        assert run(Asset.from_table(table), tmp_path, enable_heaters=True, duration_s=0.2).zones["u"].target == 90


def test_watched_heaters_raise_alarms_and_faults_are_switched_by_request(tmp_path):
    with (
        serve(Block(), speed=math.inf) as served,
        running(served.asset(), tmp_path, simulator=served.simulator) as history,
    ):
        assert ask(history, "fault", text="no such fault", value=1).outcome == "refused"
        ask(history, "fault", text="shorted:u3", value=1)
        alarm_of(history, "warming_while_off")
        status = history.status()
    assert status.faults["shorted:u3"].on and status.trip is None


def test_a_step_test_is_bounded(tmp_path):
    with serve(Block(), speed=math.inf) as served:
        log = step_test(served.asset(), tmp_path, None, 20, duration_s=3000, max_rise=10)
        assert set(served.simulator.commands.values()) == {0}
        assert not log["u1"][:30].any() and log["u1"][-1] == 20
        assert 10 <= max(log[f"t{zone}"][-1] - log[f"t{zone}"][30] for zone in range(1, 9)) < 10.5
        with pytest.raises(InputError, match="takes commands"):
            step_test(served.asset(), tmp_path, "u1", 26, duration_s=60)
        served.simulator.switch("detached:t1", True)
        with pytest.raises(DeviceError, match="tripped"):
            step_test(served.asset(), tmp_path, None, 20, duration_s=3000)
