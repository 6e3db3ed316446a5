"""The simulated machines by name."""

from collections.abc import Callable

from thermotwin.core.errors import InputError
from thermotwin.machines.block import Block
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.inverter import Inverter
from thermotwin.machines.machine import Machine

MACHINES: dict[str, Callable[[int], Machine]] = {"block": Block, "cooling-loop": CoolingLoop, "inverter": Inverter}


def make_machine(name: str, seed: int = 0) -> Machine:
    if name not in MACHINES:
        raise InputError(f"There is no simulated machine {name!r}. Choose from: {', '.join(MACHINES)}.")
    return MACHINES[name](seed)
