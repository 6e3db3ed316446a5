"""The plants that scenarios run on, each as an asset whose heaters carry their models."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from thermotwin.control.zones import process_of, rules_of, scale_at
from thermotwin.core.arrays import Floats
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.names import match
from thermotwin.core.wiring import Wiring
from thermotwin.machines.block import Block
from thermotwin.machines.machine import Channel
from thermotwin.machines.modelled import Modelled
from thermotwin.physics.network import Network

NO_LIMIT = 1e5
ENOUGH_PERIODS = 4000
TWIN_STEPS = 10  # in a period, so that a command acts when it arrives


def asset_of(channels: Iterable[Channel], name: str, period_s: float) -> Asset:
    tables = {channel.name: channel.table() for channel in channels}
    return Asset.from_table({"name": name, "period_s": float(period_s), "channels": tables})


def block_asset() -> Asset:
    return asset_of(Block.channels, "the simulated block", 1.0)


def paper_asset() -> Asset:
    """The heater paper's Eq. 31 as its own simulation takes it: linear in volts, from 0 °C."""
    process = {"gain": 26.5, "time_constant": 2150.0, "delay": 10.0, "ambient": 0.0, "noise": 0.042}
    channels = (
        Channel("t", "temperature", "°C", limit=200.0),
        Channel("u", "heater", "V", heats="t", range=(0.0, 25.0), settings={"process": process}),
    )
    return asset_of(channels, "the heater paper's plant", 0.5)


def for_simulation(asset: Asset, controller: str | None = None, period_s: float | None = None) -> Asset:
    """A copy whose supply never sags, whose disturbances are not measured, and which may lack limits."""
    control = asset.control.model_copy(update={"controller": controller or asset.control.controller})
    unmeasured: dict[str, Any] = {"feedforward": {}, "voltage": None, "full_volts": None}
    channels = {
        name: channel.model_copy(
            update={"limit": asset.limits.get(name, NO_LIMIT)}
            | ({"loop": channel.loop.model_copy(update=unmeasured)} if channel.heats else {})
        )
        for name, channel in asset.channels.items()
    }
    return asset.model_copy(update={"control": control, "channels": channels, "period_s": period_s or asset.period_s})


def network_of(asset: Asset, ambient: float | None = None) -> Network:
    """`ambient` replaces the zones' mean; the differences between them, which are their sensors' offsets, stay."""
    names, zones = list(asset.heaters), []
    if not names:
        raise InputError(f"{asset.name} has no channel whose role is heater, so there is nothing to simulate.")
    if len(set(asset.heaters.values())) < len(names):
        raise InputError(f"Heaters of {asset.name} share a sensor. To simulate them, describe them as one heater.")
    coupling = np.zeros((len(names), len(names)))
    for zone, heater in enumerate(names):
        process, settings = process_of(asset, heater), asset.channels[heater].process
        if process is None or settings is None:
            raise InputError(
                f"{heater} has no model to simulate. Run `thermotwin tune`, and paste the "
                f"[channels.{heater}.process] that it prints into the asset file."
            )
        for other, strength in settings.coupling.items():
            if other not in names or other == heater:
                raise InputError(f"channels.{heater}.process.coupling names {other!r}. Name another heater.")
            coupling[zone, names.index(other)] = strength
        zones.append(process)
    if ambient is not None:
        shift = ambient - float(np.mean([zone.ambient for zone in zones]))
        zones = [replace(zone, ambient=zone.ambient + shift) for zone in zones]
    return Network(tuple(zones), coupling)


def machine_of(
    asset: Asset, *, start: Floats | None = None, ambient: float | None = None, seed: int | None = None
) -> Modelled:
    network = network_of(asset, ambient)
    rules = [rules_of(asset, heater) for heater in asset.heaters]
    heaters = (Channel(r.heater, "heater", asset.channels[r.heater].unit, heats=r.sensor, range=r.range) for r in rules)
    sensors = (Channel(r.sensor, "temperature", scale_at(asset, r.heater).symbol, r.limit) for r in rules)
    return Modelled(network, tuple(heaters), tuple(sensors), asset.period_s, start=start, seed=seed)


def twin_of(asset: Asset, seed: int) -> Modelled:
    """The asset's zones as a machine to wire a run to. Its channels keep their settings, and none of their wiring."""
    simulated = for_simulation(asset, period_s=asset.period_s / TWIN_STEPS)
    twin, tables = machine_of(simulated, seed=seed), simulated.to_table()["channels"]
    wiring = {"limit", *(field.alias or name for name, field in Wiring.model_fields.items())}
    twin.channels = tuple(
        replace(
            channel,
            limit=asset.limits.get(channel.name),
            settings={key: value for key, value in tables[channel.name].items() if key not in wiring},
        )
        for channel in twin.channels
    )
    return twin


def quick_period_s(asset: Asset, duration_s: float) -> float:
    """The asset's period; or for a long run a longer one, still short beside the dead time."""
    dead_time_s = min(zone.dead_time_s for zone in network_of(asset).zones)
    return max(asset.period_s, min(duration_s / ENOUGH_PERIODS, dead_time_s / 5))


def usual_setpoint(asset: Asset) -> float:
    """The asset's own, or else a round one that every zone reaches with about half of its heat."""
    for given in (*(asset.channels[heater].setpoint for heater in asset.heaters), asset.control.setpoint):
        if given is not None:
            return given
    simulated, highest = for_simulation(asset), []
    for heater, zone in zip(asset.heaters, network_of(asset).zones, strict=True):
        rules = rules_of(simulated, heater)
        cold, hot = map(zone.steady, rules.range)
        highest.append(cold + min(0.5 * (hot - cold), 0.7 * (rules.limit - cold)))
    return float(round(min(highest)))


def by_heater(asset: Asset, given: float | Mapping[str, float] | None) -> dict[str, float]:
    """From one number for all zones, or numbers by heater or sensor."""
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(asset.heaters, given)
    zones = {sensor: heater for heater, sensor in asset.heaters.items()} | {name: name for name in asset.heaters}
    found = match(given, zones)
    for name in given.keys() - found.keys():
        raise InputError(f"There is no heated zone {name!r}. The heaters are: {', '.join(asset.heaters)}.")
    return {zones[found[name]]: value for name, value in given.items()}
