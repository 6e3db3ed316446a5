"""What users stored with a release opens, whole, in every later one. Never rewrite the files in tests/stored."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import thermotwin as tt
from thermotwin.historian.history import History
from thermotwin.historian.logs import read_history

STORED = Path(__file__).parent / "stored" / "1"
EXPECTED = json.loads((STORED / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", ["default", "papers"])
def test_a_model_gives_what_it_gave(name):
    monitor, log, expected = tt.load(STORED / f"{name}.twin"), tt.read(STORED / "simulated.csv"), EXPECTED[name]
    diagnosis = monitor.diagnose(log)
    assert [[event.verdict, event.kind, *event.channels] for event in diagnosis.events] == expected["events"]
    assert monitor.limits == {"t1": 90}
    assert diagnosis.estimates["t2"][-1] == pytest.approx(expected["estimate"], abs=0.1)
    assert monitor.forecast(log).mean["t1"][-1] == pytest.approx(expected["forecast"], abs=0.1)


def test_an_asset_file_keeps_every_key():
    asset = tt.Asset.load(STORED / "asset.toml")
    assert (asset.name, asset.period_s, Path(asset.model).name) == ("two-zones", 1, "default.twin")
    assert json.loads(json.dumps(asset.to_table()["channels"])) == EXPECTED["asset"]


@pytest.fixture
def folder(tmp_path):
    folder = shutil.copytree(STORED / "history", tmp_path / "history")
    shutil.copy(STORED / "default.twin", folder / "history.twin")  # as the run kept it
    return folder


def test_a_history_keeps_its_readings_alarms_and_audit_trail(folder):
    log, expected = read_history(folder), EXPECTED["history"]
    assert [len(log), int(np.isnan(log["t2"]).sum())] == [expected["rows"], expected["missing"]]
    assert np.nanmean(log["t1"]) == pytest.approx(expected["mean"])
    with History(folder) as history:
        assert sorted(alarm.cause.kind for alarm in history.alarms()) == expected["alarms"]
        assert [event.kind for event in history.events()] == expected["events"]
        assert [change.action for change in history.audit()] == expected["audit"]
        assert history.asset().name == "two-zones"
        assert tt.load(history.model_path()).roles.heaters == history.asset().heaters
        assert not history.status().running


def test_files_from_a_newer_version_are_refused(folder, thermotwin):
    [database] = folder.glob("*.sqlite")
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 2")
    (asset := folder / "newer.toml").write_text("format_version = 2\n")
    for result in (thermotwin("export", folder, "--output", folder / "out.csv"), thermotwin("inspect", asset)):
        assert result.returncode == 2
        assert "newer" in result.stderr.lower()
