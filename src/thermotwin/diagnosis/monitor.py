"""The `Monitor`: what users hold once a machine is learnt."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.forecast import Forecast
from thermotwin.core.log import Log
from thermotwin.core.names import listed, match
from thermotwin.core.progress import Progress, silent
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.intake import as_logs, own_channels, scales_of
from thermotwin.diagnosis.results import Diagnosis, SensorSummary
from thermotwin.diagnosis.stream import Stream, latest
from thermotwin.diagnosis.twin import Twin
from thermotwin.formats import model_file


@dataclass(frozen=True, eq=False, repr=False)
class Monitor:
    """A learnt machine. It never changes, so one monitor can serve any number of logs and streams."""

    twin: Twin

    def __repr__(self) -> str:
        return f"<Monitor of {listed(self.roles.temperatures)}, learnt from {self.twin.rows:,} rows>"

    @property
    def roles(self) -> Roles:
        return self.twin.roles

    @property
    def limits(self) -> dict[str, float]:
        """High limits, in the units of the healthy logs."""
        return dict(self.twin.limits)

    @property
    def period_s(self) -> float:
        """The usual time between the healthy logs' rows."""
        return self.twin.validators[0].timescale.period_s

    @property
    def time_constant_s(self) -> float:
        """How long the median sensor remembers its temperature."""
        return self.twin.validators[0].timescale.time_constant_s

    @property
    def horizon_s(self) -> float | None:
        """How far ahead it forecasts; None if it was fitted with neither a horizon nor a limit."""
        return self.twin.forecaster.horizon_s if self.twin.forecaster else None

    @property
    def sources(self) -> tuple[str, ...]:
        """The healthy logs."""
        return self.twin.sources

    @property
    def remarks(self) -> list[str]:
        """What was found wanting in the healthy logs."""
        return list(self.twin.remarks)

    @cached_property
    def summary(self) -> list[SensorSummary]:
        """How well each temperature was learnt."""
        twin, scales = self.twin, scales_of(self.roles, {})
        found = {name: (part, n) for part in twin.validators for n, name in enumerate(part.roles.temperatures)}
        summaries = []
        for number, name in enumerate(self.roles.temperatures):
            (part, view), scale = found[name], scales[name]
            error = twin.narx_errors[number] if twin.narx else part.sensors.errors[view]
            least = (
                twin.three_sigma.thresholds[number] if twin.three_sigma else part.normal.views["limit"][view, :2].min()
            )
            sizes = (float(size * scale.per_celsius) for size in (error, least))
            summaries.append(SensorSummary(name, scale.symbol, next(sizes), next(sizes), part.vouching(view)))
        return summaries

    def with_limits(self, limits: Mapping[str, float], units: Mapping[str, str] | None = None) -> "Monitor":
        """A monitor with these high limits added. They are in `units`, or else in those of the healthy logs."""
        spelt = match(self.roles.channels, units or {})
        given = scales_of(self.roles, {name: (units or {})[own] for name, own in spelt.items()})
        learnt = scales_of(self.roles, {})
        added = {
            name: round(learnt[name].from_celsius(given[name].to_celsius(limit)), 9)
            for name, limit in checked_limits(limits, self.roles).items()
        }
        return Monitor(replace(self.twin, limits=self.twin.limits | added))

    def stream(self, units: Mapping[str, str] | None = None, clock: Clock | None = None) -> Stream:
        """For live rows, which are in `units` or else in those of the healthy logs."""
        return Stream(self.twin, units or {}, clock or Clock())

    def diagnose(self, log: Log | Iterable[Log], progress: Progress = silent) -> Diagnosis:
        """Events, estimates and validated readings for a log, or for several that are one history."""
        parts = list(self.diagnose_chunks(log, progress))
        return parts[0] if len(parts) == 1 else _joined(parts)

    def diagnose_chunks(self, chunks: Log | Iterable[Log], progress: Progress = silent) -> Iterator[Diagnosis]:
        """A history larger than memory. An event comes again, with the same `number`, when it is amended or ends."""
        return (diagnosis for _, diagnosis in self._through(chunks, progress))

    def forecast(self, log: Log | Iterable[Log], future: Log | None = None, progress: Progress = silent) -> Forecast:
        """From the log's last row. `future` holds planned inputs: at clock times, or else at seconds after that row."""
        [(stream, _)] = deque(self._through(log, progress), maxlen=1)
        return stream.forecast(future)

    def _through(self, chunks: Log | Iterable[Log], progress: Progress) -> Iterator[tuple[Stream, Diagnosis]]:
        stream = None
        for chunk in as_logs(chunks):
            stream = stream or self.stream(own_channels(chunk, self.roles)[0].units, chunk.clock)
            yield stream, stream.take(chunk, progress)

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.save(self.twin, path)


def checked_limits(limits: Mapping[str, float], roles: Roles) -> dict[str, float]:
    """The limits, under the channels' own names."""
    names = match(limits, roles.channels)
    for name, limit in limits.items():
        if name not in names:
            raise InputError(f"There is no channel {name!r} to limit. The model has {listed(roles.channels)}.")
        if not isinstance(limit, int | float | np.number) or not math.isfinite(limit):
            raise InputError(f"The limit of {name} must be a number, not {limit!r}.")
    return {name: float(limits[own]) for own, name in names.items()}


def load(path: str | os.PathLike[str]) -> Monitor:
    """Read a model file that `Monitor.save` or `thermotwin fit` wrote."""
    return Monitor(model_file.load(Twin, path))


def _joined(parts: list[Diagnosis]) -> Diagnosis:
    def join(mappings: list[Mapping[str, Any]]) -> dict[str, Any]:
        return {name: np.concatenate([mapping[name] for mapping in mappings]) for name in mappings[0]}

    logs = [part.log for part in parts]
    log = replace(logs[0], time=np.concatenate([log.time for log in logs]), columns=join([log.columns for log in logs]))
    series = ("estimates", "bands", "validated", "quality")
    return replace(
        parts[-1],
        log=replace(log, source=listed(dict.fromkeys(log.source for log in logs), 3)),
        events=latest([event for part in parts for event in part.events]),
        unfamiliar=np.concatenate([part.unfamiliar for part in parts]),
        **{name: join([getattr(part, name) for part in parts]) for name in series},  # type: ignore[arg-type]
    )
