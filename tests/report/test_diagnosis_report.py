import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import thermotwin as tt
from thermotwin.core.clock import Clock
from thermotwin.core.event import Event
from thermotwin.core.log import Log
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.results import Diagnosis
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Spell, record
from thermotwin.report import notebook
from thermotwin.report.diagnosis import write_report
from thermotwin.report.findings import conclusion
from thermotwin.report.frames import to_pandas
from thermotwin.report.tables import roles_table

ODD_NAME = "</script><b id=mine>t %{y} & co"
CLOCK = Clock(dated=True, offset_s=7200)
START = 1_780_000_000.0


def event(verdict, kind, channels, raised, end=None, size=None):
    return Event(raised, verdict, kind, tuple(channels), f"Evidence on {channels[0]}.", end=end, size=size)


def sentences(*events):
    return [*map(str, conclusion(events, 100, "abcdef"))]


def test_sensors_that_fail_together_are_one_finding_and_outweigh_a_mild_overheat():
    events = [
        *(event("sensor", "open", name, 10, 20, 170) for name in "abc"),
        event("equipment", "overheating", "de", 50, size=6),
    ]
    assert sentences(*events) == ["3 sensors failed: a, b, c.", "The equipment overheated: d, e."]
    (finding,) = conclusion(events, 100, "abcdef")[0].findings
    assert finding.when == "All at once, from 10 s, for 10 s"


def test_a_dead_temperature_is_not_lost_among_many_channels_that_were_left_out():
    reasons = {f"v{n}": "unused" for n in range(100)} | {f"c{n}": "constant" for n in range(9)} | {"Temp2": "constant"}
    assert roles_table(Roles(("t",), reasons=reasons)).rows[1:] == [
        ("left out", "Temp2, c0, c1, c2, c3, c4 and 4 more (constant)"),
        ("left out", "v0, v1, v2, v3, v4, v5 and 94 more (unused)"),
    ]


def test_equipment_over_its_limit_always_leads():
    events = event("sensor", "open", "a", 10, size=170), event("equipment", "limit", "b", 50, size=0)
    assert sentences(*events) == ["The equipment passed a limit: b.", "A sensor failed: a."]


def test_a_doubt_is_a_headline_unless_a_verdict_settled_it():
    doubt = event("undetermined", "drift", "a", 10, 50)
    assert sentences(doubt) == ["One reading needs a check, sensor or equipment: a."]
    assert sentences(doubt, event("equipment", "overheating", "ab", 50)) == ["The equipment overheated: a, b."]


@pytest.fixture(scope="module")
def large():
    """A million rows with a dropout of one row, on a channel with markup in its name."""
    time = START + np.arange(1_000_000.0)
    estimate = 50 + np.sin(time / 20_000)
    reading = estimate.copy()
    reading[654_321] = 0
    dropout = replace(event("sensor", "intermittent", [ODD_NAME], time[654_321], time[654_322], -50), clock=CLOCK)
    log = Log(time, {ODD_NAME: reading, "load": estimate}, {ODD_NAME: "°C"}, CLOCK, f"{ODD_NAME}.csv")
    series = ({ODD_NAME: values} for values in (estimate, np.ones(len(time)), estimate, np.zeros(len(time), np.int8)))
    roles = Roles((ODD_NAME,), ("load",))
    return Diagnosis(log, roles, {ODD_NAME: 60}, [dropout], *series, time < START + 200_000, ["A remark."])


@pytest.fixture(scope="module")
def browse():
    """Open a page in a browser that has no network, and in another time zone than the log's."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True, timezone_id="Asia/Tokyo")
        page.set_default_timeout(120_000)
        errors = []
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        yield lambda path: page.goto(path.as_uri()) and page
        assert errors == []


def test_a_million_rows_make_a_small_report_that_shows_a_one_row_dropout(large, browse, tmp_path):
    write_report(large, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 7e6
    page = browse(tmp_path / "report.html")
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("section").first.inner_text().startswith(f"A sensor failed {ODD_NAME}")
    assert page.locator("#mine").count() == 0
    assert all(text in page.inner_text("main") for text in ("A remark.", "20% of the log"))
    assert {ODD_NAME, "unfamiliar conditions", "limit 60 °C"} <= set(page.locator(".plot text").all_text_contents())
    lowest = """plot => { const line = plot._fullData.find(trace => trace.name == 'reading');
                          return line.x[line.y.indexOf(0)] }"""
    assert page.locator(".plot").nth(1).evaluate(lowest)[:19] == CLOCK.text(large.events[0].raised)[:19].replace(
        " ", "T"
    )


@pytest.mark.parametrize("rows", [slice(1), slice(654_321, 654_323)])
def test_the_shortest_logs_get_a_report(large, tmp_path, rows):
    cut = {name: {ODD_NAME: getattr(large, name)[ODD_NAME][rows]} for name in ("estimates", "bands")}
    events = large.events if rows.start else []
    write_report(
        replace(large, log=large.log.rows(rows), unfamiliar=large.unfamiliar[rows], events=events, **cut),
        tmp_path / "r.html",
    )
    assert ("A sensor failed" if events else "No fault was found") in (tmp_path / "r.html").read_text()


def test_results_show_in_a_notebook_as_tables_and_plots(browse, tmp_path):
    log = record(CoolingLoop(1), 3600, 4, spells=[Spell("open:t_in", 3000)]).log
    monitor = tt.fit([record(CoolingLoop(0), 14400, 4).log], limits={"t_out": 65})
    notebook.attach()
    results = (log, monitor, monitor.diagnose(log), monitor.forecast(log))
    (tmp_path / "cells.html").write_text("<meta charset=utf-8>" + "".join(each._repr_html_() for each in results))
    page = browse(tmp_path / "cells.html")
    assert page.locator("table").count() == 5
    assert len(page.frames) == 4
    for frame in page.frames[1:]:
        frame.wait_for_selector("body[data-drawn] .scatterlayer path", state="attached")
    assert list(monitor.to_pandas().index) == ["t_in", "t_out"]
    assert np.array_equal(results[3].to_pandas()["t_out"]["mean"], results[3].mean["t_out"])


def test_a_notebook_gathers_many_events_into_findings(large):
    repeats = [replace(large.events[0], number=n, raised=large.events[0].raised + n) for n in range(20)]
    html = notebook.diagnosis_html(replace(large, events=repeats))
    assert "20 times from" in html.split("<iframe")[0]


def test_results_become_pandas_tables_on_the_log_s_clock(large, monkeypatch):
    frame, events = to_pandas(large)[ODD_NAME], to_pandas([*large.events, replace(large.events[0], end=None)])
    assert list(frame.columns) == ["reading", "estimate", "band", "validated", "quality"]
    assert str(frame.index[0]) == CLOCK.text(START)
    assert frame.loc[events.raised[0], "reading"] == 0
    assert events.end.isna().tolist() == [False, True]
    assert to_pandas([]).empty
    assert np.array_equal(tt.Log.from_frame(to_pandas(large.log)).time, large.log.time)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(tt.InputError, match="pip install pandas"):
        to_pandas(large)
