import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.core.log import Log
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.results import Diagnosis
from thermotwin.report.sketch import MOST_BUCKETS, Sketch
from thermotwin.report.thinning import thin


@given(st.integers(3, 50_000), st.integers(1, 300), st.integers(0, 2**32 - 1))
def test_a_peak_a_dropout_and_a_missing_row_survive(rows, buckets, seed):
    random = np.random.default_rng(seed)
    values = random.normal(50, 1, rows)
    marked = random.choice(rows, 3, replace=False)
    values[marked] = 99, 0, np.nan
    kept = thin(values, buckets=buckets)
    assert {*marked, 0, rows - 1} <= set(kept)
    assert len(kept) <= 3 * buckets + 2
    assert (np.diff(kept) > 0).all()


def chunk(time, readings, unfamiliar):
    flat = {"t": np.full(len(time), 50.0)}
    return Diagnosis(Log(time, {"t": readings}), Roles(("t",)), {}, [], flat, flat, flat, {}, unfamiliar, [])


def test_a_sketch_of_many_chunks_stays_small_and_even_and_keeps_every_dropout():
    time = np.arange(2_000_000.0)
    readings = np.random.default_rng(0).normal(50, 1, len(time))
    dropouts = np.arange(17, len(time), 9973)
    readings[dropouts] = 0
    unfamiliar = (time >= 500_000) & (time < 700_000)
    sketch = Sketch()
    for rows in np.array_split(np.arange(len(time)), 40):
        sketch.add(chunk(time[rows], readings[rows], unfamiliar[rows]))

    kept_time, kept, *_ = sketch.traces["t"].series()
    assert np.array_equal(kept_time[kept == 0], dropouts)
    assert len(kept) < 4 * MOST_BUCKETS
    counts, _ = np.histogram(kept_time, 10)
    assert counts.max() < 2 * counts.min()
    assert np.allclose(sketch.unfamiliar_stretches(), [(500_000, 700_000)], atol=2 * sketch.width)


def test_a_pause_in_the_log_breaks_the_line():
    time = np.r_[0:100, 5000:5100].astype(float)
    sketch = Sketch()
    sketch.add(chunk(time, np.ones(200), np.zeros(200, bool)))
    assert np.flatnonzero(np.isnan(sketch.traces["t"].series()[1])).tolist() == [100]
