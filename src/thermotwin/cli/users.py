"""`thermotwin users`: the dashboard's accounts."""

import getpass
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thermotwin.cli.console import AsJson, print_json, print_table, remark
from thermotwin.core.errors import InputError
from thermotwin.web.roles import Role

if TYPE_CHECKING:
    from thermotwin.web.accounts import Accounts

command = typer.Typer(help="Manage the dashboard's accounts, logins and tokens.", no_args_is_help=True)

DEFAULT_FILE = Path("accounts.db")
AccountsFile = Annotated[
    Path, typer.Option("--accounts", envvar="THERMOTWIN_ACCOUNTS", help="The database of accounts.", dir_okay=False)
]
Name = Annotated[str, typer.Argument(help="The user's name.")]
RoleOption = Annotated[Role, typer.Option(help="What it may do.")]
BY = "(command line)"  # no user can have this name


@command.command()
def add(name: Name, role: RoleOption = "viewer", accounts: AccountsFile = DEFAULT_FILE) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    _open(accounts, create=True).add(name, _new_password(), role, by=BY)
    print(f"Added {name} as {role} to {accounts}.")


@command.command("list")
def list_(accounts: AccountsFile = DEFAULT_FILE, as_json: AsJson = False) -> None:
    """Show the users, and their logins and tokens."""
    store = _open(accounts)
    users, credentials = store.users(), store.credentials()
    if as_json:
        print_json({"users": list(map(asdict, users)), "credentials": list(map(asdict, credentials))})
        return
    print_table(["Name", "Role", "Since"], [(u.name, u.role or "no access", _date(u.created)) for u in users])
    if credentials:
        rows = [(c.id, c.user, c.kind, c.label, c.role, _date(c.expires)) for c in credentials]
        print_table(["Number", "User", "Kind", "Label", "Role", "Expires"], rows, "Logins and tokens")


@command.command()
def approve(name: Name, role: RoleOption = "viewer", accounts: AccountsFile = DEFAULT_FILE) -> None:
    """Give a role to someone who registered, or change a user's role."""
    _open(accounts).set_role(name, role, by=BY)
    print(f"{name} now has the role {role}.")


@command.command()
def suspend(name: Name, accounts: AccountsFile = DEFAULT_FILE) -> None:
    """Take away a user's access, and end their logins and tokens."""
    _open(accounts).set_role(name, None, by=BY)
    print(f"{name} now has no access.")


@command.command()
def remove(name: Name, accounts: AccountsFile = DEFAULT_FILE) -> None:
    """Delete an account. The audit trail keeps what it did."""
    _open(accounts).remove(name, by=BY)
    print(f"Removed {name}.")


@command.command()
def password(name: Name, accounts: AccountsFile = DEFAULT_FILE) -> None:
    """Set a user's password, and end their logins and tokens."""
    _open(accounts).set_password(name, _new_password(), by=BY)
    print(f"Changed the password of {name}.")


@command.command()
def token(
    name: Name,
    label: Annotated[str, typer.Option(help="What the token is for.")] = "script",
    role: RoleOption = "viewer",
    days: Annotated[int, typer.Option(min=1, max=3650, help="How long it lasts.")] = 365,
    accounts: AccountsFile = DEFAULT_FILE,
) -> None:
    """Print a new token for the HTTP API."""
    print(_open(accounts).issue(name, "token", label, days * 86400, role, by=BY))
    remark(f"It is not shown again, and lasts until {_date(time.time() + days * 86400)}.")


@command.command()
def revoke(
    number: Annotated[int, typer.Argument(help="Its number in `users list`.")], accounts: AccountsFile = DEFAULT_FILE
) -> None:
    """End a login or a token."""
    _open(accounts).revoke(number, by=BY)
    print(f"Revoked {number}.")


def _open(path: Path, create: bool = False) -> "Accounts":
    from thermotwin.web.accounts import Accounts

    if not create and not path.exists():
        raise InputError(f"There are no accounts at {path}. Name the file with --accounts, or start with `users add`.")
    return Accounts(path)


def _date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds))


def _new_password() -> str:
    """Never an option: other users can read a process's arguments."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    typed = getpass.getpass()
    if typed != getpass.getpass("Again: "):
        raise InputError("The two passwords differ. Try again.")
    return typed
