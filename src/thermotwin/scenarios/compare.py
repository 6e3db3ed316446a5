"""Controllers side by side on one plant, each held against what full heat, or none, could do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from thermotwin.control.catalogue import check_name
from thermotwin.control.neural import Cooperative
from thermotwin.control.period import ControlPeriod
from thermotwin.control.zones import scale_at
from thermotwin.core.arrays import Floats
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.progress import Progress, silent
from thermotwin.learners.perceptron import Training
from thermotwin.machines.machine import Machine
from thermotwin.physics.network import Simulation
from thermotwin.scenarios.loop import Run, closed_loop
from thermotwin.scenarios.plants import for_simulation, machine_of, network_of, quick_period_s

BAND_C = 0.5
MOST_ZONE_PERIODS = 2_000_000


@dataclass(frozen=True)
class Step:
    """How the worst zone answered a new set point."""

    setpoint: float
    settling_s: float  # until it stays within the band; infinite if it never does
    limit_s: float  # to reach the band with every heater fully on, or off
    overshoot: float


@dataclass(frozen=True, eq=False)
class Outcome:
    controller: str
    run: Run
    steps: tuple[Step, ...]
    chatter: float  # the command's standard deviation late in the last step
    pid_share: float | None  # for a PID with a network: its part of the drive, at the end
    training: Training | None


def compare(
    asset: Asset,
    controllers: Sequence[str],
    setpoints: Sequence[float],
    *,
    hold_s: float | None = None,
    band: float | None = None,
    machine: Callable[[], Machine] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> list[Outcome]:
    """From cold, hold each set point in turn. The plant is the asset's own model, unless `machine` makes another."""
    for name in controllers:
        check_name(name)
    if not (setpoints and np.isfinite(setpoints).all()):
        raise InputError(f"Give one or more temperatures as set points, not {list(setpoints)}.")
    hold_s = long_enough_s(asset, setpoints) if hold_s is None else hold_s
    asset = for_simulation(asset, period_s=quick_period_s(asset, hold_s))
    band = usual_band(asset) if band is None else band
    rows = hold_s / asset.period_s
    if not (rows >= 4 and rows * len(setpoints) * len(asset.heaters) <= MOST_ZONE_PERIODS and band > 0):
        raise InputError(
            f"Each set point must be held for at least 4 periods, and all zones together for at most "
            f"{MOST_ZONE_PERIODS:,}, with a band above 0. Change the hold of {hold_s:g} s, the period or the band."
        )
    rows = round(rows)
    limits_s = _limits_s(asset, setpoints, rows, band)
    changes = [((step * rows - 0.5) * asset.period_s, setpoint) for step, setpoint in enumerate(setpoints)]
    outcomes = []
    for done, name in enumerate(controllers):

        def show(task: str, share: float, done: int = done, name: str = name) -> None:
            progress(f"Simulating {name}", (done + share) / len(controllers))

        period = ControlPeriod(for_simulation(asset, name))
        plant = machine() if machine else machine_of(asset, seed=seed)
        run = closed_loop(period, plant, rows * len(setpoints) * asset.period_s, changes=changes, progress=show)
        chatter = max(float(values[-rows // 4 :].std()) for values in run.commands.values())
        learning = [zone.controller for zone in period.zones.values() if isinstance(zone.controller, Cooperative)]
        share = float(np.mean([each.pid_share for each in learning])) if learning else None
        steps = _steps(run, setpoints, limits_s, band)
        outcomes.append(Outcome(name, run, steps, chatter, share, learning[0].training if learning else None))
    return outcomes


def usual_band(asset: Asset) -> float:
    return BAND_C * scale_at(asset, next(iter(asset.heaters))).per_celsius


def long_enough_s(asset: Asset, setpoints: Sequence[float]) -> float:
    """A hold in which the slowest of the steps can settle."""
    zone, heater = network_of(asset).zones[0], next(iter(asset.heaters))
    limits = asset.channels[heater].range or (0, 1)
    starts = [zone.steady(limits[0]), *setpoints]
    slowest = max(zone.fastest_s(start, goal, limits) for start, goal in zip(starts, setpoints, strict=False))
    return round(1.5 * min(slowest, 3 * zone.time_constant) + 30 * (zone.dead_time_s + asset.period_s), -1) or 1.0


def _limits_s(asset: Asset, setpoints: Sequence[float], rows: int, band: float) -> list[float]:
    network = network_of(asset)
    low, high = network.drives(np.array([asset.channels[name].range or (0, 1) for name in asset.heaters]).T)
    ambient, gain = network.each("ambient"), network.each("gain")
    start, found = ambient + gain * low, []
    for goal in setpoints:
        up = goal > start.mean()
        simulation = Simulation(network, asset.period_s, start, (start - ambient) / gain)
        path = simulation.advance(np.tile(high if up else low, (rows, 1)))
        found.append(last_s(((goal - path) if up else (path - goal)).max(axis=1) > band, asset.period_s))
        start = np.full(len(gain), float(goal))
    return found


def last_s(outside: np.ndarray, period_s: float) -> float:
    """When the last row that is outside ends; infinite if the run ends outside."""
    return np.inf if outside[-1] else float(np.flatnonzero(outside).max(initial=-1) + 1) * period_s


def _steps(run: Run, setpoints: Sequence[float], limits_s: Sequence[float], band: float) -> tuple[Step, ...]:
    holds: list[Floats] = np.split(np.column_stack(list(run.temperatures.values())), len(setpoints))
    steps = []
    for hold, setpoint, limit_s in zip(holds, setpoints, limits_s, strict=True):
        errors = (hold - setpoint) * (1 if setpoint >= hold[0].mean() else -1)
        settling_s = last_s(np.abs(errors).max(axis=1) > band, run.time[1])
        steps.append(Step(setpoint, settling_s, limit_s, max(float(errors.max()), 0.0)))
    return tuple(steps)
