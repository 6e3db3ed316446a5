import pytest

from thermotwin.cli.destinations import check_destination
from thermotwin.core.errors import InputError
from thermotwin.formats.atomic import replacing


@pytest.mark.parametrize("name", ["history.sqlite", "may.csv.gz", "june.dat", "may.csv"])
def test_nothing_in_a_folder_being_read_is_replaced_but_an_earlier_result(tmp_path, name):
    (tmp_path / name).touch()
    (tmp_path / "model.twin").touch()
    check_destination(tmp_path / "model.twin", [tmp_path])
    with pytest.raises(InputError, match="being read"):
        check_destination(tmp_path / name, [tmp_path])


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_known_by_another_name(tmp_path, link):
    (log := tmp_path / "log.csv").touch()
    getattr(tmp_path / "other.csv", link)(log)
    with pytest.raises(InputError, match="being read"):
        check_destination(tmp_path / "other.csv", [log])


def test_a_replaced_file_keeps_its_mode_however_long_its_name(tmp_path):
    (path := tmp_path / ("n" * 255)).touch(0o600)
    mode = path.stat().st_mode
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", mode)


@pytest.mark.parametrize("name", ["n" * 300, "no-folder/file", "."])
def test_an_impossible_place_is_one_error(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"), replacing(tmp_path / name):
        pass
    assert not list(tmp_path.iterdir())
