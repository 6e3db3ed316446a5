"""Numba compilation whose cache is only ever a saving: a read-only install or a full disk just compiles again."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

# For a kernel's helper, which allocates nothing. Without a wrapper for Python and without reference counts it compiles
# sooner and runs faster. Called from Python, it is plain Python.
inlined = register_jitable(forceinline=True, _nrt=False)


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (found := super().load_overload(sig, target_context)) is None:
            logging.getLogger(__name__).info("Compiling %s", self._name)
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            with suppress(OSError):  # the index is written first, and may now point at an older version's code
                Path(self._cache_file._index_path).unlink()


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """As `numba.njit(cache=True, **options)`."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = njit(**options)(function)
        with suppress(RuntimeError):  # no folder can be written
            dispatcher._cache = _Cache(function)
        return dispatcher

    return compiled
