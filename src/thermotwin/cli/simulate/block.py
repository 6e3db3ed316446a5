"""`thermotwin simulate block`"""

from typing import Annotated

import typer

from thermotwin.cli.console import Seed, remark
from thermotwin.cli.options import grouped
from thermotwin.cli.simulate._recording import Duration, Period, RecordingOptions
from thermotwin.core.errors import InputError


@grouped
def command(
    recording: RecordingOptions,
    duration: Duration = 3600.0,
    period: Period = 1.0,
    volts: Annotated[float | None, typer.Option(min=0, max=25, help="Hold every heater at this voltage.")] = None,
    setpoint: Annotated[float | None, typer.Option(metavar="°C", help="Control every zone to this.")] = None,
    ambient: Annotated[float, typer.Option(metavar="°C", min=-30, max=50, help="The air temperature.")] = 30.0,
    seed: Seed = 0,
) -> None:
    """Write the log of a simulated block of eight heated zones, with the truth beside it.

    Without --volts or --setpoint, each heater gets a new random voltage every two minutes.

    Faults: open or shorted, followed by :u1 to :u8; workpiece, detached or dead, followed by :t1 to :t8.
    """
    from thermotwin.control.period import ControlPeriod
    from thermotwin.machines.block import Block, commissioning, steady
    from thermotwin.scenarios.plants import asset_of

    block = Block(seed, ambient_c=ambient)
    if setpoint is None:
        recording.write(block, duration, period, commissioning(seed) if volts is None else steady(volts))
        return
    if volts is not None:
        raise InputError("Give --volts or --setpoint, not both.")
    control = ControlPeriod(asset_of(block.channels, "the simulated block", period))
    control.set_setpoint(setpoint)
    control.start()
    recording.write(block, duration, period, lambda time_s, readings: control.step(period, readings))
    if control.trip:
        remark(f"An interlock turned the heat off. {control.trip.evidence}")
