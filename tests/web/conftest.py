import socket
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import httpx
import pytest
import uvicorn
from argon2 import PasswordHasher
from live import eventually, running
from web.rig import PASSWORD, csrf_of, write_history

from thermotwin.core.asset import Asset
from thermotwin.diagnosis.learning import fit
from thermotwin.machines.block import CURRENT, HEATERS, SENSORS, Block, commissioning
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import record, roles_of
from thermotwin.web import passwords
from thermotwin.web.accounts import Accounts
from thermotwin.web.app import create_app
from thermotwin.web.roles import ROLES
from thermotwin.web.site import Site, find_machines


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    """The command line's tests, in other processes, use the real cost."""
    monkeypatch.setattr(passwords, "_hasher", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine, or while kernels compile, a status stays live and a wait goes on."""
    monkeypatch.setattr("thermotwin.historian.status.SILENT_AFTER_S", 600)
    monkeypatch.setattr("live.PATIENCE_S", 300)


@dataclass
class Dashboard:
    """A real server on loopback, with one user named after each role."""

    site: Site
    app: object
    url: str
    stack: ExitStack = field(default_factory=ExitStack)

    def stranger(self, **options):
        return self.stack.enter_context(
            httpx.Client(base_url=self.url, timeout=300, trust_env=False, verify=False, **options)
        )

    def with_token(self, role):
        token = self.site.accounts.issue(role, "token", "test", 3600, role, by="test")
        return self.stranger(headers={"Authorization": f"Bearer {token}"})

    def logged_in(self, name, password=PASSWORD):
        client = self.stranger()
        assert client.post("/login", data={"name": name, "password": password}).status_code == 303
        client.headers["X-CSRF-Token"] = csrf_of(client)
        return client


@contextmanager
def _serving(folders, accounts):
    for role in ROLES:
        accounts.add(role, PASSWORD, role, by="test")
    site = Site(find_machines(folders), accounts)
    app = create_app(site)
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="error", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        dashboard = Dashboard(site, app, f"http://127.0.0.1:{listener.getsockname()[1]}")
        try:
            eventually(lambda: server.started)
            with dashboard.stack:
                yield dashboard
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:
        yield lambda *folders: stack.enter_context(_serving(folders, Accounts(tmp_path / "accounts.db")))


@pytest.fixture
def dashboard(serve, tmp_path):
    """Of a recorded machine whose run has ended."""
    return serve(write_history(tmp_path / "oven", running=False))


@pytest.fixture(scope="session")
def block_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "block.twin"
    log = record(Block(), 5400, drive=commissioning()).log
    fit([log], temperatures=SENSORS, heaters=HEATERS, current=CURRENT, horizon=120).save(path)
    return path


@pytest.fixture(scope="session")
def loop_model(tmp_path_factory):
    path, roles = tmp_path_factory.mktemp("models") / "loop.twin", roles_of(CoolingLoop(0))
    log = record(CoolingLoop(0), 4 * 3600, 2.0).log
    fit([log], temperatures=roles.temperatures, inputs=roles.inputs, horizon=600).save(path)
    return path


def _simulated(machine, kind, **keys):
    channels = {channel.name: channel.table() | {"device": "rack"} for channel in machine.channels}
    devices = {"rack": {"type": "simulated", "machine": kind, "seed": 1}}
    return Asset.from_table({"name": kind, "devices": devices, "channels": channels} | keys)


@pytest.fixture
def heated(serve, tmp_path, block_model):
    """Of a simulated block that is heating under a live run."""
    asset = _simulated(Block, "block", speed=5.0, model=str(block_model), control={"setpoint": 60})
    with running(asset, tmp_path / "block", enable_heaters=True, start_heat=True) as history:
        eventually(lambda: history.status().heating)
        yield serve(tmp_path / "block")


@pytest.fixture
def cooled(serve, tmp_path, loop_model):
    """Of a simulated cooling loop under a live run."""
    asset = _simulated(CoolingLoop(1), "cooling-loop", period_s=2.0, speed=40.0, model=str(loop_model))
    with running(asset, tmp_path / "loop") as history:
        eventually(lambda: history.status().periods > 20)
        yield serve(tmp_path / "loop")
