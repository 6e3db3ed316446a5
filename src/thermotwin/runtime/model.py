"""A saved monitor, fitted to an asset's channel names, units and limits."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.names import listed, match
from thermotwin.core.units import TEMPERATURE_SCALES, convert

if TYPE_CHECKING:
    from thermotwin.diagnosis.monitor import Monitor


class Model(NamedTuple):
    monitor: "Monitor"
    names: dict[str, str]  # the asset's name for each of the monitor's channels
    units: dict[str, str]  # of the live readings, under the monitor's names
    limits: dict[str, float]  # in the asset's names and units. The asset's own override the monitor's

    @property
    def estimated(self) -> list[str]:
        return [self.names[name] for name in self.monitor.roles.temperatures]


def model_of(asset: Asset, units: Mapping[str, str]) -> Model | None:
    if asset.model is None:
        return None
    from thermotwin.diagnosis.monitor import load

    monitor = load(asset.model)
    names = match(monitor.roles.channels, asset.channels)
    if absent := [name for name in monitor.roles.channels if name not in names]:
        raise InputError(
            f"The model needs {listed(absent)}, which the asset file lacks. Add them, or fit without them."
        )
    live = {name: units[names[name]] for name in names if names[name] in units}
    for name, unit in live.items():
        learnt_in = monitor.roles.units.get(name) or unit
        if learnt_in.casefold() != unit.casefold() and not {learnt_in, unit} <= TEMPERATURE_SCALES.keys():
            raise InputError(
                f"The model learnt {name} in {learnt_in}, but it is read in {unit}. Mend its unit and scale."
            )
    monitor = monitor.with_limits({name: asset.limits[own] for name, own in names.items() if own in asset.limits}, live)
    learnt = monitor.roles.units
    limits = {names[name]: convert(limit, learnt.get(name), live.get(name)) for name, limit in monitor.limits.items()}
    return Model(monitor, names, live, limits | asset.limits)
