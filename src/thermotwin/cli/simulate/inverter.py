"""`thermotwin simulate inverter`"""

from thermotwin.cli.console import Seed
from thermotwin.cli.options import grouped
from thermotwin.cli.simulate._recording import Duration, Period, RecordingOptions


@grouped
def command(recording: RecordingOptions, duration: Duration = 259200.0, period: Period = 20.0, seed: Seed = 0) -> None:
    """Write the log of a train's simulated auxiliary inverter, with the truth beside it.

    It has electrical channels, status columns, a heartbeat and a rare condition: line_v < 1200.

    Faults: fan, filter, low-voltage.
    """
    from thermotwin.machines.inverter import Inverter

    recording.write(Inverter(seed), duration, period)
