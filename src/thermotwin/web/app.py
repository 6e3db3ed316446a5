"""The application: its routes, its guards, and how an error becomes an answer."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware

from thermotwin.core.errors import DeviceError, ThermotwinError
from thermotwin.web import login, metrics, pages
from thermotwin.web.access import router
from thermotwin.web.api import alarms, audit, control, readings, reports, scenarios, trends, users
from thermotwin.web.headers import SecurityHeaders
from thermotwin.web.rendering import render
from thermotwin.web.site import Site

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
MOST_BODY_BYTES = 64 * 1024  # an upload has its own limit

anyone = router("anyone", tags=["metrics"])
viewer = router("viewer", include_in_schema=False)


@anyone.get("/healthz")
async def health() -> dict[str, str]:
    """The dashboard answers. This says nothing of the machines."""
    return {"status": "ok"}


@viewer.get("/api/openapi.json")
def description(request: Request) -> dict[str, Any]:
    return request.app.openapi()


def create_app(site: Site, hosts: Sequence[str] = ()) -> FastAPI:
    """`hosts` are the names, besides loopback's, under which browsers may reach it."""
    app = FastAPI(
        title="thermotwin",
        version=version("thermotwin"),
        openapi_url=None,  # FastAPI's own routes would be open to anyone, and its docs page loads from the internet
        max_body_size=MOST_BODY_BYTES,
    )
    app.state.site = site
    modules = (login, pages, readings, trends, alarms, control, scenarios, reports, users, audit, metrics)
    for routes in (anyone, viewer, *(value for module in modules for value in vars(module).values())):
        if isinstance(routes, APIRouter):
            app.include_router(routes)
    app.mount("/static/plotly", StaticFiles(packages=[("plotly", "package_data")]))
    app.mount("/static", StaticFiles(packages=[("thermotwin.web", "static")]))
    for error in (HTTPException, RequestValidationError, ThermotwinError):
        app.add_exception_handler(error, _answer)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*LOOPBACK_NAMES, *hosts], www_redirect=False)
    app.add_middleware(SecurityHeaders)
    return app


def _answer(request: Request, error: Exception) -> Response:
    """One sentence in `detail` for a program, or a page for a person. Neither repeats the body that was sent."""
    if isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        error = HTTPException(422, "; ".join(problems))
    elif not isinstance(error, HTTPException):
        error = HTTPException(503 if isinstance(error, DeviceError) else 400, str(error))
    path = request.url.path
    if path.startswith(("/api/", "/metrics", "/static/")):
        detail = error.detail.encode(errors="replace").decode()
        return JSONResponse({"detail": detail}, error.status_code, error.headers)
    if error.status_code == 401:
        wanted = f"{path}?{request.url.query}".removesuffix("?")
        return RedirectResponse("/login" if wanted == "/" else f"/login?{urlencode({'next': wanted})}", 303)
    page = render(request, "error.html", error.status_code, problem=error.detail)
    page.headers.update(error.headers or {})
    return page
