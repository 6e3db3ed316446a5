"""Through the API to a live run, and back."""

import io
from functools import partialmethod

import pytest
from live import eventually
from web.rig import write_history

from thermotwin.formats.writer import csv_bytes
from thermotwin.historian.history import History
from thermotwin.historian.writer import HistoryWriter
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Spell, record
from thermotwin.web import uploads


def state_of(client):
    return client.get("/api/machines").json()[0]


def test_set_points_profiles_and_stops_are_checked_applied_and_audited(heated):
    client = heated.logged_in("operator")
    refused = client.post("/api/setpoint", json={"value": 500})
    assert refused.status_code == 409 and "150" in refused.json()["detail"]
    for body in ({"value": True}, {"value": "70"}, {"value": 70, "zones": "t1"}):
        assert client.post("/api/setpoint", json=body).status_code == 422
    client.post("/api/setpoint", json={"value": 70, "zone": "t2"}).raise_for_status()
    client.post("/api/profile", json={"zone": "u3", "segments": [{"setpoint": 65, "soak_s": 600}]}).raise_for_status()
    client.post("/api/stop").raise_for_status()
    eventually(lambda: state_of(client)["state"] == "heat off")
    zones = state_of(client)["zones"]
    assert [zones[heater]["target"] for heater in ("u1", "u2", "u3")] == [60, 70, 65] and zones["u1"]["command"] == 0
    trail = heated.with_token("administrator").get("/api/audit").json()
    mine = [
        (c["action"], c["old"], c["new"]) for c in trail if c["who"] == "operator" and c["machine"] and c["applied"]
    ]
    assert ("setpoint", "60", "70") in mine and ("stop", "on", "off") in mine


def test_a_request_that_no_run_takes_up_expires_and_is_never_applied(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(History, "submit", partialmethod(History.submit, expiry_s=0.1))
    folder = write_history(tmp_path / "oven")
    answer = serve(folder).with_token("operator").post("/api/start")
    assert answer.status_code == 409 and answer.json()["detail"].startswith("Expired")
    with HistoryWriter(folder) as writer:
        assert writer.take_requests() == []


def test_a_what_if_starts_from_the_present_and_changes_nothing(heated):
    viewer, operator = heated.with_token("viewer"), heated.with_token("operator")

    def end_of(**question):
        return viewer.post("/api/what-if", json=question).raise_for_status().json()["sensors"]["t1"]["mean"][-1]

    assert end_of() == pytest.approx(60, abs=0.5) and end_of(setpoint=80, controller="pid") == pytest.approx(80, abs=2)
    assert end_of(lost=["u1", "u2", "u3"], seconds=120) < end_of(seconds=120) - 1
    assert state_of(viewer)["zones"]["u1"]["target"] == 60
    operator.post("/api/stop")
    eventually(lambda: state_of(viewer)["state"] == "heat off")
    assert end_of(seconds=7200) < 40


def test_a_what_if_with_more_load_runs_hotter(cooled):
    def outlook(**inputs):
        return cooled.with_token("viewer").post("/api/what-if", json={"inputs": inputs})

    power = record(CoolingLoop(0), 3600).log["power"]
    idle, busy = (outlook(power=float(level)).json()["sensors"]["t_out"] for level in (power.min(), power.max()))
    assert busy["mean"][-1] > idle["mean"][-1] + 5 and busy["low"][-1] < busy["mean"][-1] < busy["high"][-1]
    assert "not an input" in outlook(t_in=1.0).json()["detail"]


def test_an_upload_gives_its_owner_a_sandboxed_report(cooled):
    log = record(CoolingLoop(3), 3600, 2.0, spells=[Spell("open:t_in", 1800)]).log
    client = cooled.logged_in("operator")
    made = client.post("/api/reports", files={"log": ("../../--help.csv", b"".join(csv_bytes([log])))})
    assert made.status_code == 201, made.text
    assert ("sensor", ["t_in"]) in [(event["verdict"], event["channels"]) for event in made.json()["events"]]
    report = client.get(made.json()["url"])
    assert "t_in" in report.text and report.headers["content-security-policy"].startswith("sandbox allow-scripts")
    assert "allow-same-origin" not in report.headers["content-security-policy"]
    assert cooled.logged_in("administrator").get(made.json()["url"]).status_code == 404


def test_a_bad_upload_says_why_and_a_slow_or_large_one_is_cut_off(dashboard, monkeypatch):
    client, junk = dashboard.with_token("operator"), ("notes.csv", b"nothing here")
    assert "no model" in client.post("/api/reports", files={"log": junk}).json()["detail"]
    assert "notes.csv" in client.post("/api/reports", files={"log": junk, "healthy": junk}).json()["detail"]
    monkeypatch.setattr(uploads, "LONGEST_S", 0.001)
    assert "too long" in client.post("/api/reports", files={"log": junk, "healthy": junk}).json()["detail"]
    large = ("large.csv", io.BytesIO(bytes(uploads.MOST_UPLOAD_MB * 10**6)))
    assert client.post("/api/reports", files={"log": large}).status_code == 413
