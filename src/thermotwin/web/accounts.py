"""Users, their logins and tokens, and the audit trail of changes to them, in one SQLite file."""

import hashlib
import re
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from thermotwin.core.errors import InputError
from thermotwin.core.request import Change
from thermotwin.web import passwords
from thermotwin.web.roles import ROLES, Role, includes

Kind = Literal["login", "token"]

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")  # ASCII, so that no name can pass for another in the audit trail
MOST_WAITING = 100  # registrations; strangers cannot fill the disk
_APPLICATION_ID, _VERSION = 0x54545741, 1  # "TTWA"
_SCHEMA = (
    "CREATE TABLE users (name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT, created REAL NOT NULL, hash TEXT NOT NULL)",
    """CREATE TABLE credentials (
        id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL COLLATE NOCASE, kind TEXT NOT NULL, label TEXT,
        ceiling TEXT NOT NULL, created REAL NOT NULL, expires REAL NOT NULL, digest BLOB NOT NULL UNIQUE)""",
    "CREATE TABLE audit (time REAL NOT NULL, who TEXT, action TEXT, subject TEXT, old TEXT, new TEXT)",
    "CREATE INDEX audit_by_time ON audit (time)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_VERSION}",
)
_CREDENTIALS = """SELECT id, name, kind, label, credentials.created, expires, ceiling, role
    FROM credentials JOIN users ON name = user WHERE role IS NOT NULL AND expires > ?"""


@dataclass(frozen=True)
class User:
    name: str
    role: Role | None  # None until an administrator approves
    created: float


@dataclass(frozen=True)
class Credential:
    """A login or an API token. Only a digest of its secret is stored."""

    id: int
    user: str
    kind: Kind
    label: str
    created: float
    expires: float
    role: Role  # never more than its user has now

    def may(self, role: Role) -> bool:
        return includes(self.role, role)


