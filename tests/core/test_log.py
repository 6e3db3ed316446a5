import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from thermotwin.core.errors import InputError
from thermotwin.core.log import Log

NEW_YEAR = 1_704_067_200
LOCAL = pd.date_range("2024-01-01 01:00", periods=3, freq="min", tz="Europe/Berlin")


@pytest.mark.parametrize(
    ("frame", "offset_s"),
    [
        (pd.DataFrame({"when": LOCAL, "t1": 1}), 3600),
        (pd.DataFrame({"t1": 1}, index=LOCAL.rename("when")), 3600),
        (pd.DataFrame({"when": LOCAL.tz_convert(None), "t1": 1}), None),
        (pd.DataFrame({"when": LOCAL.astype(str), "t1": 1}), 3600),
        (pd.DataFrame({"when": NEW_YEAR + 60 * np.arange(3), "t1": 1}), None),
        (
            pl.DataFrame({"when": list(LOCAL.to_pydatetime()), "t1": 1}).cast({"when": pl.Datetime("ms", "Etc/GMT-1")}),
            3600,
        ),
    ],
)
def test_every_kind_of_clock_gives_unix_time(frame, offset_s):
    for log in (Log.from_frame(frame, time="when"), Log.from_frame(frame)):
        assert list(log.time) == [NEW_YEAR, NEW_YEAR + 60, NEW_YEAR + 120]
        assert (log.clock.dated, log.clock.offset_s, log.channels) == (True, offset_s, ["t1"])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_values_are_cleaned_as_in_a_file(make):
    columns = {
        "t": [0, 1, 2],
        "T1 (degF)": [70.0, -9999.0, np.inf],
        "p": ["1,5", "OPEN", None],
        "mode": ["a", "b", "a"],
    }
    log = Log.from_frame(make(columns), time="t", units={"p": "kW"})
    assert_array_equal([log["t1"], log["p"], log["mode"]], [[70, np.nan, np.nan], [1.5, np.nan, np.nan], [0, 1, 0]])
    assert (log.units, log.states) == ({"T1 (degF)": "°F", "p": "kW"}, {"mode": ("a", "b")})


def test_a_later_change_to_the_frame_leaves_the_log_alone():
    frame = pd.DataFrame({"t": [0.0, 1.0], "t1": [20.0, 21.0]})
    log = Log.from_frame(frame)
    frame.loc[0, "t1"] = 99.0
    assert log["t1"][0] == 20


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ({"t": [0, 1]}, "pandas or Polars"),
        (pd.DataFrame({"t": [], "t1": []}), "empty"),
        (pd.DataFrame({"when": [0, 1], "t1": 1}), "no time column 't'"),
        (pd.DataFrame({"t": [0, 1]}), "no column of readings"),
        (pd.DataFrame({"t": [0, None, 2], "t1": 1}), "row 1"),
        (pd.DataFrame({"t": ["soon", "later"], "t1": 1}), "row 0"),
        (pd.DataFrame({"t": [3, 2, 1, 0], "t1": 1}), "oldest row first"),
        (pd.DataFrame({"t": ["01/02/2024", "01/03/2024"], "t1": 1}), "day first and month first"),
    ],
)
def test_refusals_name_the_cause(frame, cause):
    with pytest.raises(InputError, match=cause):
        Log.from_frame(frame, time="t")
