"""Real processes, ended by real signals."""

import json
import re
import signal
import subprocess
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from live import eventually, started

from thermotwin.core.asset import Asset
from thermotwin.devices.probe import probe
from thermotwin.devices.served import serve
from thermotwin.formats.reader import read
from thermotwin.historian.history import History
from thermotwin.historian.logs import read_history
from thermotwin.machines.block import Block


@pytest.fixture
def block(tmp_path):
    """A served block, and its asset file."""
    with serve(Block(), period_s=0.1) as served:
        table = served.asset().to_table()
        table["channels"]["u1"] |= {"setpoint": 100, "interlock": {"stale_s": 600}}
        table["channels"]["bus_a"]["limit"] = 0.5
        (tmp_path / "block.toml").write_text(Asset.from_table(table).to_toml(), encoding="utf-8")
        yield served.simulator, tmp_path / "block.toml"


def test_an_operator_works_from_the_command_line_and_a_signal_ends_the_heat(thermotwin, block, tmp_path):
    (simulator, asset), data = block, tmp_path / "data"
    simulator.watchdog_s = float("inf")  # only the run can turn the heat off
    with started("run", asset, "--data", data, "--enable-heaters", "--start") as process:
        eventually(lambda: simulator.commands["u1"] and History(data).open_alarms())
        second = thermotwin("run", asset, "--data", data)
        assert second.returncode == 2 and "Another run" in second.stderr
        assert thermotwin("heat", "set", data, 500, "--zone", "t1").returncode == 2
        assert "90" in thermotwin("heat", "set", data, 90, "--zone", "t1").stdout
        assert json.loads(thermotwin("heat", "status", data, "--json").stdout)["zones"]["u1"]["target"] == 90
        assert "shelved for 2 h" in thermotwin("alarms", "shelve", data, 1, "--hours", 2).stdout
        listed = thermotwin("alarms", "list", data, "--json")
        assert listed.returncode == 1 and "shelved" in [alarm["state"] for alarm in json.loads(listed.stdout)["alarms"]]
        eventually(lambda: simulator.commands["u1"])
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert simulator.commands["u1"] == 0
    assert thermotwin("heat", "start", data).returncode == 3

    recorded = read_history(data)
    for name in ("history.csv", "history.parquet"):
        assert thermotwin("export", data, "--output", tmp_path / name).returncode == 0
        log = read(tmp_path / name)
        np.testing.assert_allclose(log.time, recorded.time, rtol=0, atol=1e-5)
        for channel in recorded.channels:
            np.testing.assert_array_equal(log[channel], recorded[channel])


def test_after_a_kill_the_devices_watchdog_ends_the_heat(block, tmp_path):
    simulator, asset = block
    simulator.watchdog_s = 1.0
    with started("run", asset, "--data", tmp_path / "data", "--enable-heaters", "--start"):
        eventually(lambda: simulator.commands["u1"] and History(tmp_path / "data").status().periods > 5)
    eventually(lambda: simulator.commands["u1"] == 0)


def test_kills_lose_no_alarm_and_no_trip(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    results = import_module("benchmarks.crashes").rounds(3)
    assert all(result.opens for result in results) and any(result.tripped for result in results)
    assert not any(result.alarms_lost or result.trip_lost or result.resumed for result in results)


def test_a_served_machine_writes_its_asset_and_takes_typed_faults(thermotwin, tmp_path):
    asset = tmp_path / "block.toml"
    with started("simulate", "device", "block", "--rtu", "--asset", asset, stdin=subprocess.PIPE) as process:
        eventually(asset.exists)
        print("dead:t2", file=process.stdin, flush=True)
        eventually(lambda: probe(Asset.load(asset))[1].value == 0)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    unreachable = tmp_path / "unreachable.toml"
    unreachable.write_text(re.sub(r'port = ".*"', f'port = "{tmp_path}/no-port"', asset.read_text("utf-8")), "utf-8")
    result = thermotwin("run", unreachable, "--data", tmp_path / "data", "--duration", 3)
    assert result.returncode == 3 and "No reading arrived" in result.stderr
