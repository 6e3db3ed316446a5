"""Writing a data folder. Only one process may, and it holds the folder's lock while it does."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from thermotwin.core.alarm import Alarm
from thermotwin.core.arrays import Floats
from thermotwin.core.asset import Asset
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.event import Event
from thermotwin.core.request import Answer, Change, Request
from thermotwin.formats.atomic import replacing
from thermotwin.historian import rollups
from thermotwin.historian.database import MODEL_NAME, connect, decode, encode, transaction
from thermotwin.historian.history import History
from thermotwin.historian.layout import Layout, Records
from thermotwin.historian.status import Status

LOCK_NAME = "history.lock"
ROLL_UP_ROWS = 20_000  # at a time, which bounds the memory
PRUNED_PER_NEW_ROW = 4  # so that a clock which leaps ahead cannot wipe the history at a stroke


@dataclass(frozen=True)
class Reply:
    request: int
    answer: Answer


@dataclass(frozen=True)
class Notice:
    """A message that waits in the outbox until its destination has taken it."""

    id: str
    destination: str
    body: str


@dataclass(frozen=True)
class Delivered:
    notice: str


Entry = Alarm | Event | Change | Reply | Notice | Delivered | Status


class HistoryWriter(History):
    """Write inside `with writer.transaction():`. Failures raise `sqlite3.Error`, and leave the history whole."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__(folder)
        self._lock = _locked(self.folder)
        db = self._db = connect(self.folder, create=True)
        assert db is not None
        self.db = db
        self._layout = 0
        self._retention_s = math.inf

    def close(self) -> None:
        super().close()
        self._lock.close()

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self.db)

    def begin(self, asset: Asset, layout: Layout, clock: Clock) -> None:
        """Keep what this run uses, and close what the last one left open."""
        if (before := self.asset()) and before.name != asset.name and self.span():
            raise InputError(f"{self.folder} holds the history of {before.name!r}. Give {asset.name!r} its own folder.")
        if asset.model:
            with replacing(self.folder / MODEL_NAME) as file:
                file.write(Path(asset.model).read_bytes())
        self._retention_s = 86400 * (asset.retention_days or math.inf)
        with self.transaction():
            self._keep("asset", json.dumps(asset.to_table()))
            self._keep("clock", encode(clock))
            known = self.layouts()
            self._layout = max(known, default=0)
            if known.get(self._layout) != layout:
                self._layout += 1
                self.db.execute("INSERT INTO layouts VALUES (?, ?)", (self._layout, encode(layout)))
            self.db.execute("UPDATE requests SET outcome = 'expired' WHERE outcome IS NULL")
            last_row = "coalesce((SELECT time FROM readings ORDER BY id DESC LIMIT 1), raised)"
            self.db.execute(f"UPDATE events SET ended = max(raised, {last_row}) WHERE ended IS NULL")

    def append(self, times: Floats, records: Records) -> None:
        """Rows in the layout that `begin` was given."""
        data, size = records.tobytes(), records.itemsize
        rows = ((moment, self._layout, data[i * size : (i + 1) * size]) for i, moment in enumerate(times.tolist()))
        self.db.executemany("INSERT INTO readings (time, layout, record) VALUES (?, ?, ?)", rows)

    def roll_up(self) -> None:
        """Bring the roll-ups up to date, and apply the retention. Trends are right without it, only slower."""
        layouts = self.layouts()
        while count := rollups.roll_up(self.db, layouts, ROLL_UP_ROWS):
            if math.isfinite(self._retention_s):
                self._prune(PRUNED_PER_NEW_ROW * count, layouts)

    def put(self, entry: Entry) -> None:
        match entry:
            case Status():
                self._keep("status", encode(entry))
            case Alarm():
                row = (entry.id, entry.raised, entry.cleared, entry.state != "normal", encode(entry))
                self.db.execute("INSERT OR REPLACE INTO alarms VALUES (?, ?, ?, ?, ?)", row)
            case Event():
                self._put_event(entry)
            case Change():
                self.db.execute("INSERT INTO audit (alarm, body) VALUES (?, ?)", (entry.alarm, encode(entry)))
            case Reply(number, Answer(outcome, message)):
                self.db.execute("UPDATE requests SET outcome = ?, message = ? WHERE id = ?", (outcome, message, number))
            case Notice():
                self.db.execute("INSERT INTO outbox VALUES (?, ?, ?)", (entry.id, entry.destination, entry.body))
            case Delivered(notice):
                self.db.execute("DELETE FROM outbox WHERE id = ?", (notice,))

    def take_requests(self) -> list[tuple[int, Request]]:
        """Each request is taken once, and never after it has expired. Call this outside a transaction."""
        if not self.db.execute("SELECT 1 FROM requests WHERE outcome IS NULL").fetchone():
            return []
        with self.transaction():
            self.db.execute(
                "UPDATE requests SET outcome = 'expired' WHERE outcome IS NULL AND expires < ?", (time.time(),)
            )
            taken = self.db.execute("SELECT id, body FROM requests WHERE outcome IS NULL ORDER BY id").fetchall()
            self.db.execute("UPDATE requests SET outcome = 'pending' WHERE outcome IS NULL")
        return [(number, decode(Request, body)) for number, body in taken]

    def next_alarm_id(self) -> int:
        return self.db.execute("SELECT coalesce(max(id), 0) + 1 FROM alarms").fetchone()[0]

    def outbox(self) -> list[Notice]:
        """The notices that are still to be sent, oldest first."""
        return [Notice(*row) for row in self.db.execute("SELECT id, destination, body FROM outbox ORDER BY rowid")]

    def _keep(self, key: str, body: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO kept VALUES (?, ?)", (key, body))

    def _put_event(self, event: Event) -> None:
        key = f"{event.raised} {event.number}"
        query = "UPDATE events SET ended = ?, body = ? WHERE key = ? AND ended IS NULL"
        if not self.db.execute(query, (event.end, encode(event), key)).rowcount:
            query = "INSERT INTO events (key, raised, ended, body) VALUES (?, ?, ?, ?)"
            self.db.execute(query, (key, event.raised, event.end, encode(event)))

    def _prune(self, most: int, layouts: Iterable[int]) -> None:
        newest = self.db.execute("SELECT time FROM readings ORDER BY id DESC LIMIT 1").fetchone()[0]
        old = "SELECT id FROM readings WHERE time < ? ORDER BY time LIMIT ?"
        self.db.execute(f"DELETE FROM readings WHERE id IN ({old})", (newest - self._retention_s, most))
        oldest = self.db.execute("SELECT min(time) FROM readings").fetchone()[0]
        self.db.executemany(
            "DELETE FROM rollups WHERE layout = ? AND width = ? AND bucket < ?",
            [(layout, width, oldest // width) for layout in layouts for width in rollups.WIDTHS_S],
        )


def _locked(folder: Path) -> sqlite3.Connection:
    """SQLite's own file lock is portable, and the system drops it when the process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / LOCK_NAME, timeout=0, isolation_level=None, check_same_thread=False)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(f"Another run is using {folder}. Stop it, or name another data folder.") from error
        raise InputError(f"Cannot use {folder} as a data folder: {error}. Name a writable folder.") from error
    return lock
