import contextlib
import gzip
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from thermotwin.core.errors import InputError
from thermotwin.formats.reader import read
from thermotwin.models.overview import overview
from thermotwin.models.suggest import suggest_roles

LAYOUTS = [
    "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d/%m/%Y %H:%M:%S",
    "%d-%b-%Y %H:%M:%S", "%b %d %Y %H:%M:%S", "%Y/%m/%d %H:%M:%S:000", "%Y%m%d%H%M%S", "%a %d %B %Y %H:%M:%S UTC",
    "%Y年%m月%d日 %H:%M:%S", "%Y-%m-%d_%H-%M-%S", "%a %b %d %H:%M:%S %Y",
]  # fmt: skip
CELLS = [
    "", " ", "time", "Date", "tag", "value", "T1 (C)", "ms", "°C", "1", "-2.5", "1,5", "1.234,5", "1e400", "nan",
    "on", '"', '"a\nb"', "*", "^a$", "10:00", "25:61:61", "2024-01-02", "01/02/2024 10:00", "31/31/2024 10:00",
    "9" * 30, "0000-00-00 00:00:00", "5 Mar 2024 1:00 PM EST", "\0", "٣", "interval 0 s", "Year", "45000.25",
    "OPEN", "1700000000",
]  # fmt: skip


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "log"


def reads_or_refuses(path, content, **options):
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        log = read(path, remark=lambda _: None, **options)
        assert len(log) and np.isfinite(log.time).all()
        assert all(len(values) == len(log) and not np.isinf(values).any() for values in log.columns.values())
        assert overview(log, None)["rows"] == len(log)
        assert suggest_roles(log).temperatures


@given(
    start=st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)).map(lambda t: t.replace(microsecond=0, tzinfo=UTC)),
    values=st.lists(st.floats(-99, 900).map(lambda value: round(value, 2)), min_size=30, max_size=30),
    layout=st.sampled_from(LAYOUTS),
    marks=st.sampled_from([",.", ";,", ";.", "\t,", "\t.", "|."]),
    preamble=st.sampled_from(["", "Oven 4\n\n", "Serial{0}4711\nStart{0}2024-01-02 10:00\n"]),
    newest_first=st.booleans(),
)
def test_a_log_survives_any_usual_way_of_saving_it(path, start, values, layout, marks, preamble, newest_first):
    moments = [start + timedelta(seconds=7001 * i) for i in range(30)]
    cells = [f"{value:.2f}".replace(".", marks[1]) for value in values]
    lines = [f"{moment:{layout}}{marks[0]}{cell}\n" for moment, cell in zip(moments, cells, strict=True)]
    text = preamble.format(marks[0]) + f"Time{marks[0]}T1\n" + "".join(lines[:: -1 if newest_first else 1])
    path.write_text(text, encoding="utf-8")
    log = read(path)
    assert_allclose(log.time, [moment.timestamp() for moment in moments], rtol=0, atol=1e-5)
    assert_array_equal(log["T1"], values)


@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS) | st.text(max_size=4), max_size=4), max_size=8),
    separator=st.sampled_from(",;\t "),
    options=st.sampled_from(
        [{}, {}, {}, {"header": 0}, {"header": 2}, {"interval": 1}, {"time": "time"}, {"tag": "tag"}]
    ),
)
def test_any_table_is_read_or_refused(path, rows, separator, options):
    reads_or_refuses(path, "\n".join(separator.join(row) for row in rows).encode(errors="replace"), **options)


def _samples():
    frame = pl.DataFrame(
        {"time": [f"0{i // 6 + 1}/02/2024 1{i // 2}:00" for i in range(12)], "tag": ["a", "b"] * 6, "value": range(12)}
    )
    parquet, workbook = io.BytesIO(), io.BytesIO()
    frame.write_parquet(parquet)
    frame.write_excel(workbook)
    text = frame.write_csv().encode()
    return [
        text,
        frame.drop("tag").write_csv().encode(),
        gzip.compress(text, mtime=0),
        parquet.getvalue(),
        workbook.getvalue(),
    ]


@given(
    st.integers(0, 4), st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 3), st.binary(max_size=3)), max_size=4)
)
def test_a_damaged_file_is_read_or_refused(path, which, edits):
    content = bytearray(_samples()[which])
    for place, length, replacement in edits:
        content[place % len(content) : place % len(content) + length] = replacement
    reads_or_refuses(path, bytes(content))
