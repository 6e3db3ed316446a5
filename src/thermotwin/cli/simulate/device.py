"""`thermotwin simulate device`"""

import os
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thermotwin.cli.console import Seed, remark
from thermotwin.cli.live import stop_on_signals
from thermotwin.core.errors import InputError

if TYPE_CHECKING:
    from thermotwin.devices.simulator import Simulator
    from thermotwin.machines.machine import Machine

LOOK_EVERY_S = 0.05


def command(
    machine: Annotated[
        str, typer.Argument(help="block, cooling-loop, inverter, or a FILE.toml from `tune`: its twin is served.")
    ],
    asset: Annotated[Path | None, typer.Option(help="Write an asset file for it here. It must be a new file.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The TCP port on 127.0.0.1; 0 for any free one.")] = 5020,
    rtu: Annotated[bool, typer.Option("--rtu", help="Serve Modbus RTU on a pseudo-terminal, and not TCP.")] = False,
    speed: Annotated[float, typer.Option(min=0.001, help="Times real time; inf for one period at each poll.")] = 1.0,
    period: Annotated[
        float | None, typer.Option(min=0.01, max=3600, help="The asset's period: 1 s, or a twin's own.")
    ] = None,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SECONDS", help="Switch a fault on at this time; repeatable.")
    ] = None,
    duration: Annotated[float, typer.Option(min=0, help="End after this many of its seconds.")] = float("inf"),
    seed: Seed = 0,
) -> None:
    """Serve a simulated machine as a Modbus device. Type a fault's name to switch it on or off."""
    from thermotwin.cli.options import numbers
    from thermotwin.devices.served import serve
    from thermotwin.formats.atomic import replacing
    from thermotwin.machines.machine import check_fault

    (simulated, keys), due = _machine(machine, seed), numbers(fault or [], "--fault")
    own_period = keys.pop("period_s", 1.0)
    period = period or own_period
    for name in due:
        check_fault(simulated, name)
    if asset and asset.exists():
        raise InputError(f"{asset} exists, and may hold your edits. Leave out --asset to go on using it, or remove it.")
    with (
        stop_on_signals() as stop,
        serve(simulated, transport="rtu" if rtu else "tcp", port=port, speed=speed, period_s=period) as served,
    ):
        text, simulator = served.asset(**keys).to_toml(), served.simulator
        if asset:
            with replacing(asset) as file:
                file.write(text.encode())
        print(
            f"Serving a simulated {machine} on {served.server.port if rtu else f'127.0.0.1:{served.server.port}'}",
            flush=True,
        )
        remark(f"Type a fault to switch it: {', '.join(simulated.faults)}. Ctrl-C ends it.")
        if _in_foreground():
            threading.Thread(target=_switch_typed, args=(simulator,), daemon=True).start()
        while simulator.elapsed_s < duration and not stop.is_set():
            for name in [name for name, seconds in due.items() if simulator.elapsed_s >= seconds]:
                _switch(simulator, name, on=True)
                del due[name]
            time.sleep(LOOK_EVERY_S)


def _machine(name: str, seed: int) -> tuple["Machine", dict[str, Any]]:
    """With the keys that its asset file takes over. A twin's never names the real devices or the real webhook."""
    from thermotwin.core.asset import Asset
    from thermotwin.machines.catalog import make_machine
    from thermotwin.scenarios.plants import twin_of

    if not name.lower().endswith(".toml"):
        return make_machine(name, seed), {}
    tuned = Asset.load(name)
    kept = {key: value for key, value in tuned.to_table().items() if key in ("period_s", "control")}
    return twin_of(tuned, seed), kept | {"name": f"simulated {tuned.name}"}


def _in_foreground() -> bool:
    """A background job that reads its terminal is suspended."""
    return sys.stdin is not None and (not sys.stdin.isatty() or os.name != "posix" or os.tcgetpgrp(0) == os.getpgrp())


def _switch_typed(simulator: "Simulator") -> None:
    with open(0, "rb", buffering=0, closefd=False) as lines:  # unbuffered, so that it holds no lock at exit
        for name in filter(None, (line.decode(errors="replace").strip() for line in lines)):
            try:
                _switch(simulator, name, on=name not in simulator.faults_on)
            except InputError as error:
                remark(str(error))


def _switch(simulator: "Simulator", name: str, *, on: bool) -> None:
    simulator.switch(name, on)
    print(f"{simulator.elapsed_s:.0f} s  {name} is {'on' if on else 'off'}", flush=True)
