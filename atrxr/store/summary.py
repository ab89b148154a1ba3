"""What a store holds, and how far it is."""

from dataclasses import dataclass

import xarray as xr

from ..core.types import StorageOptions
from .location import Location, StoreLike
from .record import Record


@dataclass(frozen=True)
class Summary:
    """A store's `name` without credentials, its lazily read `dataset`, and its progress.

    The dataset is empty if a run stopped while it was making the arrays.
    """

    name: str
    dataset: xr.Dataset
    finished: bool
    blocks_done: int
    blocks: int


def describe(path: StoreLike, storage_options: StorageOptions | None = None) -> Summary:
    """Open an atrxr store, finished or not, without reading its values.

    Examples
    --------
    >>> import atrxr
    >>> import xarray as xr
    >>> atrxr.write(xr.Dataset({"level": ("frame", range(100))}).chunk(16), "levels.zarr")
    >>> summary = atrxr.store.describe("levels.zarr")
    >>> summary.finished, summary.blocks_done, summary.blocks
    (True, 2, 2)
    """
    location = Location(path, storage_options)
    record = Record.load(location)
    if record is None:
        raise FileNotFoundError(f"there is no atrxr store at {location}; check the path")
    if record.planned is not None:
        return Summary(location.name, xr.Dataset(), False, 0, 0)
    ds = xr.open_zarr(location.store, chunks=None, zarr_format=3)
    left = record.pending().any(axis=0)
    return Summary(location.name, ds, record.finished, int((~left).sum()), left.size)
