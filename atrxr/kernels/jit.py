"""How kernels are compiled: once per install, without the GIL, one process at a time."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import locket
import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only kernels call. It is cached as part of each of them."""
    options |= {"no_cpython_wrapper": True, **OPTIONS}
    return numba.njit(function, **options)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is copied into each caller, where its constant arguments fold away."""
    return helper(function, forceinline=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep its machine code on disk.

    A kernel may call helpers but no other kernel, which would wait for the first one's lock.
    """
    dispatcher: Any = numba.njit(function, **OPTIONS)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # no writable folder, not even the user's cache: compile in each run
        return dispatcher
    compile_or_load = dispatcher.compile

    def in_turn(signature: Any) -> Any:  # numba updates its cache's index without a lock
        with locket.lock_file(Path(dispatcher.stats.cache_path, "kernels.lock")):
            return compile_or_load(signature)

    dispatcher.compile = in_turn
    return dispatcher


class _Cache(FunctionCache):
    """numba's cache, but aware of helpers in other files, and quicker to start."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # numba would also import all that a compilation needs
        with self._guard_against_spurious_io_errors():
            if found := self._load_overload(sig, target_context):
                return found
        _announce()
        return None


@cache
def _digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def _announce() -> None:
    logging.getLogger("atrxr").info("Compiling kernels for this kind of frame, once per install...")
