"""Limits on how often a password may be guessed."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Mapping

from fastapi import HTTPException

from thermotwin.core.clock import duration_text

WINDOW_S = 300.0


class Throttle:
    """Attempts in a sliding window. Each counts from its start, so parallel guesses gain nothing."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._attempts: list[tuple[float, Mapping[Hashable, int]]] = []

    def attempt(self, allowed: Mapping[Hashable, int]) -> None:
        """Count one attempt against each key, or answer 429 if a key has had as many as it is allowed."""
        with self._lock:
            now = self._now()
            self._attempts = [(when, keys) for when, keys in self._attempts if when > now - WINDOW_S]
            for key, most in allowed.items():
                times = [when for when, keys in self._attempts if key in keys]
                if len(times) >= most:
                    wait_s = math.ceil(times[-most] + WINDOW_S - now)
                    message = f"Too many attempts. Try again in {duration_text(wait_s)}."
                    raise HTTPException(429, message, {"Retry-After": str(wait_s)})
            self._attempts.append((now, allowed))

    def forgive(self, allowed: Mapping[Hashable, int]) -> None:
        """Forget the attempts that were made under exactly these keys."""
        with self._lock:
            self._attempts = [(when, keys) for when, keys in self._attempts if keys != allowed]


def guesses(name: str, address: str) -> dict[Hashable, int]:
    """The allowances of a login. One address alone cannot lock a user out of the others."""
    return {("both", name.lower(), address): 5, ("address", address): 20, ("name", name.lower()): 30}
