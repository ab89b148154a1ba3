"""What a lazy result reads, beyond what its dask names vouch for.

A dask name stands for the path of a Zarr array or the name of a function, and stays the same when
the array is rewritten or the function edited. A name that the user chose stands for nothing.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR
from types import FunctionType

import fsspec
import numpy as np
import xarray as xr
import zarr
from dask.blockwise import Blockwise
from dask.highlevelgraph import HighLevelGraph
from dask.tokenize import tokenize
from dask.typing import Key
from fsspec.implementations.local import LocalFileSystem
from xarray.backends import BackendArray
from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore

from ..core.fingerprint import fingerprint
from ..io.files import redact
from ..io.ledger import files_in
from ..io.tasks import Plan
from ..private.zarr import sync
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
        if isinstance(plan := getattr(layer, "plan", None), Plan):
            found[plan.name] = _stamp_of_plan(plan)
        else:
            found |= _stamps_of(str(name), layer, is_source=not graph.dependencies[name])
    return found


def _stamps_of(name: str, layer: Mapping[Key, object], is_source: bool) -> dict[str, str]:
    held = list(held_by(layer, _is_leaf))
    found = dict(filter(None, map(_stamp_of_array, held)))
    if found and is_source:
        return found
    if layer and not TOKEN.search(name):
        tasks = (layer.task, layer.indices) if isinstance(layer, Blockwise) else dict(layer)
        found[f"tasks of {name}"] = tokenize(tasks)
    return found | _stamps_of_files_and_code(name, held, is_source)


def _stamps_of_files_and_code(name: str, held: list[object], is_source: bool) -> dict[str, str]:
    paths = {os.path.abspath(str(item)) for item in held if _is_path(item)}
    files = {path: _stamp_of_files([path]) for path in paths if os.path.isfile(path)}
    if any(isinstance(item, BackendArray) for item in held):
        return files or {name: UNKNOWN}
    foreign = [item for item in held if _package(item) not in TRUSTED]
    if is_source:  # its values come from nowhere in the graph
        is_url = any(isinstance(item, str) and "://" in item for item in held)
        return {name: UNKNOWN} if foreign or paths or is_url else {}
    functions = [item for item in foreign if callable(item)]
    code = sorted(tokenize(f if _vouches(f) else fingerprint(f)) for f in functions)
    return files | ({name: _stamp(code)} if code else {})


def _stamp_of_array(item: object) -> tuple[str, str] | None:
    """Return the address and stamp of an array whose files are known."""
    if isinstance(item, Plan):
        return item.name, _stamp_of_plan(item)
    if isinstance(item, zarr.Array):
        return redact(f"{item.store}/{item.path}"), _stamp_of_zarr(item.store, item.path)
    if _package(item) == "h5py" and hasattr(item, "file"):
        path = item.file.filename  # a file that is open for writing may not show its changes yet
        is_settled = item.file.mode == "r" and os.path.isfile(path)
        return path, _stamp_of_files([path]) if is_settled else UNKNOWN
    return None


def _stamp_of_plan(plan: Plan) -> str:
    """A plan's name holds its files' sizes and times, and its arrays as they were when opened."""
    digest = hashlib.sha256()
    for sensor in plan.sensors:
        for file in files_in(sensor.files):
            if file.name and not file.fs:
                digest.update(_stamp_of_source(file.name).encode())
        arrays = [clip.source for clip in sensor.models if isinstance(clip.source, np.ndarray)]
        digest.update(tokenize(arrays).encode())
    return digest.hexdigest()


def _stamp_of_source(path: str) -> str:
    """Unlike the time of change, that of the last change of status cannot be put back."""
    with suppress(OSError):
        status = os.stat(path)
        return _stamp_of_folder(Path(path)) if S_ISDIR(status.st_mode) else f"{status.st_ctime_ns},"
    return UNKNOWN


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


def _is_path(item: object) -> bool:
    if isinstance(item, str):
        return ("." in item or os.sep in item) and bool(item.strip("./")) and os.path.exists(item)
    return isinstance(item, Path) and os.path.exists(item)


def _package(item: object) -> str:
    module = item.__module__ if isinstance(item, FunctionType) else type(item).__module__
    return str(module).partition(".")[0]


def _vouches(item: object) -> bool:
    """Tell whether a user's callable object says itself what it computes, in dask's way."""
    is_own = _package(item) not in TRUSTED and callable(item)
    return is_own and hasattr(type(item), "__dask_tokenize__")


def _is_leaf(item: object) -> bool:
    """Beyond these lie a million file names, or event loops and with them the whole process."""
    is_known = isinstance(item, Plan | zarr.Array | fsspec.AbstractFileSystem) or _vouches(item)
    return is_known or _package(item) in ("h5py", "asyncio", "logging", "threading", "distributed")
