"""A simulated log, saved again in other ways, gives the same diagnosis."""

import numpy as np
import polars as pl
import pytest

import thermotwin as tt
from thermotwin.formats.writer import columns_of
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Spell, record

START = 1_711_843_200  # 2024-03-31
OPEN_S = (2400, 3000)


@pytest.fixture(scope="module")
def monitor():
    return tt.fit([record(CoolingLoop(0), 14400, 2.0).log])


@pytest.fixture(scope="module")
def frame():
    log = record(CoolingLoop(1), 3600, 2.0, spells=[Spell("open:t_in", *OPEN_S)]).log
    return pl.DataFrame(columns_of(log)).with_columns(pl.all().round(3))


def dated(frame, layout):
    stamps = pl.from_epoch(pl.col("time_s").cast(pl.Int64) + START).dt.to_string(layout)
    return frame.select(stamps.alias("Time"), pl.exclude("time_s"))


def in_fahrenheit(frame):
    names = [name for name in frame.columns if "°C" in name]
    return frame.with_columns(pl.col(names) * 1.8 + 32).rename({n: n.upper().replace("(°C)", "[degF]") for n in names})


def with_the_clock_set_back(frame):
    return frame.with_columns(pl.col("time_s") + 3600 * (pl.col("time_s") < 1000))


WAYS = {
    "European spreadsheet": lambda f, p: dated(f, "%d.%m.%Y %T").write_csv(p, separator=";", decimal_comma=True),
    "seconds dropped": lambda f, p: dated(f, "%m/%d/%Y %I:%M %p").write_csv(p),
    "workbook": lambda f, p: dated(f, "%F %T").write_excel(p),
    "newest first, columns reversed": lambda f, p: f.reverse().select(reversed(f.columns)).write_csv(p),
    "Fahrenheit, in capitals": lambda f, p: in_fahrenheit(f).write_csv(p),
    "long": lambda f, p: f.unpivot(index="time_s", variable_name="tag").write_csv(p),
    "clock set back": lambda f, p: with_the_clock_set_back(f).write_csv(p),
    "a gap": lambda f, p: f.filter(~pl.col("time_s").is_between(600, 1200)).write_csv(p),
    "another rate": lambda f, p: f.gather_every(3).write_csv(p),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_events_are_those_of_the_original(way, frame, monitor, tmp_path):
    WAYS[way](frame, tmp_path / "saved.dat")
    log = tt.read(tmp_path / "saved.dat")
    events, original = (monitor.diagnose(each).events for each in (log, tt.Log.from_frame(frame)))
    assert sorted((e.verdict, e.kind) for e in events) == sorted((e.verdict, e.kind) for e in original)
    (opened,) = (event for event in events if event.kind == "open")
    assert np.isclose(opened.raised - START * log.clock.dated, OPEN_S[0], rtol=0, atol=30)
