"""Feeding the pipeline: live rows one at a time, or a log a chunk at a time. Results come back in the given units."""

import math
from collections.abc import Mapping

import numpy as np

from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.event import Event
from thermotwin.core.forecast import Forecast
from thermotwin.core.log import Log
from thermotwin.core.names import listed, match
from thermotwin.core.progress import Progress, silent
from thermotwin.core.rows import Rows
from thermotwin.diagnosis.intake import LARGEST_READING, own_channels, plan_of, scales_of, steps, values_of
from thermotwin.diagnosis.pipeline import SUBSTITUTED, Pipeline
from thermotwin.diagnosis.results import Diagnosis, Update
from thermotwin.diagnosis.twin import Twin

BLOCK_CELLS = 1 << 17  # of readings worked on at once, which keeps the work in the processor's cache
LEAST_UNFAMILIAR_SHARE = 0.01


class Stream:
    """A monitor at work on one machine. It remembers the rows before, so rows must come in order."""

    def __init__(self, twin: Twin, units: Mapping[str, str], clock: Clock) -> None:
        self._twin, self._roles = twin, twin.roles
        named = match(twin.roles.channels, units)
        self._scales = scales_of(twin.roles, {name: units[own] for name, own in named.items()})
        self._pipeline = Pipeline(twin, self._scales, clock)
        self._period_s, self._time = twin.validators[0].timescale.period_s, -math.inf
        self._per_celsius, self._at_zero = np.array(
            [(s.per_celsius, s.at_zero_celsius) for s in self._scales.values()]
        ).T
        self._converts = bool(self._at_zero.any())
        self._given: dict[str, None] = {}
        self._keys: list[str] = []
        self._rows = self._unfamiliar_rows = 0
        self._source = ""
        self._lacking: dict[str, None] = {}

    @property
    def standing(self) -> list[Event]:
        """The events that have not ended."""
        return list(self._pipeline.ledger.standing.values())

    def step(self, time: float, readings: Mapping[str, float | None]) -> Update:
        """Take one row. A channel that is left out, None or NaN has no reading."""
        if not math.isfinite(time):
            raise InputError(f"A row's time must be a number of seconds, not {time}.")
        if readings.keys() != self._given.keys():
            self._match(readings)
        values = np.array([list(map(readings.get, self._keys))], float)
        values[np.abs(values) > LARGEST_READING] = np.nan
        if self._converts:
            values = (values - self._at_zero) / self._per_celsius
        step_s, self._time = time - self._time, time
        clock = np.array([time, step_s if step_s > 0 else self._period_s], float)
        checked = self._pipeline.advance(Rows(clock[:1], clock[1:], values))
        names = self._roles.temperatures
        estimates, bands, validated = checked.estimates[0], checked.bands[0], checked.validated[0, : len(names)]
        if self._converts:
            per_celsius, at_zero = self._per_celsius[: len(names)], self._at_zero[: len(names)]
            estimates, bands = estimates * per_celsius + at_zero, bands * per_celsius
            validated = validated * per_celsius + at_zero
        return Update(
            dict(zip(names, estimates.tolist(), strict=True)),
            dict(zip(names, bands.tolist(), strict=True)),
            dict(zip(names, validated.tolist(), strict=True)),
            dict(zip(names, checked.quality[0].tolist(), strict=True)),
            self._pipeline.ledger.news(),
            bool(checked.unfamiliar[0]),
        )

    def forecast(self, future: Log | None = None) -> Forecast:
        """From the last row. `future` holds planned inputs: at clock times, or else at seconds after that row."""
        units = {name: scale.symbol for name, scale in self._scales.items()}
        plan = None if future is None else plan_of(future, self._roles, self._scales, self._time)
        return self._pipeline.forecast(plan).in_units(units, self._pipeline.ledger.clock)

    def _match(self, readings: Mapping[str, object]) -> None:
        found = match(self._roles.channels, readings)
        if readings and not found:
            raise InputError(
                f"None of {listed(readings)} is one of the model's channels: {listed(self._roles.channels)}."
            )
        self._given, self._keys = dict.fromkeys(readings), [found.get(name, name) for name in self._roles.channels]

    def take(self, log: Log, progress: Progress = silent) -> Diagnosis:
        """Take many rows. The events are those raised, amended or ended in them; the remarks cover all rows so far."""
        own, lacking = own_channels(log, self._roles, self._scales)
        self._lacking |= dict.fromkeys(lacking)
        names, count = self._roles.temperatures, len(own)
        step_s = steps(own.time, self._time, self._period_s)
        if self._time - own.time[0] > 2 * 3600 or (
            own.time[0] <= self._time and not own.clock.dated and log.source != self._source
        ):
            step_s[0] = math.inf  # another log, and no mere step of the clock
        self._time, self._source = float(own.time[-1]), log.source
        estimates, bands, validated = np.empty((3, len(names), count))
        quality, unfamiliar = np.empty((len(names), count), np.int8), np.empty(count, bool)
        size = max(BLOCK_CELLS // len(own.columns), 1024)
        for block in (slice(start, start + size) for start in range(0, count, size)):
            progress("Diagnosing", block.start / count)
            checked = self._pipeline.advance(Rows(own.time[block], step_s[block], values_of(own.rows(block))))
            estimates[:, block], bands[:, block], quality[:, block] = (part.T for part in checked[:3])
            validated[:, block] = checked.validated[:, : len(names)].T
            unfamiliar[block] = checked.unfamiliar
        self._rows, self._unfamiliar_rows = self._rows + count, self._unfamiliar_rows + int(unfamiliar.sum())

        scales = self._scales
        for number, name in enumerate(names):
            if scales[name].at_zero_celsius:
                estimates[number] = scales[name].from_celsius(estimates[number])
                bands[number] *= scales[name].per_celsius
                # A reading that is kept stays exactly as it was, which two conversions would spoil.
                kept = quality[number] < SUBSTITUTED
                validated[number] = np.where(kept, own[name], scales[name].from_celsius(validated[number]))
        return Diagnosis(
            log=own,
            roles=self._roles,
            limits={name: round(scales[name].from_celsius(limit), 9) for name, limit in self._twin.limits_c.items()},
            events=latest(self._pipeline.ledger.news()),
            estimates=dict(zip(names, estimates, strict=True)),
            bands=dict(zip(names, bands, strict=True)),
            validated=dict(zip(names, validated, strict=True)),
            quality=dict(zip(names, quality, strict=True)),
            unfamiliar=unfamiliar,
            remarks=self._remarks(),
        )

    def _remarks(self) -> list[str]:
        remarks = []
        if self._lacking:
            remarks.append(f"The log lacks {listed(self._lacking)}. The other channels were diagnosed without.")
        if (share := self._unfamiliar_rows / self._rows) >= LEAST_UNFAMILIAR_SHARE:
            remarks.append(
                f"For {share:.0%} of the log, the loads were unlike any in the healthy logs. The bands are wider "
                "there, so a small fault may be missed. If the machine was healthy, teach it this log with "
                "`thermotwin fit LOG --from MODEL`."
            )
        return remarks


def latest(news: list[Event]) -> list[Event]:
    """The last word on each event, in the order raised."""
    events = {event.number: event for event in news}
    return sorted(events.values(), key=lambda event: (event.raised, event.verdict, event.channels, event.kind))
