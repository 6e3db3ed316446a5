"""Results as pandas tables."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.event import Event, Quality
from thermotwin.core.forecast import Forecast
from thermotwin.core.log import Log
from thermotwin.diagnosis.results import Diagnosis, SensorSummary

if TYPE_CHECKING:
    from thermotwin.diagnosis.monitor import Monitor


def to_pandas(result: "Log | Diagnosis | Forecast | Monitor | Sequence[Event]") -> Any:
    """A log, a diagnosis or a forecast by time; a monitor by sensor; a list of events, one to a row.

    A diagnosis and a forecast have two levels of columns, so `frame["t_in"]["estimate"]` is one series.
    """
    try:
        import pandas as pd
    except ModuleNotFoundError as error:
        raise InputError("This needs pandas. Run: pip install pandas") from error

    def stamps(time: Floats, clock: Clock) -> Any:
        if not clock.dated:
            return pd.Index(time, name="time_s")
        utc = pd.to_datetime(np.round(time * 1e6), unit="us", utc=True)
        return utc.tz_convert(clock.datetime(0).tzinfo).rename("time")

    if isinstance(result, Log):
        return pd.DataFrame(dict(result.columns), index=stamps(result.time, result.clock))
    if isinstance(result, Diagnosis):
        words = [quality.name.lower() for quality in Quality]
        quality = {name: pd.Categorical.from_codes(codes, words) for name, codes in result.quality.items()}
        parts = {"reading": result.log.columns, "estimate": result.estimates, "band": result.bands}
        parts |= {"validated": result.validated, "quality": quality}
        return pd.DataFrame(_by_sensor(result.estimates, parts), index=stamps(result.log.time, result.log.clock))
    if isinstance(result, Forecast):
        parts = {"mean": result.mean, "low": result.low, "high": result.high}
        return pd.DataFrame(_by_sensor(result.mean, parts), index=stamps(result.origin + result.leads, result.clock))
    if isinstance(result, Sequence):
        frame = pd.DataFrame([event.to_dict() for event in result], columns=_EVENT_COLUMNS)
        clock = result[0].clock if result else Clock()
        return frame.assign(**{name: stamps(frame[name].to_numpy(float), clock) for name in ("raised", "end")})
    names = [field.name for field in fields(SensorSummary)]
    return pd.DataFrame(map(asdict, result.summary), columns=names).set_index("name")


_EVENT_COLUMNS = ["raised", "end", "verdict", "kind", "channels", "size", "evidence", "advice"]


def _by_sensor(names: Any, parts: dict[str, Any]) -> dict[tuple[str, str], Any]:
    return {(name, part): series[name] for name in names for part, series in parts.items()}
