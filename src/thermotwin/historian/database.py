"""The data folder's SQLite file: its tables, its version, and how values become JSON in it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from thermotwin.core.errors import InputError

FILE_NAME = "history.sqlite"
MODEL_NAME = "history.twin"  # a copy of the model in use
SCHEMA_VERSION = 1

# Rows are keyed by their order and not by their time, so that a clock which steps back overwrites nothing.
_SCHEMA = f"""
BEGIN;
CREATE TABLE kept (key TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE layouts (id INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, layout INTEGER NOT NULL, record BLOB NOT NULL
);
CREATE INDEX readings_by_time ON readings (time);
CREATE TABLE rollups (
    layout INTEGER, width INTEGER, bucket INTEGER, time REAL NOT NULL, cell BLOB NOT NULL,
    PRIMARY KEY (layout, width, bucket)
);
CREATE TABLE events (id INTEGER PRIMARY KEY, key TEXT NOT NULL, raised REAL NOT NULL, ended REAL, body TEXT NOT NULL);
CREATE INDEX standing_events ON events (key) WHERE ended IS NULL;
CREATE TABLE alarms (id INTEGER PRIMARY KEY, raised REAL NOT NULL, cleared REAL, open INTEGER, body TEXT NOT NULL);
CREATE INDEX open_alarms ON alarms (id) WHERE open;
CREATE TABLE audit (id INTEGER PRIMARY KEY, alarm INTEGER, body TEXT NOT NULL);
CREATE TABLE requests (id INTEGER PRIMARY KEY, expires REAL NOT NULL, outcome TEXT, message TEXT, body TEXT NOT NULL);
CREATE INDEX waiting_requests ON requests (id) WHERE outcome IS NULL;
CREATE TABLE outbox (id TEXT UNIQUE NOT NULL, destination TEXT NOT NULL, body TEXT NOT NULL);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""

_NO_SIDE_FILES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)

Stored = TypeVar("Stored")


def connect(folder: Path, *, create: bool = False) -> sqlite3.Connection | None:
    """None where no run has made a history yet. A connection may move between threads, but serves one at a time."""
    path = folder.resolve() / FILE_NAME
    if not create and not path.is_file():
        return None
    try:
        try:
            connection, version = _open(path.as_uri())
        except sqlite3.OperationalError as error:
            # On a full or read-only disk SQLite cannot make its side files. With no journal, the file is all there is.
            journal = path.with_name(f"{FILE_NAME}-wal")
            if (
                create
                or error.sqlite_errorcode & 0xFF not in _NO_SIDE_FILES
                or (journal.exists() and journal.stat().st_size)
            ):
                raise
            connection, version = _open(f"{path.as_uri()}?immutable=1")
        if version == 0 and create:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(_SCHEMA)
        elif version != SCHEMA_VERSION:
            connection.close()
            if version == 0:
                return None
            raise InputError(
                f"{path} has schema version {version}, and this thermotwin reads {SCHEMA_VERSION}. "
                "Install a newer thermotwin."
            )
        connection.execute("PRAGMA synchronous = FULL")  # a commit survives a power cut
    except sqlite3.Error as error:
        raise InputError(f"Cannot open {path}: {error}. Check the file, its permissions and the free space.") from error
    return connection


def _open(uri: str) -> tuple[sqlite3.Connection, int]:
    """And its schema version."""
    connection = sqlite3.connect(uri, timeout=5.0, isolation_level=None, check_same_thread=False, uri=True)
    return connection, connection.execute("PRAGMA user_version").fetchone()[0]


@contextmanager
def transaction(connection: sqlite3.Connection, *, writes: bool = True) -> Iterator[None]:
    connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
    with connection:
        yield


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def encode(value: object) -> str:
    return _adapter(type(value)).dump_json(value).decode()  # type: ignore[arg-type]


def decode(kind: type[Stored], body: str) -> Stored:
    return _adapter(kind).validate_json(body)  # type: ignore[arg-type]
