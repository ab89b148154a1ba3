"""numba's disk cache, mended for kernels that span files, for processes that start together, and
for installs that cannot be written."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import locket
import numba
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache, InTreeCacheLocator, UserProvidedCacheLocator
from numba.core.datamodel import DataModelManager
from numba.core.runtime import rtsys
from numba.core.typing import Signature

# The classes are those of what numba hands to an extension.
__all__ = ["BaseContext", "DataModelManager", "Signature", "cache_on_disk"]

Function = Callable[..., object]
config: Any = numba.config  # which makes its names as it loads
_choosing_folders = threading.Lock()


def cache_on_disk(dispatcher: Any, stamp: str, on_miss: Callable[[], None]) -> None:
    """Keep a function's machine code until `stamp` changes. `on_miss` precedes each compilation.

    numba's own cache watches only the function's file, updates its index without a lock, and
    does not even read a folder that it cannot write.
    """
    with _choosing_folders:
        dispatcher._cache = ahead = _ReadOnly(dispatcher.py_func, stamp, lambda *_: on_miss())
        try:
            dispatcher._cache = _Cache(dispatcher.py_func, stamp, ahead.load_overload)
        except RuntimeError:  # no writable folder, not even the user's cache
            return
    compile_or_load = dispatcher.compile
    lock = Path(dispatcher.stats.cache_path, f"{dispatcher.__name__}.lock")

    def in_turn(signature: object) -> object:
        with locket.lock_file(lock):
            return compile_or_load(signature)

    dispatcher.compile = in_turn


class _Cache(FunctionCache):
    def __init__(self, function: Function, stamp: str, otherwise: Function) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = stamp
        self.otherwise = otherwise

    def load_overload(self, sig: object, target_context: BaseContext) -> object:
        rtsys.initialize(target_context)  # numba would also import all that a compilation needs
        with suppress(OSError):
            if found := self._load_overload(sig, target_context):
                return found
        return self.otherwise(sig, target_context)


class _ReadOnly(_Cache):
    """What lies in the folder of numba's first choice, whoever may write there."""

    def __init__(self, function: Function, stamp: str, otherwise: Function) -> None:
        chosen, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, f"{__name__}._ReadOnly"
        try:
            super().__init__(function, stamp, otherwise)
        finally:
            config.CACHE_LOCATOR_CLASSES = chosen

    @staticmethod
    def from_function(function: Function, file: str) -> object:
        """This is all that numba asks of a class that it is to locate a cache with."""
        locator = UserProvidedCacheLocator if config.CACHE_DIR else InTreeCacheLocator
        return locator(function, file)

    def save_overload(self, sig: object, data: object) -> None:
        pass
