"""The dimensions of a stack."""

from collections.abc import Hashable

import numpy as np
import xarray as xr
from numpy.typing import NDArray

FRAME_DIMS = ("sensor", "frame")
PIXEL_DIMS = ("y", "x")
IMAGE_DIMS = (*FRAME_DIMS, *PIXEL_DIMS)
SWEPT = "swept"
"""The attribute that marks the labels of a dimension which a stack sweeps."""


def place_dims(ds: xr.Dataset) -> tuple[Hashable, ...]:
    """The dimensions that say which frame is meant: sensor, frame and any that the stack sweeps."""
    return (*FRAME_DIMS, *swept_dims(ds))


def swept_dims(ds: xr.Dataset) -> tuple[Hashable, ...]:
    """The dimensions along which a stack holds versions of its frames, such as at each range."""
    return tuple(dim for dim in ds.variables["image"].dims if dim not in IMAGE_DIMS)


def frame_sizes(ds: xr.Dataset) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """How many real rows and columns each frame has, after any crop. They are like `height`."""
    rows, columns = (
        np.searchsorted(np.sort(positions.values), size.values)
        for positions, size in ((ds.opened_y, ds.height), (ds.opened_x, ds.width))
    )
    return rows, columns


def frames_that_exist(scores: xr.Dataset) -> xr.DataArray:
    """False where a sensor is shorter than the others. Unreadable frames exist."""
    coords = scores.coords.variables
    exists = coords.get("height", xr.Variable((), 1)) > 0
    if (source := coords.get("source")) is not None:  # it is slow to read, and seldom needed
        is_plain = exists.all()
        exists = exists.set_dims({**exists.sizes, **source.sizes})
        exists = exists if is_plain else exists | (source != "")
    return xr.DataArray(exists, {dim: coords[dim] for dim in exists.dims if dim in coords})
