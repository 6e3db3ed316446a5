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

SPEED = 5.0  # at its own pace, the block is dull to watch
SETPOINT_C, START_C = 100.0, 85.0
PRACTICE_C = ((30.0, 70.0), (80.0, 105.0), (110.0, 130.0), (110.0, 90.0), (95.0, 100.0))  # (start, set point)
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
                )


def _learn(model: Path) -> None:
    """From a commissioning run, and from runs under control to the set points that a visitor may try."""
    from thermotwin.control.period import ControlPeriod
    from thermotwin.diagnosis.learning import fit
    from thermotwin.machines.block import CURRENT, HEATERS, SENSORS, Block, commissioning
    from thermotwin.machines.machine import record
    from thermotwin.scenarios.loop import closed_loop
    from thermotwin.scenarios.plants import block_asset

    with progress() as show:
        logs = [record(Block(), 7200, drive=commissioning(), progress=show).log]
        for seed, (start_c, setpoint_c) in enumerate(PRACTICE_C, 2):
            period, block = ControlPeriod(block_asset()), Block(seed, start_c=start_c)
            logs.append(closed_loop(period, block, 1800, changes=[(0.0, setpoint_c)], progress=show).log)
        fit(logs, temperatures=SENSORS, heaters=HEATERS, current=CURRENT, horizon=300, progress=show).save(model)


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
