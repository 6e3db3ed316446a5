"""Every way in which a heater might stay on, or come on, after someone wanted it off."""

import math
import shutil
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from live import HEATING, PATIENCE_S, ask, bench, eventually, output, running, started

from thermotwin.core.errors import DeviceError
from thermotwin.core.request import Request
from thermotwin.devices.served import serve
from thermotwin.historian import stop_switch
from thermotwin.historian.history import History
from thermotwin.historian.logs import read_history
from thermotwin.historian.writer import HistoryWriter
from thermotwin.machines.block import Block
from thermotwin.runtime import loop, session
from thermotwin.runtime.run import run
from thermotwin.runtime.step_test import step_test


@pytest.mark.parametrize("table", ["BEFORE INSERT ON requests", "BEFORE UPDATE ON requests"])
def test_a_stop_gets_through_a_history_that_takes_no_request(thermotwin, tmp_path, table):
    with bench() as (asset, memory, _), running(asset, tmp_path, **HEATING) as history:
        eventually(lambda: output(memory))
        db = sqlite3.connect(tmp_path / "history.sqlite", timeout=60, isolation_level=None)
        db.execute(f"CREATE TRIGGER no_room {table} BEGIN SELECT raise(FAIL, 'database or disk is full'); END")
        result = thermotwin("heat", "stop", tmp_path)
        assert result.returncode == 0, result.stderr
        eventually(lambda: output(memory) == 0)
        db.execute("DROP TRIGGER no_room")
        db.close()
        eventually(lambda: ("stop switch", "on", "off") in [(c.who, c.old, c.new) for c in history.audit()])


def test_a_start_that_lay_in_the_history_does_not_undo_a_later_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "EXPIRY_S", PATIENCE_S)
    with bench() as (asset, memory, _), running(asset, tmp_path, enable_heaters=True) as history:
        with monkeypatch.context() as patch:
            patch.setattr(HistoryWriter, "take_requests", lambda self: [])
            for _ in range(2):  # the switch works more than once
                assert stop_switch.press(tmp_path, PATIENCE_S)
                number = history.submit(Request("start", "tester"), PATIENCE_S)
        eventually(lambda: history.answer(number).outcome == "refused")
        assert output(memory) == 0


def test_heat_trips_once_nobody_could_stop_it(tmp_path, monkeypatch):
    lines = []
    with bench() as (asset, memory, _), running(asset, tmp_path / "data", announce=lines.append, **HEATING):
        eventually(lambda: output(memory))
        shutil.rmtree(tmp_path / "data")
        monkeypatch.setattr(loop, "EXPIRY_S", 0.3)
        eventually(lambda: output(memory) == 0 and any("Nobody could have stopped" in line for line in lines))


def test_a_stop_calls_off_a_start_that_waits_for_its_device_and_says_that_none_heard(tmp_path):
    with bench() as (asset, memory, server):
        server.unplugged = True
        with running(asset, tmp_path, **HEATING) as history:
            eventually(lambda: ask(history, "stop").outcome == "unconfirmed")
            server.unplugged = False
            eventually(lambda: memory.words["holding", 200] > 10)
        assert {values[0] for _, address, values in memory.writes if address == 100} == {0}


def test_a_stop_calls_off_a_step_test_that_has_not_begun_to_heat(tmp_path):
    with bench() as (asset, _, _), ThreadPoolExecutor(1) as pool, History(tmp_path) as history:
        test = pool.submit(step_test, asset, tmp_path, None, 20, duration_s=1)
        eventually(lambda: (status := history.status()) and status.periods)
        ask(history, "stop")
        with pytest.raises(DeviceError, match="stopped before any heat"):
            test.result()


def test_a_step_test_trips_when_its_sensor_falls_out(tmp_path):
    with serve(Block(), speed=math.inf) as served:

        def loosen(task, done):
            if done > 0.1:
                served.simulator.switch("detached:t1", True)

        with pytest.raises(DeviceError, match="t1 fell from"):
            step_test(served.asset(), tmp_path, None, 20, duration_s=3000, progress=loosen)


def test_an_output_that_a_crash_left_on_goes_off_before_the_model_loads(tmp_path, monkeypatch):
    with bench() as (asset, memory, _):
        memory.words["holding", 100] = 2500
        monkeypatch.setattr(session, "model_of", lambda *_: eventually(lambda: output(memory) == 0) and None)
        assert run(asset, tmp_path, enable_heaters=True, duration_s=0.5).periods


def test_a_hung_loop_repeats_off_until_the_device_hears_it(tmp_path, monkeypatch):
    release, hung = threading.Event(), threading.Event()
    with bench() as (asset, memory, server), running(asset, tmp_path, **HEATING):
        eventually(lambda: output(memory))
        monkeypatch.setattr(loop.Loop, "serve_requests", lambda self: (hung.set(), release.wait()))
        try:
            hung.wait()
            server.unplugged = True
            release.wait(3.5)  # past the command's expiry, and the timeout of the first `off`
            server.unplugged = False
            eventually(lambda: output(memory) == 0)
        finally:
            release.set()


@pytest.mark.parametrize("name", ["SIGTSTP", "SIGUSR1"])
def test_a_signal_that_would_abandon_the_outputs_ends_the_run(tmp_path, name):
    with bench() as (asset, memory, _):
        (file := tmp_path / "asset.toml").write_text(asset.to_toml(), encoding="utf-8")
        with started("run", file, "--data", tmp_path / "data", "--enable-heaters", "--start") as process:
            eventually(lambda: output(memory))
            process.send_signal(getattr(signal, name))
            assert process.wait(120) == 0
        assert output(memory) == 0


@pytest.mark.parametrize("step_s", [-86400, 86400])
def test_a_jump_of_the_clock_neither_ends_the_heat_nor_keeps_a_stop_out(tmp_path, monkeypatch, step_s):
    offset_s, wall = [0], time.time
    monkeypatch.setattr(time, "time", lambda: wall() + offset_s[0])
    monkeypatch.setattr(session, "PolledPlant", partial(session.PolledPlant, wall=time.time))
    with bench() as (asset, memory, _), running(asset, tmp_path, **HEATING) as history:
        eventually(lambda: output(memory))
        offset_s[0] = step_s
        eventually(lambda: any(change.action == "clock" for change in history.audit()))
        eventually(lambda: history.status().live and history.status().heating)
        assert ask(history, "stop").outcome == "applied"
        eventually(lambda: output(memory) == 0)
    assert len(read_history(tmp_path)) == History(tmp_path).status().periods
