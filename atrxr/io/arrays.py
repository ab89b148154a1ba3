"""NumPy, dask and xarray arrays as clips."""

from typing import Protocol, TypeGuard

import dask.array as da
import numpy as np
import xarray as xr

from ..private.xarray import is_in_memory
from .axes import roles
from .model import Array, Clip, Header, full_scale, luma, native_type

KEPT = "time", "y", "x", "height", "width", "gray_range"


class ArrayIn(Protocol):
    """An array of NumPy, dask or xarray, or one that stays in its file, as of h5py or Zarr."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...


def is_array(source: object) -> TypeGuard[ArrayIn]:
    return hasattr(source, "shape") and hasattr(source, "dtype")


def clips(source: ArrayIn, dims: tuple[str, ...]) -> dict[str, Clip]:
    """Return a clip for each sensor of an array; without a sensor axis, its name is ""."""
    array = _labelled(source, dims)
    if "sensor" not in array.dims:
        return {"": _clip(array, source.dtype)}
    names = [str(name) for name in array["sensor"].values]
    if len(set(names)) < len(names):
        raise ValueError(f"the array's sensors {names} hold a repeat; give each its own name")
    return {name: _clip(array.isel(sensor=i), source.dtype) for i, name in enumerate(names)}


def seconds(times: Array) -> Array | None:
    """Return times as they are if they are numbers, and dates as seconds from the first."""
    if times.dtype.kind == "M":
        times = times - times[0]
    if times.dtype.kind == "m":
        return times / np.timedelta64(1, "s")
    return times.astype(float) if times.dtype.kind in "iuf" else None


def _labelled(source: ArrayIn, dims: tuple[str, ...]) -> xr.DataArray:
    """Return an array whose dimensions are named by their roles, frames among them."""
    native_type(source.dtype)
    if 0 in source.shape:
        raise ValueError(f"an array of shape {source.shape} holds no frames")
    if not isinstance(source, xr.DataArray):
        stored = not isinstance(source, np.ndarray | da.Array) and hasattr(source, "chunks")
        source = xr.DataArray(da.from_array(source) if stored else source)
    elif source.chunks is None and not is_in_memory(source.variable):
        source = source.chunk("auto")  # still in its file, where it stays until it is needed
    found = dict(zip(source.dims, roles(source.shape, dims or source.dims), strict=True))
    array = source.squeeze([dim for dim, role in found.items() if not role])
    coords = {}
    for name, coord in array.coords.items():
        is_sensor = found.get(name) == "sensor"
        if is_sensor or name in KEPT:
            roles_of_coord = [found[dim] for dim in coord.dims]
            coords["sensor" if is_sensor else name] = roles_of_coord, coord.values
    array = xr.DataArray(array.data, coords, [found[dim] for dim in array.dims])
    return array if "frame" in array.dims else array.expand_dims("frame")


def _clip(array: xr.DataArray, stored: np.dtype) -> Clip:
    """The coordinates of a stack are honoured, so that its `image` opens as it was."""
    data = array.transpose("frame", "y", "x", ...).data
    if data.ndim == 4 and isinstance(data, da.Array):
        data = data.rechunk({3: -1}).map_blocks(luma, drop_axis=3, dtype=data.dtype)
    elif data.ndim == 4:
        data = np.stack([luma(frame) for frame in data])
    length, height, width = data.shape

    def per_frame(name: str) -> Array:
        return np.broadcast_to(array[name].values, length)

    dtype, gray_range = native_type(data.dtype), full_scale(stored)
    if {"y", "x", "height", "width", "gray_range"} <= set(array.coords):
        height, width = (
            (array[axis].values < per_frame(size)[:, None]).sum(axis=1)
            for axis, size in (("y", "height"), ("x", "width"))
        )
        gray_range = float(array["gray_range"])
    times = seconds(per_frame("time")) if "time" in array.coords else None
    return Clip(data, Header(length, height, width, dtype, gray_range, times))
