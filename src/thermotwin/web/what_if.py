"""The twin, run forward from a machine's present state. It works on copies, and this package cannot import a device."""

import math
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from thermotwin.core.arrays import Floats
from thermotwin.core.asset import Asset
from thermotwin.core.clock import duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.forecast import TimeToLimit, first_crossing
from thermotwin.core.log import Log
from thermotwin.core.names import listed, match
from thermotwin.core.settings import Number
from thermotwin.historian.history import History
from thermotwin.historian.logs import read_history
from thermotwin.web.api.common import Body, Values, rounded
from thermotwin.web.snapshot import Snapshot

MOST_POINTS = 500  # of each curve
PAST_TIME_CONSTANTS = 5  # of history, from which the model finds the present state
MOST_PAST_ROWS = 50_000


class Question(Body):
    """What is left out stays as it is now. A machine with no heaters takes only `inputs`."""

    setpoint: Number | None = Field(None, description="For every zone")
    controller: str | None = None
    lost: list[str] = Field([], description="Heaters that give no heat")
    load_percent: Annotated[float, Field(ge=-100, le=100, description="Heat drawn away, of a zone's full heat")] = 0.0
    seconds: Annotated[float, Field(ge=1, le=86400, description="How far to look ahead")] = 900.0
    inputs: dict[str, Number] = Field({}, description="New values, held from now to the model's horizon")


class Curve(BaseModel):
    unit: str
    mean: Values
    low: Values | None = None
    high: Values | None = None
    reaches_limit: str


class Outlook(BaseModel):
    summary: str
    origin: float
    leads: Values
    sensors: dict[str, Curve]


def answer(snapshot: Snapshot, history: History, question: Question) -> Outlook:
    if snapshot.asset is None or snapshot.status.time is None or snapshot.stale:
        raise InputError(f"There is no present state to start from. {snapshot.stale or 'Wait for the first reading.'}")
    if snapshot.heaters:
        if question.inputs:
            raise InputError("A machine with heaters takes `load_percent`, not `inputs`.")
        return _heated(snapshot, snapshot.asset, snapshot.status.time, question)
    if stray := question.model_fields_set - {"inputs"} - (set() if question.lost else {"lost"}):
        raise InputError(f"A machine with no heaters takes only `inputs`, not `{min(stray)}`.")
    return _loaded(snapshot, history, snapshot.status.time, question.inputs)


def _heated(snapshot: Snapshot, asset: Asset, now: float, question: Question) -> Outlook:
    from thermotwin.scenarios.what_if import what_if

    status = snapshot.status
    present = {
        name: each.reading if each.validated is None else each.validated for name, each in status.channels.items()
    }
    known = {name: value for name, value in present.items() if value is not None}
    targets = {
        heater: zone.target for heater, zone in status.zones.items() if status.heating and zone.target is not None
    }
    run = what_if(
        _without_setpoints(asset),
        known,
        setpoints=targets if question.setpoint is None else question.setpoint,
        commands=known,
        controller=question.controller,
        lost=question.lost,
        load=question.load_percent / 100,
        duration_s=question.seconds,
    )
    rows = np.unique(np.linspace(0, len(run.time) - 1, MOST_POINTS).astype(int))
    sensors = {}
    for name, values in run.temperatures.items():
        after_s = first_crossing(run.time, values, asset.limits.get(name, math.inf))
        reaches = "no" if math.isinf(after_s) else f"in {duration_text(after_s)}"
        sensors[name] = Curve(unit=asset.channels[name].unit, mean=rounded(values[rows]), reaches_limit=reaches)
    trip = f"An interlock trips after {duration_text(run.trip_s or 0)}. {run.trip}" if run.trip else "Nothing trips."
    summary = f"{_peak(asset, run.temperatures)} {trip}"
    return Outlook(summary=summary, origin=now, leads=rounded(run.time[rows]), sensors=sensors)


def _without_setpoints(asset: Asset) -> Asset:
    """The file's set points would heat a machine that is stopped now."""
    control = asset.control.model_copy(update={"setpoint": None, "profile": ()})
    channels = {name: channel.model_copy(update={"setpoint": None}) for name, channel in asset.channels.items()}
    return asset.model_copy(update={"control": control, "channels": channels})


def _loaded(snapshot: Snapshot, history: History, now: float, inputs: dict[str, float]) -> Outlook:
    from thermotwin.diagnosis.monitor import load

    asset, model = snapshot.asset, history.model_path()
    if asset is None or model is None:
        raise InputError("A what-if needs a model. Learn one with `thermotwin fit`, and name it in the asset file.")
    if unknown := inputs.keys() - set(asset.named("input")):
        raise InputError(f"{min(unknown)!r} is not an input. The inputs are: {listed(asset.named('input'))}.")
    monitor = load(model)
    past_s = min(PAST_TIME_CONSTANTS * monitor.time_constant_s, MOST_PAST_ROWS * asset.period_s)
    log = read_history(history.folder, now - past_s, now)
    future = Log(np.zeros(1), {name: np.array([value]) for name, value in inputs.items()}, log.units)
    forecast = monitor.forecast(log, future=future if inputs else None)
    own = match(forecast.mean, asset.channels)  # the asset may spell a name otherwise than the model does
    limits = {name: asset.limits.get(own[name], forecast.limits.get(name)) for name in own}
    times = {own[name]: forecast.time_to_limit(name, limit) for name, limit in limits.items() if limit is not None}
    sensors = {
        own[name]: Curve(
            unit=forecast.units.get(name, ""),
            mean=rounded(forecast.mean[name]),
            low=rounded(forecast.low[name]),
            high=rounded(forecast.high[name]),
            reaches_limit=str(times.get(own[name], "it has none")),
        )
        for name in own
    }
    summary = f"{_peak(asset, {own[name]: forecast.mean[name] for name in own})} {_soonest(times)}".strip()
    return Outlook(summary=summary, origin=forecast.origin, leads=rounded(forecast.leads), sensors=sensors)


def _peak(asset: Asset, curves: dict[str, Floats]) -> str:
    name = max(curves, key=lambda each: curves[each].max())
    level = f"{curves[name].max():.1f} {asset.units.get(name, '')}".strip()
    return f"The hottest is {name}, at up to {level}."


def _soonest(times: dict[str, TimeToLimit]) -> str:
    if not times:
        return ""
    name = min(times, key=lambda each: (times[each].expected_s, times[each].earliest_s))
    return "No limit is reached." if math.isinf(times[name].earliest_s) else f"Limit of {name}: {times[name]}."
