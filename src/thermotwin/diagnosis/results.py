"""What a monitor returns. Every number is in the unit of the log that was given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thermotwin.core.arrays import Bools, Floats
from thermotwin.core.event import Event
from thermotwin.core.log import Log
from thermotwin.core.names import ByName
from thermotwin.core.roles import Roles


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What was found in a log, and a value for each of its rows.

    Mappings are keyed by the model's channel names, and `[name]` needs no unit.
    """

    log: Log  # the diagnosed readings of the model's channels; a channel that the file lacks is all NaN
    roles: Roles  # what each channel is to the model
    limits: dict[str, float]  # high limits
    events: list[Event]  # in the order raised
    estimates: dict[str, Floats]  # each temperature's virtual sensor
    bands: dict[str, Floats]  # how far a reading may lie from its estimate before it is suspect
    validated: dict[str, Floats]  # each temperature's reading, or its estimate under a `sensor` verdict
    quality: dict[str, NDArray[np.int8]]  # a `Quality` for each validated reading
    unfamiliar: Bools  # rows under conditions that the healthy logs never showed
    remarks: list[str]  # worth knowing, but no alarm

    def __post_init__(self) -> None:
        for series in ("limits", "estimates", "bands", "validated", "quality"):
            object.__setattr__(self, series, ByName(getattr(self, series)))


class Update(NamedTuple):
    """One live row of a `Diagnosis`."""

    estimates: dict[str, float]
    bands: dict[str, float]
    validated: dict[str, float]
    quality: dict[str, int]
    events: list[Event]  # raised (`end` is None) or ended on this row
    unfamiliar: bool


@dataclass(frozen=True)
class SensorSummary:
    """How well one temperature was learnt."""

    name: str
    unit: str
    error: float  # cross-validated RMS error of its virtual sensor
    smallest_fault: float  # the least lasting offset that raises an event
    vouched_by: tuple[str, ...]  # the channels that its estimate rests on; empty when nothing explains it


class Checked(NamedTuple):
    """What the first level makes of a block of rows: rows × temperatures, in °C."""

    estimates: Floats
    bands: Floats
    quality: NDArray[np.int8]
    unfamiliar: Bools  # for each row
    validated: Floats  # `Rows.values` with estimates in place of broken temperatures, and NaN for other broken channels
