"""Writing blocks so that a run which has lost its store cannot harm it.

A task checks that its run owns the store, but a worker may be cut off or frozen just after that,
and its request arrive when another run has written there. So on S3 each write is conditional on
what the object was before the check.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import zarr
from zarr.abc.buffer import Buffer
from zarr.storage import StorePath

from .location import LiteralStore, Selection, is_conflict
from .lock import Owner

SPARE_TRIES = 8
Write = tuple[zarr.AsyncArray, Selection, np.ndarray]


def write_as(owner: Owner, writes: Sequence[Write]) -> None:
    """Write values to regions of the store's arrays, if the run still owns it."""
    store = owner.location.store
    if isinstance(store, LiteralStore) and "s3" in store.fs.protocol:
        fence = _Fence(store)
        writes = [(fence.around(array), at, values) for array, at, values in writes]
    for _ in range(len(writes) + SPARE_TRIES):
        owner.check()
        with suppress(_Changed):
            return owner.location.assign(writes)
    raise OSError(f"{owner.location} keeps refusing conditional writes; use another S3 server")


class _Changed(FileExistsError):
    """An object was not as a write expected it."""


class _Fence(LiteralStore):
    """Replaces an object only if its ETag is in `tags`. Else it notes the ETag, and raises."""

    def __init__(self, store: LiteralStore) -> None:
        super().__init__(store.fs, False, store.path, store.allowed_exceptions)
        self.tags: dict[str, str] = {}

    def around(self, array: zarr.AsyncArray) -> zarr.AsyncArray:
        # Zarr would delete a chunk that holds only the fill value, and that has no condition.
        place = StorePath(self, array.path)
        return zarr.AsyncArray(array.metadata, place, {"write_empty_chunks": True})

    async def set(self, key: str, value: Buffer, byte_range: tuple[int, int] | None = None) -> None:
        path = f"{self.path}/{key}"
        condition = {"IfMatch": self.tags.pop(key)} if key in self.tags else {"mode": "create"}
        try:
            tag = (await self.fs._pipe_file(path, value.to_bytes(), **condition))["ETag"]
        except OSError as error:
            if not is_conflict(error):
                raise
            with suppress(FileNotFoundError):
                self.tags[key] = (await self.fs._info(path, refresh=True))["ETag"]
            raise _Changed(key) from None
        self.tags[key] = tag
