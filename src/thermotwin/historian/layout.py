"""What one period's record holds. A run that changes the channels starts a new layout, and old rows keep theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from thermotwin.core.arrays import Floats
from thermotwin.core.asset import Asset

Kind = Literal["reading", "estimate", "band", "setpoint", "command", "quality", "gap"]
Records = NDArray[np.void]

_TYPES = {"reading": "<f8", "quality": "i1", "gap": "i1"}  # the rest are float32
TRENDED: tuple[Kind, ...] = ("reading", "estimate", "band", "setpoint", "command")


@dataclass(frozen=True)
class Layout:
    period_s: float
    units: dict[str, str]
    series: dict[Kind, tuple[str, ...]]  # the channels that have each kind of value

    @classmethod
    def of(
        cls,
        asset: Asset,
        *,
        estimated: Sequence[str] = (),
        driven: bool = False,
        units: Mapping[str, str] | None = None,
    ) -> "Layout":
        """Set points go under their sensors' names, and commands under their heaters'."""
        channels, heaters = tuple(asset.channels), asset.heaters if driven else {}
        series: dict[Kind, tuple[str, ...]] = {
            "reading": channels,
            "estimate": tuple(estimated),
            "band": tuple(estimated),
            "setpoint": tuple(dict.fromkeys(heaters.values())),
            "command": tuple(heaters),
            "quality": channels,
            "gap": channels,
        }
        return cls(asset.period_s, dict(units or asset.units), series)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([(kind, _TYPES.get(kind, "<f4"), (len(names),)) for kind, names in self.series.items()])

    @cached_property
    def trended(self) -> dict[tuple[Kind, str], int]:
        """The columns of `table`."""
        keys = [(kind, name) for kind in TRENDED for name in self.series[kind]]
        return {key: column for column, key in enumerate(keys)}

    def pack(self, rows: Sequence[Mapping[Kind, Mapping[str, float]]]) -> Records:
        """What a row leaves out is NaN, or code 0."""
        records = np.empty(len(rows), self.dtype)
        for kind, names in self.series.items():
            absent = np.nan if kind in TRENDED else 0
            values = [[row.get(kind, {}).get(name, absent) for name in names] for row in rows]
            with np.errstate(over="ignore"):
                records[kind] = np.reshape(values, records[kind].shape)
        return records

    def unpack(self, blobs: Sequence[bytes]) -> Records:
        return np.frombuffer(b"".join(blobs), self.dtype)

    def table(self, records: Records) -> Floats:
        return np.concatenate([records[kind] for kind in TRENDED], axis=1, dtype=np.float64)
