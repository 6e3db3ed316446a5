"""The `thermotwin` command: its verbs, and how an error becomes a message and an exit status."""

import atexit
import gc
import io
import os
import pkgutil
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from thermotwin.core.errors import DeviceError, InputError, ThermotwinError

if TYPE_CHECKING:
    import typer

SIGNALLED = 128  # plus the signal's number, as a shell reports it
CLOSED_PIPE = SIGNALLED + 13


def _verbs(package: str) -> "typer.Typer":
    """Each module with a `command` is a verb, and each package a group of them."""
    import typer

    home = import_module(package)
    group = typer.Typer(help=home.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for entry in pkgutil.iter_modules(home.__path__):
        name, verb = f"{package}.{entry.name}", entry.name.replace("_", "-")
        if entry.ispkg:
            group.add_typer(_verbs(name), name=verb)
        elif name != __name__ and (command := getattr(import_module(name), "command", None)):
            if isinstance(command, typer.Typer):
                group.add_typer(command, name=verb)
            else:
                group.command(verb)(command)
    return group


def main() -> None:
    """Status 1 means that events were found, so no failure may end with it, as Python's and Typer's do."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(SIGNALLED + number))  # so that drafts are removed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack ° or ±
    # Imports make many objects and no garbage: searching them, meanwhile and at exit, took a third of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(SIGNALLED + signal.SIGINT)
    except BrokenPipeError:
        _fail(CLOSED_PIPE)
    except ThermotwinError as error:
        _fail(error.exit_status, f"error: {error}")
    except OSError as error:
        where = f"Cannot use {error.filename}" if error.filename else "Cannot read or write"
        remedy = "Check the name, the permissions and the free space."
        _fail(InputError.exit_status, f"error: {where}: {error.strerror or error}. {remedy}")
    except MemoryError:
        _fail(DeviceError.exit_status, "error: There is not enough memory. Use fewer channels or a shorter log.")
    except Exception:
        _fail(
            DeviceError.exit_status, f"{traceback.format_exc()}error: This is a fault in thermotwin. Please report it."
        )


def _run() -> None:
    from thermotwin.cli.console import announce_compiling

    announce_compiling()
    try:
        _verbs("thermotwin.cli")(prog_name="thermotwin")
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # Typer and Rich turn it into status 1
            raise ending.__context__ from None
        if sys.stdout:
            sys.stdout.flush()  # a result that was not delivered is a failure
        raise


def _fail(status: int, message: str = "") -> None:
    for stream, text in ((sys.stdout, ""), (sys.stderr, message and f"{message}\n")):
        try:
            print(text, end="", file=stream, flush=True)
        except OSError:  # Python would try it again at exit, and complain
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
