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
    from thermotwin.core.forecast import Forecast as Forecast
    from thermotwin.core.log import Log as Log
    from thermotwin.diagnosis.learning import fit as fit
    from thermotwin.diagnosis.monitor import Monitor as Monitor
    from thermotwin.diagnosis.monitor import load as load
    from thermotwin.diagnosis.results import Diagnosis as Diagnosis
    from thermotwin.formats.options import ReadWarning as ReadWarning
    from thermotwin.formats.reader import read as read
    from thermotwin.formats.reader import read_all as read_all
    from thermotwin.formats.reader import read_chunks as read_chunks
    from thermotwin.learners.ensemble import Narx as Narx
    from thermotwin.models.heaters.recipe import Detector as Detector
    from thermotwin.models.sttr.recipe import Sttr as Sttr
    from thermotwin.report.diagnosis import write_report as write_report
    from thermotwin.report.frames import to_pandas as to_pandas

# Names load on first use, so that `thermotwin --help` pays for no numerical library.
_HOMES = {
    "Asset": "core.asset",
    "Detector": "models.heaters.recipe",
    "DeviceError": "core.errors",
    "Diagnosis": "diagnosis.results",
    "Event": "core.event",
    "Forecast": "core.forecast",
    "InputError": "core.errors",
    "Log": "core.log",
    "Monitor": "diagnosis.monitor",
    "Narx": "learners.ensemble",
    "ReadWarning": "formats.options",
    "Sttr": "models.sttr.recipe",
    "ThermotwinError": "core.errors",
    "fit": "diagnosis.learning",
    "load": "diagnosis.monitor",
    "read": "formats.reader",
    "read_all": "formats.reader",
    "read_chunks": "formats.reader",
    "to_pandas": "report.frames",
    "write_report": "report.diagnosis",
}
__all__ = [*_HOMES, "control"]


def __getattr__(name: str) -> Any:
    if name == "control":
        return import_module("thermotwin.control")
    if name not in _HOMES:
        raise AttributeError(f"module 'thermotwin' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"thermotwin.{_HOMES[name]}"), name)
    import_module("thermotwin.report.notebook").attach()
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
