"""The thread that owns the history, so that a slow or full disk never holds up the control loop."""

import queue
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.request import Request
from thermotwin.historian.layout import Layout, Records
from thermotwin.historian.status import Status
from thermotwin.historian.writer import Entry, HistoryWriter
from thermotwin.runtime.row import Row

# A row is on the disk within the sum of the first two, well inside the second that a crash may cost.
COMMIT_EVERY_S = 0.25
ESTIMATE_WAIT_S = 0.3
LOOK_EVERY_S = 0.05  # for requests
ROLL_UP_EVERY_S, ROLL_UP_EVERY_ROWS = 30.0, 2000
MOST_HELD_BYTES = 64 << 20  # of rows, while the disk refuses them
MOST_HELD_ROWS = 20_000  # while the disk hangs
MOST_WAITING_ROWS = 2000  # before a run that can wait for the disk does

Errand = Callable[[], object]


class Recorder:
    def __init__(self, writer: HistoryWriter, layout: Layout) -> None:
        self.requests: queue.SimpleQueue[tuple[int, Request]] = queue.SimpleQueue()
        self.problem: str | None = None
        self._writer, self._layout = writer, layout
        self._rows: deque[Row] = deque(maxlen=MOST_HELD_ROWS)
        self._inbox: deque[tuple[list[Entry], list[Errand]]] = deque()
        self._blocks: deque[tuple[Floats, Records]] = deque()
        self._entries: list[Entry] = []
        self._status: Status | None = None
        self._commit_due = self._roll_up_due = 0.0
        self._unrolled = 0
        self._closing, self._wake = False, threading.Event()
        self._thread = threading.Thread(target=self._work, name="history", daemon=True)
        self._thread.start()

    def add(self, row: Row, *, wait: bool = False) -> None:
        self._rows.append(row)
        while wait and len(self._rows) > MOST_WAITING_ROWS and self._thread.is_alive():
            self._wake.set()
            time.sleep(0.001)

    def put(self, entries: Iterable[Entry], then: Iterable[Errand] = ()) -> None:
        """Store the entries together. `then` runs once they are on the disk, or the disk has refused them."""
        entries, then = list(entries), list(then)
        self._inbox.append((entries, then))
        if then or not all(isinstance(entry, Status) for entry in entries):
            self._wake.set()

    def flush(self) -> None:
        """Wait until what has been put is stored, or refused."""
        settled = threading.Event()
        self.put([], [settled.set])
        settled.wait()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()

    def _work(self) -> None:
        closing = False
        while not closing:
            urgent = self._wake.wait(LOOK_EVERY_S)
            self._wake.clear()
            closing = self._closing
            if closing or urgent or time.monotonic() >= self._commit_due:
                self._commit_due = time.monotonic() + COMMIT_EVERY_S
                errands = self._take_entries()
                try:
                    self._take_rows(closing)
                    self._commit(closing)
                except Exception as error:  # what is held is tried again, and the run raises an alarm
                    self.problem = str(error)
                for errand in errands:
                    errand()
            if not closing:
                self._take_requests()

    def _take_requests(self) -> None:
        try:
            for taken in self._writer.take_requests():
                self.requests.put(taken)
        except (sqlite3.Error, ValueError) as error:
            self.problem = str(error)

    def _take_entries(self) -> list[Errand]:
        errands = []
        for _ in range(len(self._inbox)):
            entries, then = self._inbox.popleft()
            errands += then
            for entry in entries:
                if isinstance(entry, Status):
                    self._status = entry
                else:
                    self._entries.append(entry)
        return errands

    def _take_rows(self, closing: bool) -> None:
        rows, old = [], time.monotonic() - ESTIMATE_WAIT_S
        for _ in range(len(self._rows)):
            if not (closing or self._rows[0].complete or self._rows[0].made < old):
                break
            rows.append(self._rows.popleft())
        if rows:
            self._blocks.append((np.array([row.time for row in rows]), self._layout.pack([row.values for row in rows])))

    def _commit(self, closing: bool) -> None:
        if self.problem:
            self._compact()
        if not (self._blocks or self._entries or self._status or closing):
            return
        rows = sum(len(times) for times, _ in self._blocks)
        rolling = closing or self._unrolled + rows >= ROLL_UP_EVERY_ROWS or time.monotonic() >= self._roll_up_due
        with self._writer.transaction():
            for block in self._blocks:
                self._writer.append(*block)
            for entry in (*self._entries, *filter(None, [self._status])):
                self._writer.put(entry)
            if rolling:
                self._writer.roll_up()
        self._blocks.clear()
        self._entries, self._status, self.problem = [], None, None
        self._unrolled = 0 if rolling else self._unrolled + rows
        if rolling:
            self._roll_up_due = time.monotonic() + ROLL_UP_EVERY_S

    def _compact(self) -> None:
        """Hold the newest rows that fit in memory. Alarms and the audit trail are all held."""
        if len(self._blocks) > 64:
            most = MOST_HELD_BYTES // (self._layout.dtype.itemsize + 8)
            times, records = (np.concatenate(arrays)[-most:] for arrays in zip(*self._blocks, strict=True))
            self._blocks = deque([(times, records)])
