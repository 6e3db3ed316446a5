"""Logging in and registering: the only pages that a stranger sees."""

import re
from typing import Annotated

from fastapi import Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from thermotwin.core.errors import InputError
from thermotwin.web.access import address, cookie_name, router
from thermotwin.web.rendering import render
from thermotwin.web.site import TheSite

_OWN_PAGE = re.compile(r"/(?!/)[\w/?&=%.+-]*", re.ASCII)  # after logging in, never another site
REGISTRATIONS = 10  # from one address, in one window of the throttle

anyone = router("anyone", include_in_schema=False)
Field = Annotated[str, Form(max_length=1000)]


@anyone.get("/login")
def login_page(request: Request, site: TheSite, next: str = "/") -> Response:
    return render(request, "login.html", next=next, empty=not any(user.role for user in site.accounts.users()))


@anyone.post("/login")
def log_in(request: Request, site: TheSite, name: Field = "", password: Field = "", next: Field = "/") -> Response:
    try:
        user = site.check_password(name.strip(), password, address(request))
        if user.role is None:
            raise HTTPException(403, "This account has no access yet. Ask an administrator to approve it.")
    except HTTPException as error:
        page = render(request, "login.html", error.status_code, next=next, name=name, problem=error.detail)
        page.headers.update(error.headers or {})
        return page
    label = f"from {address(request)}"
    secret = site.accounts.issue(user.name, "login", label, site.login_s, "administrator", by=user.name)
    response = RedirectResponse(next if _OWN_PAGE.fullmatch(next) else "/", 303)
    response.set_cookie(cookie_name(request), secret, httponly=True, secure=request.url.scheme == "https")
    return response


@anyone.get("/register")
def register_page(request: Request) -> Response:
    return render(request, "register.html")


@anyone.post("/register")
def register(request: Request, site: TheSite, name: Field = "", password: Field = "", again: Field = "") -> Response:
    site.throttle.attempt({("register", address(request)): REGISTRATIONS})
    try:
        if password != again:
            raise InputError("The two passwords differ. Type them again.")
        site.accounts.add(name.strip(), password, None, by=name.strip())
    except InputError as error:
        return render(request, "register.html", 400, name=name, problem=str(error))
    return render(request, "register.html", 201, name=name, done=True)
