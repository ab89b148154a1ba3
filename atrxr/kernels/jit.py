"""How kernels are compiled: once per install, without the GIL, one process at a time."""

import gc
import hashlib
import logging
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

from ..private import numba as private

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
KERNELS: dict[str, Any] = {}  # those imported so far, by "module:function"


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
    private.cache_on_disk(dispatcher, _digest(), _announce)
    dispatcher.compile = partial(_uncollected, dispatcher.compile)
    KERNELS[f"{function.__module__}:{function.__name__}"] = dispatcher
    return dispatcher


def _uncollected(compile_or_load: Callable[[object], object], signature: object) -> object:
    """Collect the compiler's garbage once it has finished, which is much quicker."""
    if not gc.isenabled():
        return compile_or_load(signature)
    gc.disable()
    try:
        return compile_or_load(signature)
    finally:
        gc.enable()


@cache
def _digest() -> str:
    """Helpers are compiled into kernels of other files, so any edit outdates every kernel."""
    sources = [*sorted(Path(__file__).parent.rglob("*.py")), Path(private.__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def _announce() -> None:
    logging.getLogger("atrxr").info("Compiling kernels for this kind of frame, once per install...")
