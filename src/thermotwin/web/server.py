"""Listening: on loopback by default, and anywhere else only with TLS."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from thermotwin.core.errors import InputError
from thermotwin.web.app import create_app
from thermotwin.web.site import Site


@dataclass(frozen=True)
class Listening:
    host: str = "127.0.0.1"
    port: int = 8000  # 0: any that is free
    names: Sequence[str] = ()  # what browsers may call it, besides `host`
    certificate: Path | None = None
    key: Path | None = None
    behind_proxy: bool = False  # trust a proxy on this computer to tell the client's address and scheme


def serve(site: Site, listening: Listening, ready: Callable[[str], None]) -> None:
    """Call `ready` with the address, and serve until a signal comes."""
    if wild := [name for name in listening.names if "*" in name or "/" in name]:
        raise InputError(f"--name takes one host name, such as twin.example.org, and not {wild[0]!r}.")
    if listening.key and not listening.certificate:
        raise InputError("--tls-key needs --tls-cert.")
    host = f"[{listening.host}]" if ":" in listening.host else listening.host
    config = uvicorn.Config(
        create_app(site, [host, *listening.names]),
        ssl_certfile=listening.certificate,
        ssl_keyfile=listening.key,
        proxy_headers=listening.behind_proxy,
        lifespan="off",  # the app has none, and a second signal would cancel it with a traceback
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(f"Cannot use the certificate and key: {error}. Give a matching pair of PEM files.") from error
    with _socket(listening) as listener:
        scheme = "https" if listening.certificate else "http"
        name = listening.names[0] if listening.names and not listening.behind_proxy else host
        ready(f"{scheme}://{name}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])


def _socket(listening: Listening) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(listening.host, listening.port, type=socket.SOCK_STREAM)[0]
        found = ip_address(address[0])
        if not found.is_loopback and not listening.certificate:
            raise InputError(
                f"On {listening.host}, passwords would cross the network in the clear. Give --tls-cert and --tls-key, "
                "or stay on loopback behind a proxy. See docs/dashboard.md."
            )
        if found.is_unspecified and not listening.names:
            raise InputError(f"With --host {listening.host}, give the name that browsers will use with --name.")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot listen on {listening.host} port {listening.port}: {error}. Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
    return listener
