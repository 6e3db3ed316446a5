from typing import Annotated

import typer

from thermotwin.cli.console import Seed
from thermotwin.cli.options import grouped
from thermotwin.cli.simulate._recording import Duration, Period, RecordingOptions


@grouped
def command(
    recording: RecordingOptions,
    duration: Duration = 7200.0,
    period: Period = 0.2,
    ambient: Annotated[float, typer.Option(metavar="°C", min=-30, max=50, help="The mean air temperature.")] = 28.0,
    seed: Seed = 0,
) -> None:
    """Write the log of a train converter's simulated cooling loop, with the truth beside it.

    Equipment faults: fan, clogged-radiator, low-flow, extra-losses.

    Sensor faults: bias, drift, open, intermittent, noise or stuck, followed by :t_in or :t_out.
    """
    from thermotwin.machines.cooling_loop import CoolingLoop

    recording.write(CoolingLoop(seed, ambient), duration, period)
