import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.core.clock import Clock
from thermotwin.core.forecast import Forecast, TimeToLimit, first_crossing

LEADS = np.array([0.0, 100, 200])
RISING = Forecast(
    50.0,
    LEADS,
    {"t": np.array([40.0, 50, 60])},
    {"t": np.array([40.0, 45, 50])},
    {"t": np.array([40.0, 60, 80])},
    limits={"t": 55.0},
)


def test_time_to_limit_is_where_each_curve_crosses():
    assert RISING.time_to_limit("t") == (75, 150, math.inf)
    assert RISING.time_to_limit("t", 45) == (25, 50, 100)
    assert RISING.time_to_limit("t", 30) == (0, 0, 0)


@given(st.lists(st.floats(-50, 50), min_size=3, max_size=3), st.floats(-50, 50))
def test_a_curve_stays_below_the_limit_until_its_first_crossing(curve, limit):
    time = first_crossing(LEADS, np.array(curve), limit)
    assert math.isinf(time) == (max(curve) < limit)
    assert all(value < limit for lead, value in zip(LEADS, curve, strict=True) if lead < time)
    if 0 < time < math.inf:
        assert np.interp(time, LEADS, curve) == pytest.approx(limit, abs=1e-6)


@pytest.mark.parametrize(
    ("times", "text"),
    [
        ((360, 540, 900), "in about 9 min (6 min to 15 min)"),
        ((360, 540, math.inf), "in about 9 min (6 min at the soonest)"),
        ((360, math.inf, math.inf), "not expected, but possible in 6 min"),
        ((math.inf, math.inf, math.inf), "not within the forecast"),
        ((0, 0, 0), "now"),
    ],
)
def test_time_to_limit_reads_as_a_phrase(times, text):
    assert str(TimeToLimit(*times)) == text


def test_another_unit_changes_the_numbers_but_not_the_times():
    shown = RISING.in_units({"t": "°F"}, Clock())
    assert shown.mean["t"].tolist() == [104, 122, 140]
    assert shown.limits == {"t": 131}
    assert shown.time_to_limit("t") == pytest.approx(RISING.time_to_limit("t"))


def test_a_limit_that_is_not_reached_is_null_in_json():
    sensor = json.loads(json.dumps(RISING.to_dict(), allow_nan=False))["sensors"]["t"]
    assert sensor["time_to_limit"] == {"earliest_s": 75, "expected_s": 150, "latest_s": None}
