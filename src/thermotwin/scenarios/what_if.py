"""What an asset's heaters would do from here, on the models in its asset file."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from thermotwin.control.period import ControlPeriod
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent
from thermotwin.machines.machine import Spell
from thermotwin.scenarios.loop import Run, closed_loop
from thermotwin.scenarios.plants import by_heater, for_simulation, machine_of, quick_period_s

MOST_ZONE_PERIODS = 1_000_000


def what_if(
    asset: Asset,
    readings: Mapping[str, float] | None = None,
    *,
    setpoints: float | Mapping[str, float] | None = None,
    commands: Mapping[str, float] | None = None,
    controller: str | None = None,
    lost: Sequence[str] = (),
    load: float | Mapping[str, float] = 0.0,
    ambient: float | None = None,
    duration_s: float = 1800.0,
    progress: Progress = silent,
) -> Run:
    """Run forward from `readings`, or from cold, under the asset's interlocks. Temperatures are in its units.

    `setpoints` replace the asset's own, and a zone with none holds its command in `commands`, or stays off.
    `load` is heat drawn away, as a share of a zone's full heat. The heaters in `lost` give none.
    """
    period_s = quick_period_s(asset, duration_s)
    longest_s = MOST_ZONE_PERIODS / len(asset.heaters) * period_s
    if not period_s <= duration_s <= longest_s:
        raise InputError(
            f"A what-if on {asset.name} can last from {period_s:g} to {longest_s:.0f} s, not {duration_s}."
        )
    loads = by_heater(asset, load)
    if not all(abs(share) <= 10 for share in loads.values()):
        raise InputError("A load is a share of a zone's full heat, such as 0.2. Give one from -10 to 10.")

    asset = for_simulation(asset, controller, period_s)
    machine = machine_of(asset, start=_start(asset, readings), ambient=ambient)
    machine.draw(np.array([loads.get(heater, 0.0) for heater in asset.heaters]))
    period = ControlPeriod(asset)
    for heater, setpoint in by_heater(asset, setpoints).items():
        period.set_setpoint(setpoint, heater)
    period.assume(machine.first_commands)
    for heater, zone in period.zones.items():
        if zone.schedule is None and (command := (commands or {}).get(heater, math.nan)) > zone.rules.range[0]:
            period.set_manual(min(command, zone.rules.range[1]), heater)
    spells = [Spell(f"open:{heater}", 0) for heater in by_heater(asset, dict.fromkeys(lost, 0.0))]
    return closed_loop(period, machine, duration_s, spells=spells, progress=progress)


def _start(asset: Asset, readings: Mapping[str, float] | None) -> np.ndarray | None:
    if readings is None:
        return None
    for sensor in asset.heaters.values():
        if not abs(readings.get(sensor, math.nan)) < 1e6:
            raise InputError(f"{sensor} has no reading to start from. Give it one, or ask again when it is back.")
    return np.array([readings[sensor] for sensor in asset.heaters.values()], dtype=float)
