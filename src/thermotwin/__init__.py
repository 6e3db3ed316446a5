"""thermotwin learns a hot machine from its healthy logs: is an odd reading the sensor or the equipment?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thermotwin import control as control
    from thermotwin.core.asset import Asset as Asset
    from thermotwin.core.errors import DeviceError as DeviceError
    from thermotwin.core.errors import InputError as InputError
    from thermotwin.core.errors import ThermotwinError as ThermotwinError
    from thermotwin.core.event import Event as Event
    from thermotwin.core.log import Log as Log
    from thermotwin.diagnosis.learning import fit as fit
    from thermotwin.diagnosis.monitor import Monitor as Monitor
    from thermotwin.diagnosis.monitor import load as load
    from thermotwin.formats.reader import read as read

# Names load on first use, so that `thermotwin --help` pays for no numerical library.
_HOMES = {
    "Asset": "core.asset",
    "DeviceError": "core.errors",
    "Event": "core.event",
    "InputError": "core.errors",
    "Log": "core.log",
    "Monitor": "diagnosis.monitor",
    "ThermotwinError": "core.errors",
    "fit": "diagnosis.learning",
    "load": "diagnosis.monitor",
    "read": "formats.reader",
}
__all__ = [*_HOMES, "control"]


def __getattr__(name: str) -> Any:
    if name == "control":
        return import_module("thermotwin.control")
    if name not in _HOMES:
        raise AttributeError(f"module 'thermotwin' has no attribute {name!r}")
    return getattr(import_module(f"thermotwin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
