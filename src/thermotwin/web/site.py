"""What one dashboard serves: its machines, its accounts and its settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from thermotwin.core.errors import InputError
from thermotwin.core.names import distinct, listed
from thermotwin.historian.history import History
from thermotwin.web.accounts import Accounts, User
from thermotwin.web.snapshot import Snapshot
from thermotwin.web.throttle import Throttle, guesses
from thermotwin.web.uploads import Reports

Machine = Annotated[str | None, Query(description="The name of its data folder. Not needed with only one machine.")]


class Site:
    def __init__(self, folders: dict[str, Path], accounts: Accounts, login_s: float = 12 * 3600) -> None:
        self.folders = folders
        self.accounts = accounts
        self.login_s = login_s
        self.throttle = Throttle()
        self.reports = Reports()

    def key(self, machine: str | None) -> str:
        """Among several machines there is no default, so that a change cannot go to the wrong one."""
        if machine is None and len(self.folders) == 1:
            return next(iter(self.folders))
        if machine is None:
            raise InputError(f"Add ?machine= with one of: {listed(self.folders)}.")
        if machine not in self.folders:
            raise HTTPException(404, f"There is no machine {machine!r}. There is: {listed(self.folders)}.")
        return machine

    def history(self, machine: str | None) -> History:
        return History(self.folders[self.key(machine)])

    def snapshot(self, machine: str | None) -> Snapshot:
        key = self.key(machine)
        return Snapshot.read(key, self.folders[key])

    def snapshots(self, machine: str | None = None) -> list[Snapshot]:
        """Of one machine, or of all."""
        return [self.snapshot(key) for key in (self.folders if machine is None else [machine])]

    def check_password(self, name: str, password: str, address: str) -> User:
        allowed = guesses(name, address)
        self.throttle.attempt(allowed)
        user = self.accounts.verify(name, password)
        if user is None:
            raise HTTPException(403, "The name or the password is wrong.")
        self.throttle.forgive(allowed)
        return user


def find_machines(folders: Sequence[Path]) -> dict[str, Path]:
    """Each folder under its name, with its parent's where two are alike, so that keys do not depend on the order."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Name the one that was given to `run --data`.")
    found = list(dict.fromkeys(folder.resolve() for folder in folders))
    names = [folder.name for folder in found]
    keys = distinct(f.name if names.count(f.name) == 1 else f"{f.parent.name}-{f.name}" for f in found)
    return dict(zip(keys, found, strict=True))


async def _site(request: Request) -> Site:
    return request.app.state.site


TheSite = Annotated[Site, Depends(_site)]
