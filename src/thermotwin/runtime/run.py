"""Running an asset live."""

import math
import threading

from thermotwin.core.asset import Asset
from thermotwin.core.errors import DeviceError, InputError
from thermotwin.core.request import Request
from thermotwin.devices.simulator import Simulator
from thermotwin.historian.status import Status
from thermotwin.runtime.session import Announce, Folder, Session

START_WITHIN_S, START_WITHIN_PERIODS = 30.0, 5  # heat that could not start by then does not start later by itself


def run(
    asset: Asset,
    folder: Folder,
    *,
    enable_heaters: bool = False,
    start_heat: bool = False,
    duration_s: float | None = None,
    stop: threading.Event | None = None,
    simulator: Simulator | None = None,
    announce: Announce = lambda line: None,
) -> Status:
    """Run until `stop` is set, `duration_s` of the machine's time has passed, or a replay ends.

    `announce` gets a line for each alarm. `simulator` is the machine behind the devices, if this process serves one:
    requests can then switch its faults.
    """
    if start_heat and not enable_heaters:
        raise InputError("Heat cannot start unless the heaters are enabled. Add --enable-heaters.")
    if duration_s is not None and not duration_s > 0:
        raise InputError(f"The duration must be above 0 s, not {duration_s:g}.")
    with Session(asset, folder, driven=enable_heaters, announce=announce, simulator=simulator) as session:
        loop, say = session.loop, session.notices.say
        _greet(session, asset, folder)
        starting = start_heat and not session.after_crash
        if start_heat and session.after_crash:
            say("The heat does not start by itself, because the last run did not end in good order.")
        for sample in session.periods(stop):
            starting = starting and not session.heat.was_stopped
            if starting and (session.heat.in_touch or sample.elapsed_s >= start_patience_s(asset)):
                starting = False
                say(loop.serve(Request("start", "run --start")).message)
            if round(sample.elapsed_s + asset.period_s, 9) >= (duration_s or math.inf):
                break
    if loop.sample and loop.sample.problems and not loop.heard:
        problems = "; ".join(f"{device}: {problem}" for device, problem in loop.sample.problems.items())
        raise DeviceError(f"No reading arrived ({problems}). Check the wiring with `thermotwin inspect`.")
    return loop.status(running=False)


def start_patience_s(asset: Asset) -> float:
    return max(START_WITHIN_S, START_WITHIN_PERIODS * asset.period_s)


def _greet(session: Session, asset: Asset, folder: Folder) -> None:
    say = session.notices.say
    task = "Diagnosing and recording" if asset.model else "With no model, checking limits and recording"
    say(f"{task} {asset.name} in {folder}, every {asset.period_s:g} s. Ctrl-C ends the run.")
    if session.heat.enabled:
        say(f"Heaters are enabled: `thermotwin heat start {folder}` and `thermotwin heat stop {folder}` switch them.")
    if trip := session.heat.trip:
        say(f"{trip.evidence} {trip.advice}")
