"""How an asset file's heater settings become models, controllers and interlock rules."""

import math
from dataclasses import replace
from typing import Any

from thermotwin.control.catalogue import check_name, design
from thermotwin.control.controller import Controller
from thermotwin.control.pid import Gains, Pid
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.units import Scale, scale_of
from thermotwin.physics.process import Process
from thermotwin.safety.interlock import Interlock
from thermotwin.safety.rules import Rules

STALE_PERIODS = 2.5  # by default, a slow asset may miss two polls


def scale_at(asset: Asset, heater: str) -> Scale:
    return scale_of(asset.channels[asset.heaters[heater]].unit or "°C")


def rules_of(asset: Asset, heater: str) -> Rules:
    channel, sensor = asset.channels[heater], asset.heaters[heater]
    limit = asset.channels[sensor].limit
    if limit is None:
        raise InputError(f"Heating needs a limit for every zone. Add limit = ... under [channels.{sensor}].")
    if channel.range is None or channel.off is None:
        raise InputError(f"Heating needs range = [lowest, highest] and off = ... under [channels.{heater}].")
    if channel.off > channel.range[0]:
        raise InputError(
            f"channels.{heater}: off = {channel.off:g} is above the bottom of its range, but more must mean more heat. "
            "For an output that works the other way, use a negative scale."
        )
    return _rules(asset, heater, limit, channel.range, channel.off)


def watcher_of(asset: Asset) -> Interlock:
    """For heaters that something else drives: call its `check`. Rules whose numbers the asset lacks stay silent."""
    return Interlock(
        _rules(asset, heater, asset.limits.get(sensor, math.inf), asset.channels[heater].range or (0, math.inf), 0.0)
        for heater, sensor in asset.heaters.items()
    )


def _rules(asset: Asset, heater: str, limit: float, commands: tuple[float, float], off: float) -> Rules:
    defaults = Rules(heater, asset.heaters[heater], limit, commands, off).in_unit(scale_at(asset, heater))
    slow: dict[str, Any] = {"stale_s": max(defaults.stale_s, STALE_PERIODS * asset.period_s)}
    return replace(defaults, **slow | asset.channels[heater].interlock.model_dump(exclude_none=True))


def process_of(asset: Asset, heater: str) -> Process | None:
    settings, scale = asset.channels[heater].process, scale_at(asset, heater)
    if settings is None:
        return None
    usual: dict[str, Any] = {"ambient": scale.from_celsius(Process.ambient), "noise": Process.noise * scale.per_celsius}
    return Process(**usual | settings.model_dump(exclude_none=True, exclude={"coupling"}))


def controller_of(asset: Asset, heater: str, limits: tuple[float, float]) -> Controller | None:
    """None when the asset says too little about the zone to control it."""
    name, loop, process = asset.control.controller, asset.channels[heater].loop, process_of(asset, heater)
    check_name(name)
    gains = None if loop.kp is None else Gains(loop.kp, loop.ti_s or math.inf, loop.td_s)
    if process:
        return design(process, period=asset.period_s, limits=limits, controller=name, gains=gains)
    return Pid(gains, period=asset.period_s, limits=limits) if gains and name in ("default", "pid") else None
