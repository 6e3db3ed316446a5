"""Accounts, logins and tokens."""

from typing import Annotated

from fastapi import HTTPException, Request
from pydantic import Field

from thermotwin.web.access import Caller, address, router
from thermotwin.web.accounts import Credential, User
from thermotwin.web.api.common import Body, Done, Number
from thermotwin.web.roles import Role
from thermotwin.web.site import TheSite

viewer = router("viewer", prefix="/api", tags=["account"])
administrator = router("administrator", prefix="/api", tags=["users"])


class NewPassword(Body):
    old: str
    new: str


class NewToken(Body):
    label: Annotated[str, Field(min_length=1, max_length=80)]
    role: Role = "viewer"
    days: Annotated[float, Field(gt=0, le=3650)] = 365


class Token(Done):
    token: str


class NewRole(Body):
    role: Role | None


class NewUser(Body):
    name: str
    password: str
    role: Role


@viewer.get("/me")
def who_am_i(caller: Caller) -> Credential:
    return caller


@viewer.post("/logout")
def log_out(site: TheSite, caller: Caller) -> Done:
    """End the login or token that makes this call."""
    site.accounts.revoke(caller.id, by=caller.user)
    return Done(message="Logged out.")


@viewer.post("/password")
def change_password(request: Request, site: TheSite, caller: Caller, body: NewPassword) -> Done:
    site.check_password(caller.user, body.old, address(request))
    site.accounts.set_password(caller.user, body.new, by=caller.user, keep=caller.id)
    return Done(message="The password is changed. Your other logins and your tokens have ended.")


@viewer.post("/tokens", status_code=201)
def create_token(site: TheSite, caller: Caller, body: NewToken) -> Token:
    """Needs a login: a token that could make tokens would outlive its own revocation."""
    if caller.kind != "login":
        raise HTTPException(403, "A token cannot make tokens. Use the account page, or `thermotwin users token`.")
    token = site.accounts.issue(caller.user, "token", body.label, body.days * 86400, body.role, by=caller.user)
    return Token(message="Copy the token now: it is not shown again.", token=token)


@viewer.get("/credentials")
def list_credentials(site: TheSite, caller: Caller) -> list[Credential]:
    """Your logins and tokens. An administrator gets everyone's."""
    return site.accounts.credentials(_owner(caller))


@viewer.delete("/credentials/{number}")
def revoke_credential(site: TheSite, caller: Caller, number: Number) -> Done:
    site.accounts.revoke(number, by=caller.user, owner=_owner(caller))
    return Done(message="Revoked.")


@administrator.get("/users")
def list_users(site: TheSite) -> list[User]:
    return site.accounts.users()


@administrator.post("/users", status_code=201)
def add_user(site: TheSite, caller: Caller, body: NewUser) -> Done:
    site.accounts.add(body.name, body.password, body.role, by=caller.user)
    return Done(message=f"Added {body.name} as {body.role}.")


@administrator.put("/users/{name}")
def set_role(site: TheSite, caller: Caller, name: str, body: NewRole) -> Done:
    """Approve a registration or change a role. `null` suspends the account."""
    site.accounts.set_role(name, body.role, by=caller.user)
    return Done(message=f"{name} now has {f'the role {body.role}' if body.role else 'no access'}.")


@administrator.delete("/users/{name}")
def remove_user(site: TheSite, caller: Caller, name: str) -> Done:
    site.accounts.remove(name, by=caller.user)
    return Done(message=f"Removed {name}.")


def _owner(caller: Credential) -> str | None:
    return None if caller.may("administrator") else caller.user
