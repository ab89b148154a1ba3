"""What a lazy result reads, beyond what its dask names vouch for.

A dask name stands for the path of a Zarr array or the name of a function, and stays the same when
the array is rewritten or the function edited.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import fsspec
import xarray as xr
import zarr
from dask.highlevelgraph import HighLevelGraph
from dask.tokenize import tokenize
from fsspec.implementations.local import LocalFileSystem
from xarray.backends import BackendArray
from zarr.abc.store import Store
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore

from ..core.fingerprint import fingerprint
from ..io.files import redact
from ..io.tasks import Plan
from .holding import held_by

UNKNOWN = "unknown"  # the stamp of an input of which nothing can be proved
# Packages whose code reads nothing but what it is given.
TRUSTED = {"atrxr", "dask", "xarray", "zarr", "numpy", "pandas", "scipy", "toolz", "cytoolz"}
TRUSTED |= sys.stdlib_module_names - {"__main__"}
TOKEN = re.compile(r"[0-9a-f]{32}")


def held_lazily(variables: Iterable[xr.Variable]) -> Iterator[object]:
    """Yield the objects from which variables get their values."""
    layers: dict[str, object] = {}
    unchunked = []
    for variable in variables:
        if variable.chunks is not None:
            layers |= variable.data.dask.layers
        elif variable.dtype != object and not isinstance(variable, xr.IndexVariable):
            unchunked.append(variable)
    return held_by([unchunked, layers], _is_leaf)


def stamps(variables: Iterable[xr.Variable]) -> dict[str, str]:
    """Return a text for each outside input of lazy variables, which changes when that does."""
    graph = HighLevelGraph.merge(*(variable.data.dask for variable in variables))
    found: dict[str, str] = {}
    for name, layer in graph.layers.items():
        if not isinstance(getattr(layer, "plan", None), Plan):  # which is named by its files
            found |= _stamps_of(str(name), layer, is_source=not graph.dependencies[name])
    return found


def _stamps_of(name: str, layer: object, is_source: bool) -> dict[str, str]:
    held = list(held_by(layer, _is_leaf))
    arrays = dict(filter(None, map(_stamp_of_array, held)))
    if arrays:
        return arrays
    paths = {os.path.abspath(str(item)) for item in held if _is_path(item)}
    files = {path: _stamp_of_files([path]) for path in paths if os.path.isfile(path)}
    if any(isinstance(item, BackendArray) for item in held):
        return files or {name: UNKNOWN}
    foreign = [item for item in held if _package(item) not in TRUSTED]
    if is_source:  # its values come from nowhere in the graph
        is_url = any(isinstance(item, str) and "://" in item for item in held)
        return {name: UNKNOWN} if foreign or paths or is_url else {}
    if not TOKEN.search(name):  # whoever names a step vouches for it
        return {}
    functions = [item for item in foreign if callable(item)]
    code = sorted(tokenize(fingerprint(function)) for function in functions)
    return files | ({name: _stamp(code)} if code else {})


def _stamp_of_array(item: Any) -> tuple[str, str] | None:
    """Return the address and stamp of an array whose files are known."""
    if isinstance(item, Plan):
        return item.name, item.token
    if isinstance(item, zarr.Array):
        return redact(f"{item.store}/{item.path}"), _stamp_of_zarr(item.store, item.path)
    if _package(item) == "h5py" and hasattr(item, "file"):
        path = item.file.filename  # a file that is open for writing may not show its changes yet
        is_settled = item.file.mode == "r" and os.path.isfile(path)
        return path, _stamp_of_files([path]) if is_settled else UNKNOWN
    return None


def _stamp_of_zarr(store: Store, path: str) -> str:
    if isinstance(store, LocalStore):
        return _stamp_of_folder(store.root / path)
    if isinstance(store, FsspecStore) and store.fs.protocol == LocalFileSystem.protocol:
        return _stamp_of_folder(Path(store.path, path))
    if isinstance(store, FsspecStore) and "s3" in store.fs.protocol:
        with suppress(PermissionError):  # to list the keys
            store.fs.invalidate_cache()
            parts = sync(store.fs._find(f"{store.path}/{path}".rstrip("/"), detail=True))
            return _stamp(sorted((name, info.get("ETag")) for name, info in parts.items()))
    return UNKNOWN


def _stamp_of_folder(folder: Path) -> str:
    return _stamp_of_files(sorted(path for path in folder.rglob("*") if path.is_file()))


def _stamp_of_files(paths: Iterable[str | Path]) -> str:
    statuses = ((str(path), os.stat(path)) for path in paths)
    return _stamp([(p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in statuses])


def _stamp(parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _is_path(item: Any) -> bool:
    is_like = isinstance(item, str) and ("." in item or os.sep in item) and item.strip("./")
    return bool(is_like or isinstance(item, Path)) and os.path.exists(item)


def _package(item: object) -> str:
    module = item.__module__ if isinstance(item, FunctionType) else type(item).__module__
    return str(module).partition(".")[0]


def _is_leaf(item: object) -> bool:
    """Beyond these lie a million file names, or event loops and with them the whole process."""
    is_known = isinstance(item, Plan | zarr.Array | fsspec.AbstractFileSystem)
    return is_known or _package(item) in ("h5py", "asyncio", "logging", "threading", "distributed")
