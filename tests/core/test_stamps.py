import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.core.stamps import dated_seconds


@given(st.lists(st.text("0123456789", max_size=9), min_size=1, max_size=30))
def test_fractions_of_any_length_can_share_a_column(fractions):
    stamps = pl.Series([f"1970-01-01 00:00:01.{digits}".removesuffix(".") for digits in fractions])
    assert dated_seconds(stamps, "ymd") == pytest.approx([float(f"1.{digits}") for digits in fractions], abs=1.1e-6)
