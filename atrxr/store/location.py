"""Where a store is: a folder, an fsspec URL or a Zarr store object."""

import asyncio
import glob
import os
import re
from collections.abc import Awaitable, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from types import EllipsisType
from typing import Any, Literal, TypeAlias, TypeVar

import fsspec
import numpy as np
import zarr
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import ArrayLike
from zarr.abc.store import Store
from zarr.buffer.cpu import Buffer, buffer_prototype
from zarr.storage import FsspecStore, LocalStore, MemoryStore

from ..core.types import StorageOptions
from ..core.workers import this_worker
from ..io.files import redact
from ..io.sight import check_outage, status_of
from ..io.urls import file_system
from ..private.zarr import ensure_open, memory_id, sync, unwrapped
from .holding import held_by

StoreLike: TypeAlias = str | os.PathLike[str] | Store | fsspec.FSMap | dict[str, Any]
IGNORED = re.compile(r"|\.DS_Store|Thumbs\.db|\w+\.[0-9a-f]{32}\.partial")
DELETED_AT_ONCE = 64

Kind: TypeAlias = Literal["file", "folder", "link"]
Selection: TypeAlias = tuple[slice | np.ndarray, ...] | EllipsisType
T = TypeVar("T")


class LiteralStore(FsspecStore):
    """Zarr deletes through fsspec's `rm`, for which `run[1].zarr` is a glob that means `run1.zarr`.

    Even a write may delete: that of a chunk which holds only the fill value.
    """

    async def delete(self, key: str) -> None:
        if self.read_only:
            raise ValueError("the store was opened read-only")
        with suppress(FileNotFoundError):
            await self.fs._rm_file(f"{self.path}/{key}")

    async def delete_dir(self, prefix: str) -> None:
        if not glob.has_magic(f"{self.path}/{prefix}"):
            return await super().delete_dir(prefix)  # which takes a thousand keys to a request
        keys = [key async for key in self.list_prefix(prefix)]
        for start in range(0, len(keys), DELETED_AT_ONCE):
            await _together(map(self.delete, keys[start : start + DELETED_AT_ONCE]))
        return None


class Location:
    """A Zarr store, with blocking access to the keys that Zarr itself does not manage."""

    def __init__(self, path: StoreLike, storage_options: StorageOptions | None = None) -> None:
        self.store = _open(path, storage_options or {})
        is_text = isinstance(path, str | os.PathLike)
        self.name = redact(str(path) if is_text else _address(self.store))

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path | None:
        """The store's folder, if it is on a file system of this machine."""
        store = unwrapped(self.store)
        return store.root if isinstance(store, LocalStore) else None

    @property
    def is_shared(self) -> bool:
        """Whether other processes can write to the store."""
        return not _address(self.store).startswith(("memory://", "zip://"))

    def get(self, key: str) -> bytes | None:
        if self.folder and not self.folder.is_dir():  # Zarr would create it
            return None
        value = self._call(self.store.get(key, buffer_prototype))
        return None if value is None else value.to_bytes()

    def put(self, key: str, value: bytes) -> None:
        self._call(self.store.set(key, Buffer.from_bytes(value)))

    def put_all(self, values: Mapping[str, bytes]) -> None:
        self._call(_together(self.store.set(k, Buffer.from_bytes(v)) for k, v in values.items()))

    def array(self, name: str) -> zarr.Array:
        return zarr.open_array(self.store, path=name, mode="r+", zarr_format=3)

    def assign(self, parts: Iterable[tuple[zarr.AsyncArray, Selection, ArrayLike]]) -> None:
        """Write values to regions of the store's arrays, all at once."""
        regions: list[tuple[zarr.AsyncArray, Any, ArrayLike]] = []
        for array, at, values in parts:
            if at is ... or all(isinstance(index, slice) for index in at):
                regions.append((array, at, values))
            else:
                with self._errors_named():
                    zarr.Array(array).oindex[at] = values
        self._call(_together(array.setitem(at, values) for array, at, values in regions))

    def create(self, key: str, value: bytes) -> None:
        """Put a key unless it exists, in one step where the store can do that, as S3 can."""
        store = unwrapped(self.store)
        if isinstance(store, FsspecStore):
            with suppress(FileExistsError):
                self._call(store.fs._pipe_file(f"{store.path}/{key}", value, mode="create"))
        else:
            self._call(store.set_if_not_exists(key, Buffer.from_bytes(value)))

    def delete(self, key: str) -> None:
        self._call(self.store.delete(key))

    def delete_tree(self, prefix: str) -> None:
        self._call(self.store.delete_dir(prefix))

    def remove_partial_files(self) -> None:
        """Remove the temporary files of Zarr's that a killed run left in a folder."""
        for file in self.folder.glob(f"**/*.{'[0-9a-f]' * 32}.partial") if self.folder else ():
            file.unlink(missing_ok=True)

    def entries(self) -> set[str]:
        """Return the names at the top of the store, but for those that desktops leave."""
        if self.folder and not self.folder.is_dir():
            return set()
        if isinstance(self.store, FsspecStore):
            self.store.fs.invalidate_cache()

        async def names() -> set[str]:
            return {name async for name in self.store.list_dir("") if not IGNORED.fullmatch(name)}

        return self._call(names())

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Kind]]:
        """Yield the key and kind of everything at or below `prefix`. No link is followed."""
        if self.folder:
            yield from _walk(self.folder, prefix)
            return
        if isinstance(self.store, FsspecStore):
            self.store.fs.invalidate_cache()

        async def keys() -> list[str]:
            return [key async for key in self.store.list_prefix(prefix and f"{prefix}/")]

        for key in sorted(self._call(keys())):
            if key:  # some tools mark a folder, the store's own too, by a key that ends in a slash
                yield key.rstrip("/"), "folder" if key.endswith("/") else "file"

    def is_read_by(self, graph: object) -> bool:
        """Tell whether anything that `graph` holds is this store, a part of it or its path."""
        address = _address(self.store)
        leaves = Path(self.name).name, Path(address).name
        for item in held_by(graph):
            if isinstance(item, Store):
                found = _address(item)
            elif isinstance(item, str | Path) and any(leaf in str(item) for leaf in leaves):
                found = str(item) if "://" in str(item) else os.path.realpath(item)
            else:
                continue
            if f"{found.removeprefix('file://')}/".startswith(f"{address}/"):
                return True
        return False

    def _call(self, request: Coroutine[object, object, T]) -> T:
        with self._errors_named():
            return sync(request)

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except FileExistsError:
            raise
        except Exception as error:  # each file system has errors of its own
            if is_conflict(error):
                raise FileExistsError(str(self)) from None
            check_outage(error, f"cannot use {self}")
            who = f"worker {worker} " if (worker := this_worker()) else ""
            if self.folder and not who:
                raise
            raise OSError(f"{who}cannot use {self}: {redact(str(error))}") from None


