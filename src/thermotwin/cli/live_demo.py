"""`thermotwin demo --live`: a simulated machine on Modbus, its run and its dashboard."""

import secrets
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from thermotwin.cli.console import progress, remark
from thermotwin.core.errors import InputError

SPEED = 5.0  # the block takes half an hour to warm up
SETPOINT_C, START_C = 100.0, 85.0
USER = "demo"


def run_live_demo(port: int) -> None:
    """Until Ctrl-C. Everything that it writes is in a temporary folder."""
    from thermotwin.devices.served import serve
    from thermotwin.machines.block import Block
    from thermotwin.runtime.run import run
    from thermotwin.web.accounts import Accounts

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="thermotwin-demo-") as temporary:
        data, accounts, model = (Path(temporary, name) for name in ("block", "accounts.db", "block.twin"))
        data.mkdir()
        password = secrets.token_urlsafe(12)
        Accounts(accounts).add(USER, password, "administrator", by="(demo)")
        with _dashboard(data, accounts, port) as (greeting, ended):
            remark("Learning a simulated block of eight heated zones. The first run also compiles the numerical code.")
            _learn(model)
            with serve(Block(seed=1, start_c=START_C), speed=SPEED) as served:
                asset = served.asset(name="Heater block", model=model, control={"setpoint": SETPOINT_C})
                print(f"{greeting}Log in as {USER} with the password {password}")
                print(
                    f"The simulated machine runs {SPEED:g} times faster than life. Try a fault on the Control page.",
                    flush=True,
                )
                run(
                    asset,
                    data,
                    enable_heaters=True,
                    start_heat=True,
                    stop=ended,
                    simulator=served.simulator,
                    announce=remark,
                )


def _learn(model: Path) -> None:
    from thermotwin.diagnosis.learning import fit
    from thermotwin.machines.block import CURRENT, HEATERS, SENSORS, Block, commissioning
    from thermotwin.machines.machine import record

    with progress() as show:
        log = record(Block(), 3 * 3600, drive=commissioning(), progress=show).log
        fit([log], temperatures=SENSORS, heaters=HEATERS, current=CURRENT, horizon=300, progress=show).save(model)


@contextmanager
def _dashboard(data: Path, accounts: Path, port: int) -> Iterator[tuple[str, threading.Event]]:
    """`thermotwin serve` in a process of its own: its first line, and an event for when it ends."""
    command = [sys.executable, "-P", "-m", "thermotwin", "serve", str(data), f"--accounts={accounts}", f"--port={port}"]
    ended = threading.Event()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            if not (greeting := server.stdout.readline()):
                raise InputError("The dashboard did not start. Choose another --port.")
            threading.Thread(target=lambda: (server.wait(), ended.set()), daemon=True).start()  # type: ignore[func-returns-value]
            yield greeting, ended
        finally:
            server.terminate()
