"""A damaged model is refused when it loads: it never gives a wrong answer, crashes a kernel or hangs."""

import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thermotwin as tt
from thermotwin.formats import model_file
from thermotwin.formats.model_file import CHECKSUM, INDEX
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import record


@pytest.fixture(scope="module")
def log():
    return record(CoolingLoop(0), 7200, 10.0).log


@pytest.fixture(scope="module")
def saved(log, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "sound.twin"
    tt.fit(log, horizon=120).save(path)
    return path


@pytest.fixture
def members(saved):
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load(saved, members, *, sealed=False):
    """`sealed`: with a checksum that fits, so that only the model's own checks are left."""
    path = saved.with_name("changed.twin")
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | ({CHECKSUM: model_file.checksum(members)} if sealed else {})).items():
            archive.writestr(name, content)
    return tt.load(path)


def edited(members, change):
    index = json.loads(members[INDEX])
    change(index)
    return members | {INDEX: json.dumps(index).encode()}


def with_array(members, path, change):
    name = json.loads(members[INDEX])["model"]
    for key in path.split("."):
        name = name[int(key) if key.isdigit() else key]
    np.save(buffer := io.BytesIO(), change(np.load(io.BytesIO(members[name]))))
    return members | {name: buffer.getvalue()}


def test_a_model_comes_back_as_the_same_bytes_however_it_was_zipped(saved, members, tmp_path):
    load(saved, dict(reversed(members.items()))).save(tmp_path / "again.twin")
    assert (tmp_path / "again.twin").read_bytes() == saved.read_bytes()


@given(share=st.floats(0, 1, exclude_max=True))
def test_a_file_that_is_cut_short_is_refused(saved, share):
    content = saved.read_bytes()
    (path := saved.with_name("short.twin")).write_bytes(content[: int(share * len(content))])
    with pytest.raises(tt.InputError, match="damaged"):
        tt.load(path)


@given(at=st.integers(-6000, 200) | st.integers(0, 10**7), bits=st.integers(1, 255))
def test_a_flipped_byte_is_refused_or_changes_nothing(saved, at, bits):
    """Half of them fall in the zip's own headers, where some bytes, such as a date, mean nothing."""
    content = bytearray(saved.read_bytes())
    content[at % len(content)] ^= bits
    (path := saved.with_name("flipped.twin")).write_bytes(content)
    try:
        monitor = tt.load(path)
    except tt.InputError:
        return
    monitor.save(path)
    assert path.read_bytes() == saved.read_bytes()


def test_an_edit_that_leaves_a_plausible_model_is_refused(saved, members):
    low, high = (json.loads(members[INDEX])["model"]["forecaster"]["tracker"][key] for key in ("jump_c", "usual_c"))
    for changed in (
        edited(members, lambda index: index["model"].update(rows=5)),
        members | {low: members[high], high: members[low]},
        with_array(members, "validators.0.sensors.weights", lambda weights: 2 * weights),
        {name: content for name, content in members.items() if name != CHECKSUM},
    ):
        with pytest.raises(tt.InputError, match="changed after it was saved"):
            load(saved, changed)


@pytest.mark.parametrize("change", [lambda a: a[None], lambda a: a.astype(object), lambda a: np.zeros(a.shape, "U1")])
def test_an_array_of_another_rank_or_type_is_refused_or_harmless(saved, members, log, change):
    for name in (name for name in members if name.endswith(".npy")):
        np.save(buffer := io.BytesIO(), change(np.load(io.BytesIO(members[name]))))
        try:
            monitor = load(saved, members | {name: buffer.getvalue()}, sealed=True)
        except tt.InputError:
            continue
        np.testing.assert_equal(monitor.forecast(log).mean, tt.load(saved).forecast(log).mean)


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("validators.0.columns", lambda a: a + 10**6),
        ("validators.0.sensors.target", lambda a: a - 1),
        ("validators.0.sensors.weights", lambda a: a[..., :-1]),
        ("validators.0.sensors.weights", lambda a: a * np.nan),
        ("validators.0.normal.views", lambda a: a[:-1]),
        ("forecaster.predictor.sensors.0.blend.forest.child", lambda a: a + 10**6),
        ("forecaster.predictor.sensors.0.blend.slopes", lambda a: a * np.nan),
        ("forecaster.response.slopes", lambda a: a * np.nan),
        ("forecaster.tracker.usual_c", lambda a: a * np.nan),
    ],
)
def test_what_a_kernel_relies_on_is_checked_even_behind_a_sound_checksum(saved, members, path, change):
    load(saved, with_array(members, path, lambda a: a), sealed=True)
    with pytest.raises(tt.InputError, match="damaged"):
        load(saved, with_array(members, path, change), sealed=True)


@pytest.mark.parametrize(
    "index", [b"", b"[]", b"null", b"{}", b"\xff", b"[" * 100_000], ids=lambda index: repr(index[:4])
)
def test_an_index_that_is_no_index_is_refused(saved, members, index):
    with pytest.raises(tt.InputError, match="damaged"):
        load(saved, members | {INDEX: index}, sealed=True)


@pytest.mark.parametrize("change", [{"rows": "many"}, {"validators": []}, {"roles": None}, {"@": "Popen"}, {"new": 1}])
def test_a_model_that_breaks_its_schema_is_refused(saved, members, change):
    with pytest.raises(tt.InputError, match="damaged"):
        load(saved, edited(members, lambda index: index["model"].update(change)), sealed=True)


def test_sizes_that_would_fill_the_memory_are_refused(saved, members, monkeypatch):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    with pytest.raises(tt.InputError, match="cut short"):
        load(saved, members | {"0.npy": buffer.getvalue()}, sealed=True)
    monkeypatch.setattr(model_file, "MOST_BYTES", 1000)
    with pytest.raises(tt.InputError, match="unpacks to more"):
        tt.load(saved)


def test_a_newer_version_is_refused_as_such_whatever_it_holds(saved, members):
    newer = edited(members, lambda index: index.update(version=model_file.VERSION + 1, model="unknown"))
    with pytest.raises(tt.InputError, match="newer thermotwin"):
        load(saved, newer)
