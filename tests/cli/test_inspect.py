import json

import pytest

from thermotwin.core.asset import Asset


@pytest.fixture
def log(tmp_path):
    rows = "".join(f"{i};04/03/2024 10:{i:02};{70 + i},5;{i % 7}\n" for i in range(30))
    (tmp_path / "oven.csv").write_text('Oven 4\n\nNo;Time;"[b]T1 ""a"" (°F)";Power\n' + rows, encoding="cp1252")
    return tmp_path / "oven.csv"


def test_inspect_shows_each_decision_and_its_option(thermotwin, log):
    result = thermotwin("inspect", log)
    assert result.returncode == 0 and "--date-order" in result.stderr
    for text in ("cp1252", "semicolons", "names on line 3", "decimal comma", "CHECK", '[b]T1 "a" (°F)', "counter"):
        assert text in result.stdout


def test_options_override_the_decisions(thermotwin, log):
    result = thermotwin("inspect", log, "--json", "--date-order", "dmy", "--utc-offset", "+01:00", "--watch", "power")
    found = json.loads(result.stdout)
    assert (found["start"], found["step_s"], result.stderr) == ("2024-03-04 10:00:00+01:00", 60, "")
    assert [channel["role"] for channel in found["channels"]] == [None, "temperature", "watched"]


def test_init_writes_an_asset_that_loads_and_keeps_edits(thermotwin, log):
    assert thermotwin("init", log, "--limit", '[b]t1 "a"=200', cwd=log.parent).returncode == 0
    asset = Asset.load(log.parent / "asset.toml")
    assert (asset.name, asset.period_s, asset.roles.inputs) == ("oven", 60, ("Power",))
    assert asset.limits == {'[b]T1 "a" (°F)': 200}
    again = thermotwin("init", log, cwd=log.parent)
    assert again.returncode == 2 and "--force" in again.stderr
    assert Asset.load(log.parent / "asset.toml") == asset


def test_inspect_polls_an_assets_device(thermotwin, tmp_path):
    (tmp_path / "log.csv").write_text("time,t1,t2\n0,21.5,\n1,22,\n")
    channels = "".join(f'[channels.{name}]\nrole = "temperature"\ndevice = "tape"\n' for name in ("t1", "t2"))
    (tmp_path / "a.toml").write_text(f'[devices.tape]\ntype = "replay"\nlog = "log.csv"\n{channels}')
    result = thermotwin("inspect", tmp_path / "a.toml", "--json")
    assert [channel["value"] for channel in json.loads(result.stdout)["channels"]] == [21.5, None]
    assert result.returncode == 3 and "t2" in result.stderr


@pytest.mark.parametrize("arguments", [["missing.csv"], ["oven.csv", "--unit", "F"], ["oven.csv", "--time", "x"]])
def test_bad_input_is_one_message_and_status_2(thermotwin, log, arguments):
    result = thermotwin("inspect", *arguments, cwd=log.parent)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
