"""numba's disk cache, mended for kernels that span files and for processes that start together."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import locket
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.datamodel import DataModelManager
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.core.typing import Signature

# The classes are those of what numba hands to an extension.
__all__ = ["BaseContext", "DataModelManager", "Signature", "cache_on_disk"]


def cache_on_disk(dispatcher: Any, stamp: str, on_miss: Callable[[], object]) -> None:
    """Keep a function's machine code until `stamp` changes. `on_miss` precedes each compilation.

    numba's own cache watches only the function's file, and updates its index without a lock.
    """
    try:
        dispatcher._cache = _Cache(dispatcher, stamp, on_miss)
    except RuntimeError:  # no writable folder, not even the user's cache: compile in each run
        return
    compile_or_load = dispatcher.compile

    def in_turn(signature: object) -> object:
        with locket.lock_file(Path(dispatcher.stats.cache_path, "kernels.lock")):
            return compile_or_load(signature)

    dispatcher.compile = in_turn


class _Cache(FunctionCache):
    def __init__(self, dispatcher: Dispatcher, stamp: str, on_miss: Callable[[], object]) -> None:
        super().__init__(dispatcher.py_func)
        self._cache_file._source_stamp = stamp
        self.on_miss = on_miss

    def load_overload(self, sig: object, target_context: BaseContext) -> object:
        rtsys.initialize(target_context)  # numba would also import all that a compilation needs
        with self._guard_against_spurious_io_errors():
            if found := self._load_overload(sig, target_context):
                return found
        self.on_miss()
        return None
