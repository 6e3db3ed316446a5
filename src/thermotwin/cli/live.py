"""What the verbs around a live run share."""

import getpass
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thermotwin.core.errors import DeviceError, InputError

if TYPE_CHECKING:
    from thermotwin.historian.history import History

DataFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The data folder of a run.", show_default=False)]
Note = Annotated[str, typer.Option(help="A reason, for the audit trail.", show_default=False)]

_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
_ABANDONING = ("SIGTSTP", "SIGTTIN", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGPWR")


@contextmanager
def stop_on_signals(*, heating: bool = False) -> Iterator[threading.Event]:
    """An event that Ctrl-C, a `kill` or a closed terminal sets, so that the work can end in good order.

    With `heating`, so does any other signal that would end or suspend the process with its outputs on, as Ctrl-Z does.
    """
    stop = threading.Event()
    signals = [getattr(signal, name) for name in (*_ENDING, *(_ABANDONING if heating else ())) if hasattr(signal, name)]
    heeded = [number for number in signals if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in heeded}  # `nohup` is respected
    if heating and hasattr(signal, "SIGTTOU"):  # or printing from the background could suspend it
        before[signal.SIGTTOU] = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def history_in(folder: Path) -> "History":
    from thermotwin.historian.history import History

    history = History(folder)
    if history.asset() is None:
        raise InputError(f"No run has used {folder}. Name the folder that was given to `run --data`.")
    return history


def ask(folder: Path, action: Any, **details: Any) -> None:
    """Make a request of the folder's run, and print its answer."""
    from thermotwin.core.request import Request
    from thermotwin.historian import stop_switch
    from thermotwin.historian.history import History

    if not (action == "stop" and stop_switch.is_armed(folder)):  # a stop does not depend on a readable history
        with history_in(folder) as history:
            status = history.status()
        if not (status and status.running):
            raise DeviceError(f"No run is using {folder}, so nothing was changed. Start it, and ask again.")
    with History(folder) as history:
        answer = history.ask(Request(action, f"{_user()} (command line)", **details))
    if answer.outcome != "applied":
        raise (InputError if answer.outcome == "refused" else DeviceError)(answer.message)
    print(answer.message)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown user"
