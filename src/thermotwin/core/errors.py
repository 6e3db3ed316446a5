"""Errors that a user can act on. Each message names the cause and the remedy."""

from importlib import import_module
from types import ModuleType


class ThermotwinError(Exception):
    """The command line prints the message, with no traceback, and exits with `exit_status`."""

    exit_status = 2


class InputError(ThermotwinError, ValueError):
    """A file, an option or an argument cannot be used."""


class DeviceError(ThermotwinError):
    """A device or a live run failed."""

    exit_status = 3


def require(module: str, extra: str) -> ModuleType:
    """Import a module that needs an optional extra."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, from the '{extra}' extra. In thermotwin's folder, run: pip install '.[{extra}]'"
        ) from error
