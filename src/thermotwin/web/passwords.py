"""Argon2id hashes, with the library's parameters (the low-memory profile of RFC 9106)."""

import threading
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from thermotwin.core.errors import InputError

SHORTEST, LONGEST = 12, 256

_hasher = PasswordHasher()
_turns = threading.Semaphore(2)  # each hash takes 64 MiB, and the computer may be small


def _encoded(password: str) -> bytes:
    """Keyboards differ in how they spell an accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


def hashed(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(f"A password needs {SHORTEST} to {LONGEST} characters. A few unrelated words make a good one.")
    with _turns:
        return _hasher.hash(_encoded(password))


def matches(stored: str | None, password: str) -> bool:
    """With no stored hash this takes just as long, so the delay does not tell who has an account."""
    with _turns:
        if stored is None:
            _hasher.hash(_encoded(password))
            return False
        try:
            return _hasher.verify(stored, _encoded(password))
        except VerifyMismatchError:
            return False
