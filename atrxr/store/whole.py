"""Keeping the values that a store does not have yet from passing for results."""

import logging
import posixpath
from collections.abc import Iterator

import numpy as np
import xarray as xr
import zarr
from zarr.storage import WrapperStore

from ..core.types import StorageOptions
from ..io.files import suffix
from ..io.formats.readers import READERS
from ..io.ledger import files_in
from ..io.tasks import Plan
from .inputs import held_lazily
from .layout import METADATA
from .location import Location, StoreLike
from .marks import UNFINISHED
from .record import Record
from .summary import describe

logger = logging.getLogger("atrxr")
MOST_NAMED = 100  # of a sensor's files, those that are looked at as stores that it may name


class _FinishedPart(WrapperStore):
    """An unfinished store, of which only the finished part can be reached."""


def check_whole(obj: xr.Dataset | xr.DataArray) -> None:
    """Raise ValueError if a result draws on a variable that a store has not finished.

    Attributes can be lost on the way, so the arrays that a lazy result reads are looked at too.

    Examples
    --------
    >>> import atrxr
    >>> import xarray as xr
    >>> atrxr.write(xr.Dataset({"level": ("frame", [3.0, 1.0])}).chunk(), "levels.zarr")
    >>> atrxr.store.check_whole(xr.open_zarr("levels.zarr").level * 2)
    """
    if store := next(_unfinished_stores(obj), None):
        raise _refusal(store)


def open_finished(path: StoreLike, storage_options: StorageOptions | None = None) -> xr.Dataset:
    """Open a store lazily, as it was when it was last finished.

    Frames and metrics whose addition is under way or was cut short are left out, with a warning.
    Raises ValueError if the store has never been finished.

    Examples
    --------
    >>> import atrxr
    >>> import xarray as xr
    >>> atrxr.write(xr.Dataset({"level": ("frame", [3.0, 1.0])}).chunk(), "levels.zarr")
    >>> atrxr.store.open_finished("levels.zarr").level.values
    array([3., 1.])
    """
    summary = describe(path, storage_options)
    if summary.finished:
        return summary.dataset
    location = Location(path, storage_options)
    record = Record.load(location)
    if not (record and record.whole):
        raise _refusal(summary.name)
    logger.warning("An addition to %s is unfinished, and is left out.", location)
    store = _FinishedPart(location.store.with_read_only(True))
    ds = xr.open_zarr(store, chunks=None, zarr_format=3)
    ds = ds.drop_vars(ds.variables.keys() - record.whole["arrays"])
    ds = ds.isel({d: slice(n) for d, n in record.whole["sizes"].items()}, missing_dims="ignore")
    for variable in ds.variables.values():
        variable.attrs.pop(UNFINISHED, None)
    return _ending_at(record.whole["lengths"], ds).assign_attrs(atrxr_state="finished")


def _ending_at(lengths: list[int], ds: xr.Dataset) -> xr.Dataset:
    """Turn the frames past each sensor's length into padding."""
    frames = np.arange(ds.sizes["frame"])
    kept = xr.Variable(("sensor", "frame"), frames < np.array(lengths)[:, None])
    if kept.all():
        return ds
    for name, variable in list(ds.variables.items()):
        if {"sensor", "frame"} <= set(variable.dims):
            blank = {"f": np.nan, "O": "", "T": ""}.get(variable.dtype.kind, 0)
            variable = variable.chunk() if name in ds.data_vars else variable
            ds[name] = variable.where(kept, np.array(blank, variable.dtype))
    return ds


def _refusal(store: str) -> ValueError:
    return ValueError(
        f"{store} is unfinished, so its values are not all there; "
        "run the command that began it again, and then open it anew"
    )


def _unfinished_stores(obj: xr.Dataset | xr.DataArray) -> Iterator[str]:
    arrays = [obj.variable] if isinstance(obj, xr.DataArray) else []
    variables = [*arrays, *(obj.coords if arrays else obj).variables.values()]
    yield from (v.attrs[UNFINISHED] for v in variables if UNFINISHED in v.attrs)
    read: dict[tuple[int, str], list[zarr.Array]] = {}
    for item in held_lazily(variables):
        if isinstance(item, Plan):
            yield from _unfinished_sources(item)
        elif isinstance(item, zarr.Array) and not isinstance(item.store, _FinishedPart):
            read.setdefault((id(item.store), posixpath.dirname(item.path)), []).append(item)
    for (_, group), members in read.items():
        yield from (str(array.attrs[UNFINISHED]) for array in members if UNFINISHED in array.attrs)
        location = Location(members[0].store)
        is_root = not group and members[0].path and members[0].metadata.zarr_format == 3
        is_ours = is_root and b'"atrxr_format"' in (location.get(METADATA) or b"")
        record = Record.load(location) if is_ours else None
        if record and record.unfinished() & {array.path for array in members}:
            yield location.name
    # Format 1 marks only the store as a whole.
    if obj.attrs.get("atrxr_state") == "unfinished" and obj.attrs.get("atrxr_format", 1) == 1:
        yield obj.encoding.get("source", "the store of these results")


def _unfinished_sources(plan: Plan) -> Iterator[str]:
    """Yield the unfinished stores among a stack's files. One in a folder is never listed."""
    for sensor in plan.sensors:
        for file in files_in(sensor.files[:MOST_NAMED]):
            may_be_store = suffix(file.name) == "zarr" or suffix(file.name) not in READERS
            if file.name and may_be_store and file.is_store:
                location = Location(file.fs.get_mapper(file.path) if file.fs else file.name)
                if (record := Record.load(location)) and not record.finished:
                    yield file.name
