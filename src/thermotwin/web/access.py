"""Who may call a route. Every route comes from `router(rule)`, and is checked before its body is read."""

import hashlib
import hmac
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, ClassVar, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from thermotwin.web.accounts import Accounts, Credential
from thermotwin.web.roles import Role

Rule = Role | Literal["anyone"]

CSRF_HEADER = "X-CSRF-Token"
_READING = ("GET", "HEAD")
_bearer = HTTPBearer(auto_error=False, description="A token from the account page, or from `thermotwin users token`.")


class GuardedRoute(APIRoute):
    rule: ClassVar[Rule]

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if request.method not in _READING:
                _refuse_other_sites(request)
            if self.rule != "anyone":
                await _admit(request, self.rule)
            return await handle(request)

        return guarded


def router(rule: Rule, **options: Any) -> APIRouter:
    if rule != "anyone":
        options["dependencies"] = [Depends(_bearer)]  # for the OpenAPI description
        options["responses"] = {401: {"description": "No valid token"}, 403: {"description": f"Needs the role {rule}"}}
    return APIRouter(route_class=type("GuardedRoute", (GuardedRoute,), {"rule": rule}), **options)


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host; without the port, two dashboards would log each other out."""
    return f"{'__Host-' if request.url.scheme == 'https' else ''}thermotwin-{request.url.port or 0}"


def csrf_token(request: Request) -> str:
    """Derived from the login's secret, which no script can read."""
    return hmac.new(request.cookies.get(cookie_name(request), "").encode(), b"csrf", hashlib.sha256).hexdigest()


def address(request: Request) -> str:
    return request.client.host if request.client else "unknown"


def _refuse_other_sites(request: Request) -> None:
    """Browsers say where a request comes from. This also covers logging in, where there is no token yet."""
    origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    foreign = origin is not None and origin.partition("://")[2] != request.headers.get("host")
    if foreign or site not in (None, "same-origin", "none"):
        raise HTTPException(403, "This request came from another site. Open the dashboard itself and try again.")


async def _admit(request: Request, role: Role) -> None:
    accounts: Accounts = request.app.state.site.accounts
    if token := await _bearer(request):
        caller = await run_in_threadpool(accounts.identify, token.credentials, "token")
    else:
        caller = await run_in_threadpool(accounts.identify, request.cookies.get(cookie_name(request), ""), "login")
    if caller is None:
        raise HTTPException(401, "Log in, or send a valid token.", {"WWW-Authenticate": "Bearer"})
    request.state.caller = caller
    if not caller.may(role):
        raise HTTPException(403, f"This needs the role {role}, and yours is {caller.role}. Ask an administrator.")
    if caller.kind == "login" and request.method not in _READING:
        sent = request.headers.get(CSRF_HEADER, "")
        if not hmac.compare_digest(sent.encode(), csrf_token(request).encode()):
            raise HTTPException(403, "This page belongs to an earlier login. Reload it and try again.")


async def _caller(request: Request) -> Credential:
    return request.state.caller


Caller = Annotated[Credential, Depends(_caller)]
