"""The monitor in the live loop."""

import math
import threading
from dataclasses import replace

import numpy as np
import pytest
from live import alarm_of, ask, asset_of, eventually, running

import thermotwin as tt
from thermotwin.core.errors import InputError
from thermotwin.devices.served import serve
from thermotwin.diagnosis.stream import Stream
from thermotwin.formats.writer import write_log
from thermotwin.historian.history import History
from thermotwin.historian.logs import read_chunks
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Spell, record
from thermotwin.runtime import diagnoser
from thermotwin.runtime.run import run

LOOP = {"type": "simulated", "machine": "cooling-loop", "seed": 1}
CHANNELS = {channel.name: channel.table() for channel in CoolingLoop.channels}


@pytest.fixture(scope="module")
def model(tmp_path_factory, thermotwin):
    """Fitted as a user would: to the history of a run that had no model."""
    folder = tmp_path_factory.mktemp("healthy")
    asset = asset_of(LOOP | {"seed": 0}, CHANNELS, speed=math.inf, period_s=2)
    run(asset, folder / "data", duration_s=10_800)
    fitted = thermotwin("fit", folder / "data", "--output", folder / "loop.twin")
    assert fitted.returncode == 0, fitted.stderr
    return str(folder / "loop.twin")


def told(events):
    return sorted((str(event), event.kind, event.channels, round(event.size or 0, 6)) for event in events)


@pytest.mark.parametrize("fahrenheit", [False, True])
def test_a_replay_gives_the_events_and_estimates_that_diagnose_gives(model, tmp_path, fahrenheit):
    spells = [Spell("open:t_in", 500, 700), Spell("bias:t_out", 1200, 1800), Spell("fan", 2600)]
    log = record(CoolingLoop(2), 4000, 2.0, spells=spells).log
    if fahrenheit:
        hot = [name for name, unit in log.units.items() if unit == "°C"]
        columns = {name: (1.8 * log[name] + 32).round(2) for name in hot}
        log = replace(log, columns=dict(log.columns) | columns, units=dict(log.units) | dict.fromkeys(hot, "°F"))
    write_log(tmp_path / "log.csv", log)
    channels = {name: {"role": keys["role"]} for name, keys in CHANNELS.items()}
    asset = asset_of({"type": "replay", "log": str(tmp_path / "log.csv")}, channels, speed=math.inf, model=model)
    run(asset, tmp_path / "data")

    expected = tt.load(model).diagnose(tt.read(tmp_path / "log.csv"))
    with History(tmp_path / "data") as history:
        assert {event.verdict for event in expected.events} >= {"sensor", "equipment"}
        assert told(history.events()) == told(expected.events)
        assert {alarm.cause.verdict for alarm in history.alarms()} >= {"sensor", "equipment"}
        (stored,) = read_chunks(history, kinds=["estimate"])
    np.testing.assert_allclose(stored["t_in_estimate"], expected.estimates["t_in"], atol=1e-3)
    with pytest.raises(InputError, match="new folder"):
        run(asset, tmp_path / "data")


def test_over_modbus_a_dead_sensor_is_replaced_by_an_estimate_near_the_truth(model, tmp_path):
    with serve(CoolingLoop(1), speed=math.inf, period_s=2) as served:
        served.simulator.switch("open:t_in", True)
        status = run(served.asset(model=model), tmp_path, duration_s=600)
        latest = status.channels["t_in"]
        truth = served.simulator.machine.truth["t_in"]
    assert latest.validated == latest.estimate == pytest.approx(truth, abs=1.5)
    assert status.forecast["sensors"]["t_in"]["substituted"]
    about_it = [alarm.cause.verdict for alarm in History(tmp_path).alarms() if "t_in" in alarm.cause.channels]
    assert about_it == ["sensor"]


@pytest.mark.parametrize("failure", ["raises", "hangs"])
def test_limits_and_recording_outlive_the_diagnosis(model, tmp_path, monkeypatch, failure):
    release = threading.Event()
    channels = CHANNELS | {"t_out": CHANNELS["t_out"] | {"low_limit": 10}}
    with running(asset_of(LOOP, channels, period_s=0.05, model=model), tmp_path) as history:
        eventually(lambda: history.status().channels["t_in"].estimate)
        monkeypatch.setattr(diagnoser, "BEHIND_S", 0.5)
        monkeypatch.setattr(Stream, "step", lambda *_: 1 / (failure == "hangs" and release.wait() and 0))
        try:
            alarm_of(history, "diagnosis_failed")
            since = history.status().time
            ask(history, "fault", text="open:t_out", value=1)
            alarm_of(history, "low_limit")
            eventually(lambda: history.span()[1] > since + 0.5)
        finally:
            release.set()


def test_a_lost_device_is_one_alarm_and_not_one_for_each_sensor(model, tmp_path):
    with serve(CoolingLoop(1), speed=math.inf, period_s=2) as served:
        channels = {name: keys | {"device": "rest"} for name, keys in CHANNELS.items()}
        channels["t_in"] = served.table["channels"]["t_in"]
        asset = served.asset(model=model, channels=channels, devices=served.table["devices"] | {"rest": LOOP})
        with running(asset, tmp_path) as history:
            served.server.unplugged = True
            eventually(lambda: "open" in {event.kind for event in history.events()})
            served.server.unplugged = False
            alarm_of(history, "device_lost", "returned")
            assert not {"open", "intermittent", "no_reading"} & {alarm.cause.kind for alarm in history.alarms()}


def test_a_model_that_needs_other_channels_is_refused(model, tmp_path):
    with pytest.raises(InputError, match="asset file lacks"):
        run(asset_of(LOOP, {"t_in": {}}, model=model), tmp_path)
    with pytest.raises(InputError, match="power in kW, but it is read in W"):
        run(asset_of(LOOP, CHANNELS | {"power": {"role": "input", "unit": "W"}}, model=model), tmp_path)
