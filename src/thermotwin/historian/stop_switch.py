"""A way to stop the heat that needs no room on the disk and no database: an empty file that is renamed."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from thermotwin.core.errors import DeviceError

ARMED, PRESSED = "history.stop-armed", "history.stop-pressed"
LOOK_EVERY_S = 0.05


def is_armed(folder: Path) -> bool:
    return os.access(folder / ARMED, os.F_OK)


def press(folder: Path, patience_s: float) -> bool:
    """True once a run has stopped its heat. If none answers in time, the switch stays pressed."""
    try:
        (folder / ARMED).replace(folder / PRESSED)
    except OSError:
        if not os.access(folder / PRESSED, os.F_OK):  # or someone else has just pressed it
            return False
    deadline = time.monotonic() + patience_s
    while time.monotonic() < deadline:
        if is_armed(folder):
            return True
        time.sleep(LOOK_EVERY_S)
    return False


class StopSwitch:
    """The run's side. It has its own thread, so that a disk which hangs holds up nothing else."""

    def __init__(self, folder: Path) -> None:
        self.pressed = threading.Event()  # the run clears it once it has stopped the heat
        self._folder, self._closing = folder.resolve(), threading.Event()
        self._usable_at = time.monotonic()
        try:
            (folder / PRESSED).unlink(missing_ok=True)
            (folder / ARMED).touch()
        except OSError as error:
            raise DeviceError(f"Cannot write in {folder}: {error.strerror}. Free some space there.") from error
        self._thread = threading.Thread(target=self._work, name="stop switch", daemon=True)
        self._thread.start()

    @property
    def unusable_s(self) -> float:
        """For how long nobody could have pressed it."""
        return time.monotonic() - self._usable_at

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        with suppress(OSError):
            (self._folder / ARMED).unlink()

    def _work(self) -> None:
        armed, pressed, passed_on = self._folder / ARMED, self._folder / PRESSED, False
        while not self._closing.wait(LOOK_EVERY_S):
            with suppress(OSError):
                if passed_on and not self.pressed.is_set():
                    passed_on = False
                    pressed.replace(armed)
                elif not passed_on and pressed.exists():
                    passed_on = True
                    self.pressed.set()
                if armed.exists() and os.access(self._folder, os.W_OK):
                    self._usable_at = time.monotonic()
