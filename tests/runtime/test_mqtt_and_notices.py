"""Against a real Mosquitto and a real HTTP server, both on loopback."""

import getpass
import json
import math
import os
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live import alarm_of, asset_of, eventually, running
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from thermotwin.core.errors import DeviceError, InputError
from thermotwin.core.gap import Gap
from thermotwin.devices.mqtt import parse
from thermotwin.runtime.run import run

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
TOO_HOT = {"t1": {"limit": 10}}  # the simulated block starts at 30 °C
BLOCK = {"type": "simulated", "machine": "block"}


class Broker:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder, self.process, self.clients = folder, None, []
        self.device = {"type": "mqtt", "host": "127.0.0.1", "port": self.port}

    def start(self, *settings):
        lines = [
            f"user {getpass.getuser()}",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.process = subprocess.Popen([MOSQUITTO, "-c", self.folder / "mosquitto.conf"], stderr=subprocess.DEVNULL)
        eventually(self.listening)

    def listening(self):
        with socket.socket() as caller:
            return caller.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        while self.clients:
            self.clients[-1].disconnect()
            self.clients.pop().loop_stop()
        if self.process:
            self.process.kill()
            self.process.wait()

    def client(self):
        """A client, and the messages that it has heard by topic."""
        client, heard, subscribed = Client(CallbackAPIVersion.VERSION2), {}, threading.Event()
        client.on_message = lambda _, __, message: heard.setdefault(message.topic, []).append(message.payload)
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", 1)
        client.loop_start()
        eventually(subscribed.is_set)
        self.clients.append(client)
        return client, heard


@pytest.fixture
def broker(tmp_path):
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    broker = Broker(tmp_path)
    yield broker
    broker.stop()


def read_as(history, client, messages, expected):
    def arrived():
        for topic, payload in messages.items():
            client.publish(topic, payload)
        return {name: latest.reading for name, latest in history.status().channels.items()} == expected

    eventually(arrived)


def test_readings_arrive_go_stale_and_return_after_the_broker_restarts(broker, tmp_path):
    broker.start()
    client, _ = broker.client()
    client.publish("stored", "99", qos=1, retain=True).wait_for_publish()
    channels = {"a": {"topic": "plain", "scale": 0.1}, "b": {"topic": "json", "field": "t.0"}, "c": {"topic": "stored"}}
    asset = asset_of(broker.device | {"stale_s": 2}, channels, period_s=0.05)
    with running(asset, tmp_path / "data") as history:
        read_as(history, client, {"plain": b"\xff", "json": "[" * 9999}, {"a": None, "b": None, "c": None})
        read_as(history, client, {"plain": "215", "json": '{"t": [7.5]}'}, {"a": 21.5, "b": 7.5, "c": None})
        broker.stop()
        alarm_of(history, "device_lost")
        eventually(lambda: history.status().channels["a"].reading is None)
        broker.start()
        read_as(history, broker.client()[0], {"plain": "300", "json": '{"t": [8]}'}, {"a": 30, "b": 8, "c": None})
        assert math.isnan(history.trend(["c"], *history.span(), 1).series["c"]["reading"].high[0])


def test_a_message_is_as_old_as_its_own_time(broker, tmp_path):
    broker.start()
    channels = {name: {"topic": name, "field": "v", "time_field": "at"} for name in ("old", "new")}
    messages = {"old": '{"v": 1, "at": "2020-01-01T00:00:00Z"}', "new": json.dumps({"v": 2, "at": 1000 * time.time()})}
    with running(asset_of(broker.device | {"stale_s": 600}, channels, period_s=0.05), tmp_path / "data") as history:
        read_as(history, broker.client()[0], messages, {"old": None, "new": 2})


def test_an_alarm_waits_for_the_broker_across_a_restart_of_the_run(broker, tmp_path):
    asset = asset_of(BLOCK, TOO_HOT, period_s=0.05, devices={"rack": BLOCK, "out": broker.device | {"publish": "oven"}})
    run(asset, tmp_path / "data", duration_s=0.2)
    broker.start()
    _, heard = broker.client()
    with running(asset, tmp_path / "data"):
        eventually(lambda: {"oven/alarms", "oven/readings"} <= heard.keys())
    (notice,) = map(json.loads, heard["oven/alarms"])
    assert (notice["news"], notice["alarm"]["kind"]) == ("raised", "high_limit")
    assert json.loads(heard["oven/readings"][0])["values"]["t1"] == pytest.approx(30, abs=0.5)
    eventually(lambda: heard["oven/status"] == [b"online", b"offline"])


def test_tls_and_a_password_that_is_never_stored(broker, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, cert, passwords = (tmp_path / name for name in ("key.pem", "cert.pem", "passwords"))
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject], check=True, capture_output=True
    )
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", passwords, "oven", "the-right-one"], check=True, capture_output=True
    )
    broker.start(f"certfile {cert}", f"keyfile {key}", f"password_file {passwords}")
    device = broker.device | {"tls": True, "username_env": "TEST_USER", "password_env": "TEST_PASSWORD", "publish": "o"}

    def says(expected, **keys):
        echo = {"t": {"topic": "o/readings", "field": "time"}}  # it hears what it publishes
        with running(asset_of(device | keys, echo, period_s=0.05), tmp_path / "data") as history:
            eventually(lambda: expected in (history.status().devices["rack"] or "all is well"))

    monkeypatch.setenv("TEST_USER", "oven")
    with pytest.raises(InputError, match="TEST_PASSWORD"):
        says("")
    monkeypatch.setenv("TEST_PASSWORD", "the-right-one")
    says("all is well", ca_file=str(cert))
    assert not any(b"the-right-one" in file.read_bytes() for file in (tmp_path / "data").iterdir())
    with pytest.raises(DeviceError):
        says("certificate verify failed")
    monkeypatch.setenv("TEST_PASSWORD", "a-wrong-one")
    with pytest.raises(DeviceError, match="Not authorized"):
        says("Not authorized", ca_file=str(cert))


