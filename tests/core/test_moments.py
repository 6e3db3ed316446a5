import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.moments import parse_moment

CLOCKS = st.sampled_from([Clock(), Clock(dated=True), Clock(True, 7200), Clock(True, -12600)])


@given(st.integers(0, 4_000_000_000), CLOCKS)
def test_a_time_reads_back_as_it_is_shown(time, clock):
    assert parse_moment(clock.text(time), clock) == time


def test_a_date_with_no_zone_is_on_the_log_s_clock():
    assert parse_moment("1970-01-02", Clock(True, 7200)) == 86400 - 7200


@pytest.mark.parametrize(("text", "dated"), [("3600", True), ("noon", True), ("2026-07-24", False), ("nan", False)])
def test_other_text_is_refused_with_an_example(text, dated):
    with pytest.raises(InputError, match="write it like"):
        parse_moment(text, Clock(dated))
