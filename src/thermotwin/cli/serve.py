"""`thermotwin serve`: the dashboard."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from thermotwin.cli.console import remark
from thermotwin.cli.users import DEFAULT_FILE, AccountsFile

NICENESS = 10  # on a small computer, `run` gets the processor first


def command(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The data folder of each machine's `run`.")],
    accounts: AccountsFile = DEFAULT_FILE,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs TLS.")] = "127.0.0.1",
    name: Annotated[list[str] | None, typer.Option(help="A host name that browsers use for it. Repeatable.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="The certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's private key, as PEM.")] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="Trust the X-Forwarded headers of a proxy on this computer.")
    ] = False,
    login_hours: Annotated[int, typer.Option(min=1, max=8760, help="How long a login lasts.")] = 12,
) -> None:
    """Serve the dashboard and the HTTP API for machines that `run` records."""
    from thermotwin.web.accounts import Accounts
    from thermotwin.web.server import Listening, serve
    from thermotwin.web.site import Site, find_machines

    site = Site(find_machines(folders), Accounts(accounts), login_hours * 3600)

    def ready(url: str) -> None:
        if not any(user.role == "administrator" for user in site.accounts.users()):
            add = f"thermotwin users add NAME --role administrator --accounts {shlex.quote(str(accounts.resolve()))}"
            remark(f"There is no administrator yet. Add one with:\n  {add}")
        print(f"The dashboard is at {url} (Ctrl-C stops it).", flush=True)
        if hasattr(os, "nice"):
            os.nice(NICENESS)

    with suppress(KeyboardInterrupt):
        serve(site, Listening(host, port, name or (), tls_cert, tls_key, behind_proxy), ready)
