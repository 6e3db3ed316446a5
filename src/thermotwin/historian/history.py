"""Reading a data folder, from any process, and leaving requests there for its run."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from thermotwin.core.alarm import Alarm, rank
from thermotwin.core.asset import Asset
from thermotwin.core.clock import Clock
from thermotwin.core.errors import DeviceError, InputError, ThermotwinError
from thermotwin.core.event import Event
from thermotwin.core.request import EXPIRY_S, Answer, Change, Request
from thermotwin.historian import rollups, stop_switch
from thermotwin.historian.database import MODEL_NAME, connect, decode, encode, transaction
from thermotwin.historian.layout import Layout
from thermotwin.historian.rollups import Trend
from thermotwin.historian.status import Status

ANSWER_POLL_S = 0.05
STOP_PATIENCE_S = 2.0  # before a stop also goes by the switch
Kept = TypeVar("Kept")


class History:
    """Cheap to open; use one for each thread. Until a run has started in the folder, it is simply empty."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._db: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def asset(self) -> Asset | None:
        """The one that the latest run used."""
        found = self.select("SELECT body FROM kept WHERE key = 'asset'")
        return Asset.from_table(json.loads(found[0][0]), f"The asset in {self.folder}") if found else None

    def model_path(self) -> Path | None:
        """A copy of the model that the latest run used."""
        asset = self.asset()
        return self.folder / MODEL_NAME if asset and asset.model else None

    def clock(self) -> Clock:
        return self._kept("clock", Clock) or Clock(dated=True, offset_s=0)

    def status(self) -> Status | None:
        return self._kept("status", Status)

    def layouts(self) -> dict[int, Layout]:
        return {number: decode(Layout, body) for number, body in self.select("SELECT id, body FROM layouts")}

    def span(self) -> tuple[float, float] | None:
        """The earliest and the latest time that has a row."""
        found = self.select("SELECT (SELECT min(time) FROM readings), (SELECT max(time) FROM readings)")
        return found[0] if found and found[0][0] is not None else None

    def trend(self, channels: Sequence[str], start: float, end: float, points: int = 1000) -> Trend:
        """At most about `points` buckets. Single rows come back as they are where they lie further apart."""
        if not (math.isfinite(end - start) and start <= end and points > 0):
            raise InputError("A trend needs a start that is not after its end, and at least one point.")
        if not (db := self._connection()):
            return Trend(np.empty(0), 0.0, {name: {} for name in channels})
        with transaction(db, writes=False):  # or rows that are being rolled up would be missed or counted twice
            return rollups.trend(db, self.layouts(), channels, start, end, points)

    def events(self, start: float = -math.inf, end: float = math.inf) -> list[Event]:
        """The diagnosis events that stood at some time in this span, in the order raised."""
        query = "SELECT ended, body FROM events WHERE raised <= ? AND (ended IS NULL OR ended >= ?) ORDER BY id"
        return [replace(decode(Event, body), end=ended) for ended, body in self.select(query, end, start)]

    def open_alarms(self) -> list[Alarm]:
        """All that are not over, most pressing first: sounding, then priority, then unacknowledged, then newest."""
        alarms = self._alarms("open")
        return sorted(alarms, key=lambda a: (not a.sounding, -rank(a.cause.priority), bool(a.acknowledged_by), -a.id))

    def alarms(self, start: float = -math.inf, end: float = math.inf, limit: int = 1000) -> list[Alarm]:
        """Those that stood at some time in this span, newest first."""
        during = "raised <= ? AND (cleared IS NULL OR cleared >= ?) ORDER BY id DESC LIMIT ?"
        return self._alarms(during, end, start, limit)

    def alarm(self, number: int) -> Alarm | None:
        return next(iter(self._alarms("id = ?", float(number))), None)

    def audit(self, limit: int = 200, before: int | None = None, alarm: int | None = None) -> list[Change]:
        """Newest first. `before` is a change's id, for paging. With `alarm`: what was done to it and said of it."""
        query = "SELECT id, body FROM audit WHERE id < ? AND (? OR alarm = ?) ORDER BY id DESC LIMIT ?"
        found = self.select(query, math.inf if before is None else float(before), alarm is None, alarm, limit)
        return [replace(decode(Change, body), id=number) for number, body in found]

    def submit(self, request: Request, expiry_s: float = EXPIRY_S) -> int:
        """Leave a request for the run, and return its number."""
        if not (db := self._connection()):
            raise InputError(f"No run has used {self.folder}. Name the folder that was given to `run --data`.")
        if request.value is not None and not math.isfinite(request.value):
            raise InputError(f"{request.value} is not a usable number.")
        try:
            query = "INSERT INTO requests (expires, body) VALUES (?, ?)"
            return db.execute(query, (time.time() + expiry_s, encode(request))).lastrowid or 0
        except sqlite3.Error as error:
            raise DeviceError(f"Cannot leave the request in {self.folder}: {error}. Free some space there.") from error

    def answer(self, number: int) -> Answer | None:
        """None if there is no such request."""
        for expires, outcome, message in self.select(
            "SELECT expires, outcome, message FROM requests WHERE id = ?", float(number)
        ):
            if outcome in (None, "expired"):
                late = outcome or time.time() > expires
                return Answer("expired", "No run took this request up in time.") if late else Answer("pending")
            if outcome == "pending" and time.time() > expires + EXPIRY_S:
                return Answer("expired", "The run took this request, but did not answer. Check the machine's state.")
            return Answer(outcome, message or "")
        return None

    def ask(self, request: Request, expiry_s: float = EXPIRY_S) -> Answer:
        """Submit a request, and wait until it is answered or expires."""
        if request.action == "stop":
            return self._stop(request, expiry_s)
        return self._await(self.submit(request, expiry_s), expiry_s + EXPIRY_S)

    def select(self, query: str, *arguments: object) -> list[Any]:
        """For the historian's own modules."""
        db = self._connection()
        try:
            return db.execute(query, arguments).fetchall() if db else []
        except sqlite3.Error as error:
            raise InputError(f"Cannot read the history in {self.folder}: {error}. Restore it from a copy.") from error

    def _await(self, number: int, patience_s: float) -> Answer:
        """Bounded on the monotonic clock, since the computer's may be set back meanwhile."""
        deadline = time.monotonic() + patience_s
        while (answer := self.answer(number)) is None or answer.outcome == "pending":
            if time.monotonic() > deadline:
                return Answer("expired", "No run answered in time. Check the machine's state.")
            time.sleep(ANSWER_POLL_S)
        return answer

    def _stop(self, request: Request, expiry_s: float) -> Answer:
        """A stop must get through even if the history is full, locked or damaged."""
        number, problem = None, ""
        try:
            number = self.submit(request, expiry_s)
            if (answer := self._await(number, STOP_PATIENCE_S)).outcome != "expired":
                return answer
        except ThermotwinError as error:
            problem = str(error)
        if stop_switch.press(self.folder, expiry_s):
            return Answer("applied", "The heat was stopped directly, since the run's history does not answer.")
        if number is not None and not problem:
            answer = self._await(number, expiry_s)
            if answer.outcome != "expired":
                return answer
            problem = answer.message
        return Answer("expired", f"{problem} Ending the `run` process turns the heat off.")

    def _connection(self) -> sqlite3.Connection | None:
        self._db = self._db or connect(self.folder)
        return self._db

    def _kept(self, key: str, kind: type[Kept]) -> Kept | None:
        found = self.select("SELECT body FROM kept WHERE key = ?", key)
        return decode(kind, found[0][0]) if found else None

    def _alarms(self, where: str, *arguments: object) -> list[Alarm]:
        return [decode(Alarm, body) for (body,) in self.select(f"SELECT body FROM alarms WHERE {where}", *arguments)]
