"""The monitor, kept where it can be slow or fail without touching the interlocks."""

import queue
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from thermotwin.core.clock import Clock
from thermotwin.core.event import Event, Quality
from thermotwin.runtime.model import Model
from thermotwin.runtime.row import Row

MOST_WAITING_ROWS = 2000
BEHIND_S = 30.0  # real seconds
RETRY_S = 60.0
WARM_UP_ROWS = 30  # some stages run only once they have gathered several
FORECAST_EVERY_S = 1.0  # real seconds
LEAST_SETTLING_S, LONGEST_SETTLING_S = 60.0, 3600.0


@dataclass(frozen=True)
class Findings:
    """The diagnosis as of its latest row, under the asset's channel names."""

    row: Row | None = None
    standing: tuple[Event, ...] = ()
    stand_ins: dict[str, float] = field(default_factory=dict)  # the estimates that replace readings
    forecast: dict[str, Any] | None = None
    unfamiliar: bool = False
    settled: bool = True  # False while it may not yet have found again what stood before it began
    problem: str | None = None


class Diagnoser:
    """`done` hears of each row once it is complete, with the events raised or ended on it and any new forecast."""

    def __init__(
        self,
        model: Model,
        clock: Clock,
        done: Callable[[Row, list[Event], dict[str, Any] | None], None],
        *,
        threaded: bool,
    ) -> None:
        self._monitor, self._names, self._units, _ = model
        self._clock, self._done = clock, done
        self._settling_s = min(max(model.monitor.time_constant_s, LEAST_SETTLING_S), LONGEST_SETTLING_S)
        self._findings = Findings(settled=False)
        self._stream: Any = None
        self._began_s = self._forecast_due = 0.0
        self._waiting: queue.Queue[Row | None] = queue.Queue(MOST_WAITING_ROWS)
        self._in_hand: Row | None = None
        self._thread = threading.Thread(target=self._work, name="diagnosis", daemon=True) if threaded else None
        if self._thread:
            self._warm_up()
            self._thread.start()

    @property
    def findings(self) -> Findings:
        row = self._in_hand
        if row and time.monotonic() - row.made > BEHIND_S:
            behind = f"it is more than {BEHIND_S:g} s behind the readings"
            return Findings(standing=self._findings.standing, settled=False, problem=behind)
        return self._findings

    def give(self, row: Row) -> None:
        if self._thread is None:
            self._diagnose(row)
            return
        with suppress(queue.Full):  # the row is still recorded, and `findings` says that the diagnosis is behind
            self._waiting.put_nowait(row)

    def close(self, patience_s: float) -> None:
        if self._thread:
            with suppress(queue.Full):
                self._waiting.put_nowait(None)
            self._thread.join(patience_s)

    def _warm_up(self) -> None:
        """Load the compiled kernels now, and not in the first period."""
        with suppress(Exception):  # the first real row will report it
            stream = self._monitor.stream(self._units, self._clock)
            for row in range(WARM_UP_ROWS):
                stream.step(row * max(self._monitor.period_s, 1.0), dict.fromkeys(self._names, 0.0))
            stream.forecast()

    def _work(self) -> None:
        while row := self._waiting.get():
            self._in_hand = row
            self._diagnose(row)
            self._in_hand = None

    def _diagnose(self, row: Row) -> None:
        events, before = [], self._findings
        try:
            if self._stream is None and row.elapsed_s >= self._began_s:
                self._stream, self._began_s = self._monitor.stream(self._units, self._clock), row.elapsed_s
            if self._stream is not None:
                events = self._step(row)
        except Exception as error:  # whatever it is, recording and the interlocks go on
            events = [replace(event, end=row.time) for event in before.standing]
            self._stream, self._began_s = None, row.elapsed_s + RETRY_S
            self._findings = Findings(settled=False, problem=f"it failed with {error!r}")
        forecast = self._findings.forecast
        self._done(row, events, None if forecast is before.forecast else forecast)

    def _step(self, row: Row) -> list[Event]:
        readings = row.values["reading"]
        update = self._stream.step(row.time, {ours: readings[theirs] for ours, theirs in self._names.items()})
        estimates, quality = self._renamed(update.estimates), self._renamed(update.quality)
        row.values |= {
            "estimate": estimates,
            "band": self._renamed(update.bands),
            "quality": row.values["quality"] | quality,
        }
        self._findings = Findings(
            row,
            tuple(map(self._renamed_event, self._stream.standing)),
            {name: value for name, value in estimates.items() if quality.get(name) == Quality.SUBSTITUTED},
            self._forecast(),
            bool(update.unfamiliar),
            settled=row.elapsed_s - self._began_s >= self._settling_s,
        )
        return [self._renamed_event(event) for event in update.events]

    def _forecast(self) -> dict[str, Any] | None:
        if self._monitor.horizon_s is None or time.monotonic() < self._forecast_due:
            return self._findings.forecast
        self._forecast_due = time.monotonic() + FORECAST_EVERY_S
        forecast = self._stream.forecast().to_dict()
        return forecast | {"sensors": self._renamed(forecast["sensors"])}

    def _renamed(self, by_channel: Mapping[str, Any]) -> dict[str, Any]:
        return {self._names[name]: value for name, value in by_channel.items()}

    def _renamed_event(self, event: Event) -> Event:
        return replace(event, channels=tuple(self._names.get(name, name) for name in event.channels))
