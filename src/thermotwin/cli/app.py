"""The `thermotwin` command: its verbs, and how an error becomes a message and an exit status."""

import pkgutil
import sys
from importlib import import_module

import typer

from thermotwin.core.errors import ThermotwinError


def _verbs(package: str) -> typer.Typer:
    """Each module with a `command` is a verb, and each package a group of them."""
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
    try:
        _verbs("thermotwin.cli")(prog_name="thermotwin")
    except ThermotwinError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
