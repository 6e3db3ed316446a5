"""One thread for each link, so that a slow device delays nothing but its own readings."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from thermotwin.devices.link import Link, Poll

OFF_ATTEMPTS = 3
OFF_AGAIN_S = 0.5  # while commands have expired, and a device has not confirmed `off`


class Worker:
    """A command expires unless it is renewed: if the control loop hangs, the heaters still go off."""

    def __init__(
        self, link: Link, devices: Sequence[str], elapsed_s: Callable[[], float], speed: float, expiry_s: float
    ) -> None:
        self.devices = devices
        self.latest: tuple[Poll, float] | None = None  # and when it was complete, on the monotonic clock
        self.answered = threading.Event()
        self._link, self._elapsed_s, self._speed, self._expiry_s = link, elapsed_s, speed, expiry_s
        self._changed = threading.Condition()
        self._commands: Mapping[str, float] | None = None
        self._expires = self._write_due = math.inf
        self._poll_due = self._closing = self._off_confirmed = False
        self._thread = threading.Thread(target=self._work, name=f"link to {devices[0]}", daemon=True)
        self._thread.start()

    def ask(self) -> None:
        """Poll, and then set `answered`."""
        with self._changed:
            self.answered.clear()
            self._poll_due = True
            self._changed.notify()

    def command(self, commands: Mapping[str, float]) -> None:
        with self._changed:
            self._commands, self._expires, self._write_due = commands, time.monotonic() + self._expiry_s, -math.inf
            self._changed.notify()

    def begin_closing(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()

    def closed(self, timeout_s: float) -> bool:
        """Wait for the end. True if every heater confirmed that it is off."""
        self._thread.join(timeout_s)
        return self._off_confirmed

    def _work(self) -> None:
        try:
            while self._next_job():
                pass
        finally:
            self._off_confirmed = any(self._link.switch_off() for _ in range(OFF_ATTEMPTS))
            self._link.close()

    def _next_job(self) -> bool:
        with self._changed:
            while not (self._closing or self._poll_due) and (wait_s := self._write_due - time.monotonic()) > 0:
                self._changed.wait(min(wait_s, threading.TIMEOUT_MAX))
            if self._closing:
                return False
            write, poll = self._write_due <= time.monotonic(), self._poll_due
            commands, expires, self._poll_due = self._commands, self._expires, False
            self._write_due = math.inf if write else self._write_due
        try:
            if write and commands is not None:
                self._write(commands, expires)
            if poll:
                self._publish(self._link.read(self._elapsed_s()))
        except Exception as error:  # a library's surprise must not end the polling for good
            self._publish(Poll({}, dict.fromkeys(self.devices, f"unexpected {error!r}")))
            self._link.switch_off()
        return True

    def _write(self, commands: Mapping[str, float], expires: float) -> None:
        now = time.monotonic()
        if now >= expires:
            due = math.inf if self._link.switch_off() else time.monotonic() + OFF_AGAIN_S
        else:
            switch_s = self._link.write(commands, self._elapsed_s())
            due = min(expires, now + switch_s / self._speed) if math.isfinite(self._speed) else expires
        with self._changed:
            self._write_due = min(self._write_due, due)

    def _publish(self, poll: Poll) -> None:
        with self._changed:
            self.latest = poll, time.monotonic()
            if not self._poll_due:
                self.answered.set()
