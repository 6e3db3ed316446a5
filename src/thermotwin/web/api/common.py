"""Types that several parts of the API share."""

from typing import Annotated

import numpy as np
from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field

from thermotwin.core.arrays import Floats

LAST_TIME = 253_402_214_400.0  # the last day of the year 9999

Values = list[float | None]
Number = Annotated[int, Path(ge=0, lt=2**63)]
Time = Annotated[float, Field(ge=0, le=LAST_TIME, description="Unix time, in seconds")]
Channels = Annotated[list[str] | None, Query(max_length=1000, description="Repeat it for each channel. Default: all.")]


class Body(BaseModel):
    """A misspelt key is refused, and `true` is not a number: these bodies drive heaters."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True, str_max_length=2000)


class Done(BaseModel):
    message: str


def rounded(values: Floats) -> Values:
    """Seven digits of the largest value, which more than halves the JSON. NaN becomes null there."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=1e-30)
    return values.round(6 - int(np.log10(largest))).tolist()
