import math
import sqlite3
from contextlib import closing

import pytest
from web.rig import PASSWORD

from thermotwin.core.errors import InputError
from thermotwin.web import accounts as module
from thermotwin.web.accounts import Accounts


@pytest.fixture
def accounts(tmp_path):
    store = Accounts(tmp_path / "accounts.db")
    store.add("ana", PASSWORD, "administrator", by="test")
    return store


def test_the_file_is_private_and_holds_no_secret(accounts):
    token = accounts.issue("ana", "token", "script", 60, "viewer", by="ana")
    assert accounts.verify(PASSWORD, "typed into the wrong field") is None
    content = accounts.path.read_bytes()
    assert b"$argon2id$" in content and PASSWORD.encode() not in content and token.encode() not in content
    assert accounts.path.stat().st_mode & 0o077 == 0


def test_a_login_expires_and_is_no_token(accounts):
    now = [1000.0]
    store = Accounts(accounts.path, lambda: now[0])
    secret = store.issue("ana", "login", "", 60, "administrator", by="ana")
    assert store.identify(secret, "login").user == "ana" and store.identify(secret, "token") is None
    now[0] += 60
    assert store.identify(secret, "login") is None


def test_the_last_administrator_stays(accounts):
    for change in (lambda: accounts.remove("ana", by="ana"), lambda: accounts.set_role("ANA", "viewer", by="ana")):
        with pytest.raises(InputError, match="only administrator"):
            change()
    assert [(user.name, user.role) for user in accounts.users()] == [("ana", "administrator")]


@pytest.mark.parametrize("end", ["suspend", "remove"])
def test_a_token_does_not_come_back_with_its_users_name(accounts, end):
    accounts.add("ben", PASSWORD, "viewer", by="ana")
    token = accounts.issue("ben", "token", "", 60, "viewer", by="ben")
    if end == "suspend":
        accounts.set_role("ben", None, by="ana")
        accounts.set_role("ben", "viewer", by="ana")
    else:
        accounts.remove("BEN", by="ana")
        accounts.add("ben", PASSWORD, "viewer", by="ana")
    assert accounts.identify(token, "token") is None


def test_changes_are_audited_with_old_and_new(accounts):
    accounts.add("ben", PASSWORD, None, by="ben")
    accounts.set_role("ben", "operator", by="ana")
    newest = accounts.audit(1, math.inf)[0]
    assert (newest.who, newest.subject, newest.old, newest.new) == ("ana", "ben", "no access", "operator")


@pytest.mark.parametrize(
    ("name", "password"), [("", PASSWORD), ("a b", PASSWORD), ("аna", PASSWORD), ("ben\n", PASSWORD), ("ben", "short")]
)
def test_misleading_names_and_short_passwords_are_refused(accounts, name, password):
    with pytest.raises(InputError):
        accounts.add(name, password, "viewer", by="ana")


def test_waiting_registrations_are_bounded(accounts, monkeypatch):
    monkeypatch.setattr(module, "MOST_WAITING", 1)
    accounts.add("first", PASSWORD, None, by="first")
    with pytest.raises(InputError, match="Too many"):
        accounts.add("second", PASSWORD, None, by="second")


def test_another_file_is_refused_and_left_alone(tmp_path):
    (tmp_path / "log.csv").write_text("time,t\n" * 100)
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE readings (x)")
    for path in (tmp_path / "log.csv", tmp_path / "other.db"):
        before = path.read_bytes()
        with pytest.raises(InputError, match=path.name):
            Accounts(path)
        assert path.read_bytes() == before
