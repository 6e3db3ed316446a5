import json
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from live import eventually
from web.rig import PASSWORD, write_history

from thermotwin.core.errors import InputError
from thermotwin.web.accounts import Accounts
from thermotwin.web.server import Listening, serve
from thermotwin.web.site import Site, find_machines


@contextmanager
def started(*arguments, cwd):
    """A verb that serves, and its address. Ctrl-C must end it cleanly."""
    command = [sys.executable, "-m", "thermotwin", *arguments, "--port=0"]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield process, re.search(r"http\S+", line)[0]
        finally:
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and "Traceback" not in errors, errors


def test_accounts_made_on_the_command_line_work_over_tls(thermotwin, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    assert thermotwin("users", "list", cwd=tmp_path).returncode == 2
    assert (
        thermotwin("users", "add", "ana", "--role=administrator", input=PASSWORD + "\n", cwd=tmp_path).returncode == 0
    )
    token = thermotwin("users", "token", "ana", cwd=tmp_path).stdout.strip()
    write_history(tmp_path / "oven")
    certify = (
        "req -x509 -newkey ed25519 -nodes -keyout k.pem -out c.pem -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *certify.split()], cwd=tmp_path, check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=tmp_path / "c.pem")
    with (
        started("serve", "oven", "--tls-cert=c.pem", "--tls-key=k.pem", cwd=tmp_path) as (_, url),
        httpx.Client(base_url=url, verify=trust, timeout=120, trust_env=False) as client,
    ):
        cookie = client.post("/login", data={"name": "ana", "password": PASSWORD}).headers["set-cookie"]
        assert cookie.startswith("__Host-") and "Secure" in cookie
        client.headers["Authorization"] = f"Bearer {token}"
        assert client.get("/api/readings").json()[0]["reading"] == 40
        listed = json.loads(thermotwin("users", "list", "--json", cwd=tmp_path).stdout)["credentials"]
        thermotwin("users", "revoke", next(each["id"] for each in listed if each["kind"] == "token"), cwd=tmp_path)
        assert client.get("/api/readings").status_code == 401


def test_serving_refuses_what_is_unsafe_or_mistaken(tmp_path):
    site = Site(find_machines([tmp_path]), Accounts(tmp_path / "accounts.db"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for listening, reason in (
            (Listening("0.0.0.0", 0), "in the clear"),
            (Listening(port=0, names=["*"]), "one host name"),
            (Listening(port=0, certificate=tmp_path / "none.pem"), "PEM"),
            (Listening(port=taken.getsockname()[1]), "another --port"),
        ):
            with pytest.raises(InputError, match=reason):
                serve(site, listening, ready=pytest.fail)
    with pytest.raises(InputError, match="not a folder"):
        find_machines([tmp_path / "typo"])


def test_the_live_demo_heats_a_machine_and_stops_everything_on_ctrl_c(tmp_path):
    with started("demo", "--live", cwd=tmp_path) as (process, url):
        name, password = re.search(r"as (\S+) with the password (\S+)", process.stdout.readline()).groups()
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            client.post("/login", data={"name": name, "password": password})
            eventually(lambda: client.get("/api/readings").json())
            eventually(lambda: client.get("/api/readings").json()[0]["estimate"])
            assert client.get("/api/machines").json()[0]["faults"]
    with pytest.raises(httpx.ConnectError):
        httpx.get(url, trust_env=False)
    assert not list(tmp_path.iterdir())
