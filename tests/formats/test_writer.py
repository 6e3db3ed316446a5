import numpy as np
import pytest
from numpy.testing import assert_array_equal

from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.formats.reader import read
from thermotwin.formats.writer import write_chunks, write_log, write_table


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("clock", [Clock(), Clock(True), Clock(True, -12600.0)])
def test_a_log_written_in_chunks_is_read_back(tmp_path, suffix, clock):
    columns = {"=t1": np.array([1 / 3, np.nan, 3, 4]), "mode": np.array([0, 1, np.nan, 0])}
    log = Log(1.7e9 * clock.dated + np.arange(4) / 4, columns, {"=t1": "°F"}, clock, states={"mode": ("idle", "heat")})
    write_log(tmp_path / f"log{suffix}", [log.rows(slice(2)), log.rows(slice(2, 4))])
    back = read(tmp_path / f"log{suffix}")
    assert_array_equal([back.time, back["=t1"], back["mode"]], [log.time, *columns.values()])
    assert (back.clock, back.states, back.units) == (clock, log.states, {"=t1 (°F)": "°F"})
    assert [path.name for path in tmp_path.iterdir()] == [f"log{suffix}"]


def test_text_that_a_spreadsheet_would_run_stays_text(tmp_path):
    write_table(tmp_path / "a.csv", {"@name": ["=1+1", "plain"], "n": [-1, 2]})
    assert (tmp_path / "a.csv").read_text() == "'@name,n\n'=1+1,-1\nplain,2\n"


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_failure_midway_leaves_the_old_file(tmp_path, name):
    def chunks():
        yield {"a": [1]}
        raise InputError("stopped")

    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match="stopped"):
        write_chunks(tmp_path / name, chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        write_table(tmp_path / "a.xlsx", {"a": [1]})