documents = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["v", "at", "0"]), inner),
)


@settings(max_examples=300)
@given(
    payload=st.binary(max_size=20) | documents.map(lambda document: json.dumps(document).encode()),
    which=st.integers(0, 2),
)
def test_any_payload_is_a_number_or_no_reading(payload, which):
    keys = [{}, {"field": "v.0"}, {"field": "v", "time_field": "at"}][which]
    asset = asset_of({"type": "mqtt", "host": "127.0.0.1"}, {"t": {"topic": "t"} | keys})
    if found := parse(payload, asset.channels["t"], asset.devices["rack"]):
        assert math.isfinite(found[0].value) == (found[0].gap == Gap.NONE)


def test_a_webhook_is_retried_until_it_takes_the_notice_and_then_left_alone(tmp_path, monkeypatch):
    statuses, posts = [500], []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), statuses[-1]
            self.send_response(status)
            self.end_headers()
            posts.append((status, self.headers["Authorization"], body))

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TEST_URL", f"http://127.0.0.1:{server.server_port}/hook")
        monkeypatch.setenv("TEST_TOKEN", "token")
        channels = TOO_HOT | {"t2": {"limit": 10, "alarm": {"priority": "low"}}}
        webhook = {"url_env": "TEST_URL", "token_env": "TEST_TOKEN", "priority": "high"}
        asset = asset_of(BLOCK, channels, period_s=0.05, webhook=webhook)
        with running(asset, tmp_path):
            eventually(lambda: len(posts) >= 2)
        statuses.append(204)
        with running(asset, tmp_path):
            eventually(lambda: posts[-1][0] == 204)
        run(asset, tmp_path, duration_s=0.3)
        server.shutdown()
    assert [status for status, _, _ in posts].count(204) == 1
    assert {(token, body["id"]) for _, token, body in posts} == {("Bearer token", posts[0][2]["id"])}
    assert "t1 reads" in posts[0][2]["text"]