def is_conflict(error: Exception) -> bool:
    """Tell whether a conditional write was refused. s3fs knows that only in Amazon's words."""
    return status_of(error.__cause__) in (409, 412)


def _walk(root: Path, key: str) -> Iterator[tuple[str, Kind]]:
    path = root / key
    if key and path.is_symlink():
        yield key, "link"
    elif path.is_dir():
        if key:
            yield key, "folder"
        for name in sorted(os.listdir(path)):
            yield from _walk(root, f"{key}/{name}" if key else name)
    elif path.exists():
        yield key, "file"


async def _together(requests: Iterable[Awaitable[object]]) -> None:
    """Make requests at the same time. None is still under way when an error is raised."""
    for result in await asyncio.gather(*requests, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result


def _open(path: StoreLike, storage_options: StorageOptions) -> Store:
    if isinstance(path, fsspec.FSMap):
        path = FsspecStore.from_mapper(path)
    if type(path) is FsspecStore:
        path = _literal(path)
    if isinstance(path, Store):
        if type(inner := unwrapped(path)) is FsspecStore and glob.has_magic(inner.path):
            raise ValueError(f"Zarr would take {inner.path} for a glob; give the store as a URL")
        if not isinstance(unwrapped(path), LocalStore):  # opening that would create its folder
            ensure_open(path)
        return path
    if isinstance(path, dict):
        return MemoryStore(path)
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ValueError(f"a store is a path, a URL or a Zarr store; got {path!r}")
    protocol, rest = fsspec.core.split_protocol(os.fspath(path))
    if protocol in (None, "file", "local"):  # fsspec's own local writes are not atomic
        return LocalStore(Path(rest).expanduser().resolve())
    if protocol == "s3" and not find_spec("s3fs"):
        raise ImportError("stores on S3 need s3fs: pip install 'atrxr[s3]'")
    # Left to fetch an object in parts, s3fs would ask for the size of each first.
    whole = {"max_concurrency": 1} if protocol == "s3" else {}
    fs, root = file_system(os.fspath(path), {"asynchronous": True, **whole, **storage_options})
    return _literal(FsspecStore.from_mapper(fs.get_mapper(root)))


def _literal(store: FsspecStore) -> Store:
    if isinstance(getattr(store.fs, "sync_fs", None), LocalFileSystem):
        return LocalStore(Path(store.path).resolve(), read_only=store.read_only)
    return LiteralStore(store.fs, store.read_only, store.path, store.allowed_exceptions)


def _address(store: Store) -> str:
    """Name a store in one way, however it was opened, and without its credentials."""
    store = unwrapped(store)
    if isinstance(store, LocalStore):
        return os.path.realpath(store.root)
    if isinstance(store, FsspecStore):
        fs = getattr(store.fs, "sync_fs", store.fs)
        return fs.unstrip_protocol(store.path).rstrip("/").removeprefix("file://")
    if isinstance(store, MemoryStore):
        return f"memory://{memory_id(store)}"
    return str(store)
