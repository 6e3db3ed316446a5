import io
import time

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families
from web.rig import MARKUP, ROWS, SPIKE_ROW, START, write_history

from thermotwin.core.alarm import Alarm, Cause
from thermotwin.core.event import Quality
from thermotwin.core.request import Change
from thermotwin.historian.database import FILE_NAME
from thermotwin.historian.status import Latest

PAGES = ("/", "/trends", "/alarms", "/control", "/what-if", "/upload", "/users", "/audit", "/account")


def metrics_of(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, s.labels["machine"], s.labels.get("channel")): s.value for f in families for s in f.samples}


def test_a_trend_keeps_a_spike_of_one_row_at_every_zoom(dashboard):
    client = dashboard.with_token("viewer")
    for reach in (5, 500, 2e7):
        span = {"start": START + SPIKE_ROW - reach, "end": START + SPIKE_ROW + reach}
        trend = client.get("/api/trend", params={"channel": "t1", "points": 100} | span).json()
        assert max(trend["lines"][0]["high"]) == 85 and min(trend["lines"][0]["low"]) == 40
        assert len(trend["time"]) <= 102


def test_the_csv_has_every_row_of_the_span_and_no_formula(dashboard):
    client = dashboard.with_token("viewer")
    table = pl.read_csv(io.BytesIO(client.get("/api/readings.csv", params={"start": START + 1000}).content))
    assert table.height == ROWS - 1000 and table["t1 (°C)"].max() == 85 and table.columns[2].startswith("'=")
    assert "no channel" in client.get("/api/readings.csv", params={"channel": "t9"}).json()["detail"]


def test_users_text_stays_text_on_every_page(dashboard):
    client = dashboard.logged_in("administrator")
    client.post("/api/tokens", json={"label": MARKUP})
    for path in (*PAGES, "/alarms/1", f"/trends?machine={MARKUP}"):
        page = client.get(path).text
        assert "&lt;img" in page and "<img" not in page and "<b>" not in page, path


def test_stale_machines_say_so_and_a_damaged_one_hides_no_other(serve, tmp_path):
    folders = [
        write_history(tmp_path / "live", entries=[]),
        write_history(tmp_path / "crashed", entries=[], written=time.time() - 3600, heating=True),
        write_history(tmp_path / "ended", entries=[], running=False),
    ]
    for name in ("new", "damaged"):
        (tmp_path / name).mkdir()
    (tmp_path / "damaged" / FILE_NAME).write_text("not a database " * 100)
    client = serve(*folders, tmp_path / "new", tmp_path / "damaged").with_token("administrator")

    stale = {each["machine"]: each["stale"] for each in client.get("/api/machines").json()}
    assert stale["live"] is None and "silent for 60 min" in stale["crashed"] and "ended" in stale["ended"]
    assert "No run" in stale["new"] and "Cannot open" in stale["damaged"]
    assert {each["machine"] for each in client.get("/api/readings").json() if not each["stale"]} == {"live"}
    for machine in stale:
        for path in PAGES:
            page = client.get(path, params={"machine": machine})
            assert page.status_code == 200 and "No live data" in page.text and "All normal" not in page.text
    metrics = metrics_of(client)
    assert metrics["thermotwin_up", "live", None] == 1 and metrics["thermotwin_reading", "live", MARKUP] == 50
    assert metrics["thermotwin_up", "crashed", None] == 0 and ("thermotwin_reading", "crashed", "t1") not in metrics


def test_among_several_machines_a_change_must_name_one(serve, tmp_path):
    client = serve(*(write_history(tmp_path / name / "data", running=False) for name in "ab")).with_token("operator")
    assert client.post("/api/start").json()["detail"] == "Add ?machine= with one of: a-data, b-data."
    assert client.post("/api/start?machine=c").status_code == 404
    assert "no run is active" in client.post("/api/start?machine=a-data").json()["detail"]
    assert [alarm["machine"] for alarm in client.get("/api/alarms").json()] == ["a-data", "b-data"]


@pytest.mark.parametrize(("expected_s", "phrase"), [(540, "in about 9 min"), (None, "possible in 6 min")])
def test_the_overview_marks_an_estimate_and_gives_the_time_to_the_limit(serve, tmp_path, expected_s, phrase):
    times = {"earliest_s": 360, "expected_s": expected_s, "latest_s": None}
    forecast = {"origin": START, "leads": [0, 600], "sensors": {"t1": {"time_to_limit": times}}}
    channels = {"t1": Latest(0.0, Quality.SUBSTITUTED, estimate=41.3), MARKUP: Latest(None, Quality.MISSING, gap=2)}
    folder = write_history(tmp_path / "oven", entries=[], channels=channels, forecast=forecast)
    page = serve(folder).with_token("viewer").get("/").text
    for text in ("≈41.3", "it reads 0.0", "Device is silent", phrase, "48.7 °C"):
        assert text in page


def test_paging_reaches_every_past_alarm_and_every_change(serve, tmp_path):
    cause = Cause("limit", "high", ("t1",), "high", "Too hot.")
    alarms = [Alarm(n, cause, START + n // 3, START + 999, START + 999, "ana") for n in range(1, 131)]
    changes = [Change(START + n // 3, "ana", "setpoint", new=str(n)) for n in range(450)]
    client = serve(write_history(tmp_path / "oven", entries=alarms + changes)).with_token("administrator")

    pages = [client.get("/alarms").text]
    while "Older" in pages[-1]:
        pages.append(client.get("/alarms" + pages[-1].rpartition('class="button" href="')[2].partition('"')[0]).text)
    assert len(pages) == 3 and all("".join(pages).count(f'id="past-{n}-') == 1 for n in range(1, 131))

    seen = client.get("/api/audit").json()
    while more := client.get("/api/audit", params={"before": seen[-1]["time"]}).json():
        seen += more
    assert [int(change["new"]) for change in seen if change["machine"]] == list(reversed(range(450)))