class Accounts:
    """Every call has a connection of its own, so threads and the command line can share the file."""

    def __init__(self, path: Path, now: Callable[[], float] = time.time) -> None:
        self.path, self._now = path, now
        try:
            if not path.exists():
                path.touch(mode=0o600)
        except OSError as error:
            raise InputError(f"Cannot create {path}: {error.strerror}. Name a place that is writable.") from error
        with self._database(write=True) as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
            found = db.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if found != (_APPLICATION_ID, _VERSION):
            raise InputError(f"{path} is not an accounts file of this version of thermotwin. Name another file.")

    def users(self) -> list[User]:
        with self._database() as db:
            return [User(*row) for row in db.execute("SELECT name, role, created FROM users ORDER BY name")]

    def add(self, name: str, password: str, role: Role | None, *, by: str) -> None:
        """With no role, this is a registration that waits for approval."""
        if not NAME.fullmatch(name):
            raise InputError("A name has 1 to 64 characters: a letter or digit, then those or any of . _ @ -")
        hashed = passwords.hashed(password)
        with self._database(write=True) as db:
            if db.execute("SELECT 1 FROM users WHERE name = ?", (name,)).fetchone():
                raise InputError(f"The name {name} is taken. Choose another.")
            if not role and db.execute("SELECT count(*) FROM users WHERE role IS NULL").fetchone()[0] >= MOST_WAITING:
                raise InputError("Too many registrations are waiting. Ask an administrator to deal with them.")
            db.execute("INSERT INTO users VALUES (?, ?, ?, ?)", (name, role, self._now(), hashed))
            self._audit(db, by, "add user" if role else "register", name, new=role or "no access")

    def set_role(self, name: str, role: Role | None, *, by: str) -> None:
        """Approve a user, change the role, or (None) suspend the account and end its logins and tokens."""
        with self._database(write=True) as db:
            user = _user(db, name)
            db.execute("UPDATE users SET role = ? WHERE name = ?", (role, name))
            _keep_an_administrator(db, user)
            if role is None:
                db.execute("DELETE FROM credentials WHERE user = ?", (name,))
            self._audit(db, by, "set role", user.name, user.role or "no access", role or "no access")

    def set_password(self, name: str, password: str, *, by: str, keep: int | None = None) -> None:
        """Ends the user's logins and tokens, but for the one to `keep`: the old password may have made them."""
        hashed = passwords.hashed(password)
        with self._database(write=True) as db:
            user = _user(db, name)
            db.execute("UPDATE users SET hash = ? WHERE name = ?", (hashed, name))
            db.execute("DELETE FROM credentials WHERE user = ? AND id IS NOT ?", (name, keep))
            self._audit(db, by, "set password", user.name)

    def remove(self, name: str, *, by: str) -> None:
        with self._database(write=True) as db:
            user = _user(db, name)
            db.execute("DELETE FROM users WHERE name = ?", (name,))
            _keep_an_administrator(db, user)
            db.execute("DELETE FROM credentials WHERE user = ?", (name,))
            self._audit(db, by, "remove user", user.name, old=user.role or "no access")

    def verify(self, name: str, password: str) -> User | None:
        with self._database() as db:
            row = db.execute("SELECT name, role, created, hash FROM users WHERE name = ?", (name,)).fetchone()
        if passwords.matches(row and row[3], password):
            return User(*row[:3])
        if row:  # an unknown name is not recorded: it is often a password in the wrong field
            with self._database(write=True) as db:
                self._audit(db, "(unknown)", "wrong password", row[0])
        return None

    def issue(self, name: str, kind: Kind, label: str, lifetime_s: float, ceiling: Role, *, by: str) -> str:
        """A new login or token that never has more than the role `ceiling`. Its secret cannot be had again."""
        secret, now = "tt_" + secrets.token_urlsafe(32), self._now()
        with self._database(write=True) as db:
            user = _user(db, name)
            if user.role is None or (kind == "token" and not includes(user.role, ceiling)):
                raise InputError(
                    f"{user.name} does not have the role {ceiling}. Ask for less, or raise the role first."
                )
            db.execute("DELETE FROM credentials WHERE expires <= ?", (now,))
            row = (user.name, kind, label, ceiling, now, now + lifetime_s, _digest(secret))
            db.execute("INSERT INTO credentials VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
            self._audit(db, by, f"new {kind}", user.name, new=label if kind == "login" else f"{label} ({ceiling})")
        return secret

    def identify(self, secret: str, kind: Kind) -> Credential | None:
        return next(iter(self._credentials("digest = ? AND kind = ?", _digest(secret), kind)), None)

    def credentials(self, name: str | None = None) -> list[Credential]:
        """The logins and tokens in force: one user's, or everyone's."""
        return self._credentials("name = coalesce(?, name) ORDER BY id DESC", name)

    def revoke(self, number: int, *, by: str, owner: str | None = None) -> None:
        """With an `owner`, only that user's logins and tokens can be revoked."""
        found = next((credential for credential in self.credentials(owner) if credential.id == number), None)
        if found is None:
            raise InputError(f"There is no login or token {number}. It may have expired or been revoked.")
        with self._database(write=True) as db:
            db.execute("DELETE FROM credentials WHERE id = ?", (number,))
            self._audit(db, by, f"end {found.kind}", found.user, old=found.label)

    def audit(self, limit: int, before: float) -> list[Change]:
        """The newest changes first."""
        with self._database() as db:
            rows = db.execute("SELECT * FROM audit WHERE time < ? ORDER BY time DESC LIMIT ?", (before, limit))
            return [Change(*row) for row in rows]

    def _credentials(self, condition: str, *values: object) -> list[Credential]:
        with self._database() as db:
            rows = db.execute(f"{_CREDENTIALS} AND {condition}", (self._now(), *values)).fetchall()
        return [Credential(*row[:6], min(row[6:], key=ROLES.index)) for row in rows]  # type: ignore[call-arg]

    def _audit(self, db: sqlite3.Connection, who: str, action: str, subject: str, old: str = "", new: str = "") -> None:
        db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?)", (self._now(), who, action, subject, old, new))

    @contextmanager
    def _database(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=10)) as db, db:
                if write:
                    db.execute("BEGIN IMMEDIATE")
                yield db
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot use {self.path} for accounts: {error}. Check the file and its disk.") from error


def _digest(secret: str) -> bytes:
    """Secrets are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).digest()


def _user(db: sqlite3.Connection, name: str) -> User:
    row = db.execute("SELECT name, role, created FROM users WHERE name = ?", (name,)).fetchone()
    if row is None:
        raise InputError(f"There is no user {name!r}. Check the list of users.")
    return User(*row)


def _keep_an_administrator(db: sqlite3.Connection, changed: User) -> None:
    if (
        changed.role == "administrator"
        and not db.execute("SELECT 1 FROM users WHERE role = 'administrator'").fetchone()
    ):
        raise InputError(f"{changed.name} is the only administrator. Make another one first.")
