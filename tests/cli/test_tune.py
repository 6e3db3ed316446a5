import json
import tomllib

import numpy as np
import pytest
from heated import HOT_END, oven
from live import eventually, started

from thermotwin.core.asset import Asset
from thermotwin.machines.machine import record
from thermotwin.scenarios.plants import machine_of


@pytest.fixture
def log(tmp_path):
    made = record(machine_of(oven(), seed=0), 600, drive=lambda time, _: {"u": 50.0 * (time >= 30)}).log
    path = tmp_path / "step.csv"
    np.savetxt(path, np.c_[made.time, made["t"], made["u"]], "%.2f", ",", header="time,t (°C),u (%)", comments="")
    return path


def test_tune_prints_lines_for_the_asset_file_and_writes_its_plots(thermotwin, log, tmp_path):
    result = thermotwin("tune", log, "--heater", "u=t", "--report", tmp_path / "tune.html")
    tables = tomllib.loads(result.stdout[result.stdout.index("# For the asset file") :])["channels"]["u"]
    assert oven(**tables).channels["u"].process.gain == pytest.approx(4, rel=0.01)
    assert "ziegler-nichols" in result.stdout
    assert "held back" in (tmp_path / "tune.html").read_text()


def test_tune_fills_in_an_asset_in_its_own_unit_and_what_if_runs_on_it(thermotwin, log, tmp_path):
    bare, tuned = tmp_path / "bare.toml", tmp_path / "tuned.toml"
    bare.write_text(oven(None, unit="°F", limit=500.0, interlock={"window_s": 45}).to_toml())
    result = json.loads(thermotwin("tune", log, "--asset", bare, "--output", tuned, "--check", log, "--json").stdout)
    heater = Asset.load(tuned).channels["u"]
    assert (heater.process.gain, heater.interlock.window_s) == pytest.approx((7.2, 45), rel=0.01)
    assert result["zones"][0]["check_rmse"] < 0.2
    assert thermotwin("tune", log, "--asset", bare, "--output", bare).returncode == 2

    lost = thermotwin("simulate", "what-if", "--asset", tuned, "--start", 400, "--setpoint", 400, "--lose", "u")
    assert lost.returncode == 1
    assert "an interlock trips" in lost.stdout


@pytest.mark.parametrize(("limits", "kept"), [(["300"], 300), (["t=250", "300"], 250)])
def test_a_bare_limit_is_for_every_zone_that_has_none(thermotwin, log, tmp_path, limits, kept):
    thermotwin("tune", log, "--heater", "u=t", *(f"--limit={limit}" for limit in limits), "-o", tmp_path / "t.toml")
    assert list(Asset.load(tmp_path / "t.toml").limits.values()) == [kept]


def test_a_live_step_test_needs_permission(thermotwin, tmp_path):
    (tmp_path / "oven.toml").write_text(oven().to_toml())
    result = thermotwin("tune", "--asset", "oven.toml", "--data", "data", "--step-test", 50, cwd=tmp_path)
    assert (result.returncode, "--enable-heaters" in result.stderr) == (2, True)
    assert not (tmp_path / "data").exists()


def test_a_live_step_test_identifies_a_simulated_block(thermotwin, tmp_path):
    channels = {
        "t1": {"role": "temperature", "limit": 150, "device": "rack"},
        "u1": {"role": "heater", "unit": "V", "heats": "t1", "range": (0, 25), "off": 0, "device": "rack"},
    }
    devices = {"rack": {"type": "simulated", "machine": "block"}}
    channels["u1"]["interlock"] = {"window_s": 300}  # one heater has all eight zones to warm
    asset = Asset.from_table({"period_s": 4, "speed": np.inf, "devices": devices, "channels": channels})
    (tmp_path / "block.toml").write_text(asset.to_toml())
    options = "--asset block.toml --data data --step-test 25 --duration 3000 --enable-heaters --json"
    (zone,) = json.loads(thermotwin("tune", *options.split(), cwd=tmp_path).stdout)["zones"]
    assert zone["process"]["gain"] == pytest.approx(0.4 / 8, rel=0.25)


def test_controllers_are_compared_with_training_plots(thermotwin, tmp_path):
    options = "--plant paper --controller default --controller pid-lm --setpoint 50 --hold 400 --json --report c.html"
    default, learnt = json.loads(thermotwin("simulate", "controllers", *options.split(), cwd=tmp_path).stdout)[
        "controllers"
    ]
    assert default["steps"][0]["settling_s"] < learnt["steps"][0]["settling_s"]
    assert learnt["pid_share"] < 0.05
    assert "Offline training of pid-lm" in (tmp_path / "c.html").read_text()


def test_the_simulated_block_reports_a_trip(thermotwin, tmp_path):
    options = "--setpoint 60 --duration 60 --fault dead:t2@30 --output block.csv"
    result = thermotwin("simulate", "block", *options.split(), cwd=tmp_path)
    assert "t2 reads 0.0 °C" in result.stderr
    assert len((tmp_path / "block.csv").read_text().splitlines()) == 61


def test_a_tuned_asset_s_twin_is_heated_over_modbus_and_tuned_again_from_the_run_s_folder(thermotwin, tmp_path):
    tuned, rehearsal = tmp_path / "tuned.toml", tmp_path / "rehearsal.toml"
    profile = [{"setpoint": setpoint, "soak_s": 40} for setpoint in (150, 100, 180, 120)]
    in_watts = HOT_END | {"gain": 0.2, "delay": 6.0, "lag": 0.0, "noise": 0.02}
    tuned.write_text(oven(in_watts, range=(0, 2000), control={"profile": profile}, period_s=2.0).to_toml())
    with started("simulate", "device", tuned, "--port", 0, "--speed", "inf", "--asset", rehearsal):
        eventually(rehearsal.exists)
        options = ["--data", tmp_path / "data", "--enable-heaters", "--start", "--duration", 500]
        assert thermotwin("run", rehearsal, *options).returncode == 0
    result = thermotwin("tune", tmp_path / "data", "--json")
    process = json.loads(result.stdout)["zones"][0]["process"]
    assert process["gain"] == pytest.approx(0.2, rel=0.02)
    assert process["delay"] + process.get("lag", 0) == pytest.approx(6, abs=0.5)
    assert "--range" not in result.stderr
