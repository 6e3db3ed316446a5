import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError

MANUAL = Path(__file__).parents[2] / "docs" / "asset-file.md"
OVEN = """
name = "oven-1"
period_s = 0.5
model = "oven.twin"

[devices.rack]
type = "modbus-tcp"
host = "127.0.0.1"
port = 5020

[channels.t1]
role = "temperature"
unit = "°C"
limit = 150
device = "rack"
register = 0
scale = 0.1
missing = [32767]

[channels.u1]
role = "heater"
heats = "t1"
range = [0, 25]
device = "rack"
register = 100
"""
SCHEMA = Asset.model_json_schema()
KEYS = sorted({key for table in (SCHEMA, *SCHEMA["$defs"].values()) for key in table["properties"]})


def load(folder, content):
    (folder / "asset.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Asset.load(folder / "asset.toml")


def test_an_asset_gives_roles_limits_and_paths_from_its_own_folder(tmp_path):
    asset = load(tmp_path, "\ufeff" + OVEN)
    assert (asset.roles.temperatures, asset.roles.heaters, asset.limits) == (("t1",), {"u1": "t1"}, {"t1": 150})
    assert asset.model == str(tmp_path / "oven.twin")
    assert load(tmp_path, asset.to_toml()).to_table() == asset.to_table()


@pytest.mark.parametrize("unit", ["F", "degF", "°F"])
def test_a_temperature_unit_is_known_however_it_is_spelt(tmp_path, unit):
    assert load(tmp_path, OVEN.replace("°C", unit)).units == {"t1": "°F"}


def test_roles_and_limits_need_no_device(tmp_path):
    assert load(tmp_path, '[channels."T in"]\nrole = "temperature"\nlimit = 65').limits == {"T in": 65}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("limit = 150", "limt = 150", "channels.t1.limt: unknown key"),
        ("port = 5020", "prot = 5020", "devices.rack.prot: unknown key"),
        ("limit = 150", 'limit = "150"', "channels.t1.limit"),
        ("limit = 150", "limit = nan", "channels.t1.limit"),
        ("limit = 150", "limit = ", "line 14"),
        ("period_s = 0.5", "period_s = 0", "period_s"),
        ("period_s = 0.5", "format_version = 2\nnew_key = 1", "newer thermotwin"),
        ('heats = "t1"', 'heats = "t2"', "channels.u1: it heats 't2'"),
        ("range = [0, 25]", "range = [25, 0]", "channels.u1.range"),
        ("range = [0, 25]", "range = [0, 5e-324]", "channels.u1.range"),
        ("[devices.rack]", "[control]\nramp_per_min = 1e-300\n[devices.rack]", "at least 1e-15"),
        ("register = 0", "", "channels.t1: a channel on a Modbus device needs a register"),
        ("register = 0", 'register = 0\ntopic = "a"', "topic means nothing"),
        ("scale = 0.1", "scale = 0", "scale cannot be 0"),
        ("limit = 150", "setpoint = 100", "setpoint belongs on a channel whose role is heater"),
        ("[devices.rack]", "[devices.shelf]", "has no [devices.rack]"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(tmp_path, OVEN.replace(old, new))


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"a = " + b"[" * 5000, b"#" * (2 << 20)], ids=len)
def test_what_is_no_asset_file_is_refused(tmp_path, content):
    with pytest.raises(InputError):
        load(tmp_path, content)


values = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.sampled_from(["mqtt", "coil", "t1", "rack"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=400)
@given(where=st.integers(0, 3), key=st.sampled_from(KEYS), value=values)
def test_any_value_is_refused_or_written_back_unchanged(where, key, value):
    table = tomllib.loads(OVEN)
    (table, table["devices"]["rack"], *table["channels"].values())[where][key] = value
    try:
        asset = Asset.from_table(table)
    except InputError:
        return
    assert Asset.from_table(tomllib.loads(asset.to_toml())).to_table() == asset.to_table()


@given(name=st.text(min_size=1, max_size=20), unit=st.text(max_size=5))
def test_any_name_stays_text(name, unit):
    try:
        asset = Asset.from_table({"channels": {name: {"role": "input", "unit": unit}}})
    except InputError:
        assert re.search(r"[\x00-\x1f\x7f]", name)
        return
    assert tomllib.loads(asset.to_toml())["channels"] == {name: {"role": "input", "unit": asset.channels[name].unit}}


def test_the_manual_has_every_key_and_its_examples_load():
    manual = MANUAL.read_text(encoding="utf-8")
    assert [key for key in KEYS if not re.search(rf"^\|[^|]*`{key}`", manual, re.MULTILINE)] == []
    for example in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        Asset.from_table(tomllib.loads(example))
