"""Complexity maps: a function of one frame, applied to each window of it as if cropped out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .blocks import map_frames
from .dims import PIXEL_DIMS
from .frame import Frame
from .unpacking import FrameFunction, Output

MIN_WINDOW = 4
Window = int | tuple[int, int]


def window_shape(window: Window) -> tuple[int, int]:
    """A window's height and width, from one number or two."""
    sides = np.atleast_1d(window)
    if sides.shape not in {(1,), (2,)} or sides.dtype.kind not in "iu" or sides.min() < MIN_WINDOW:
        raise ValueError(
            f"window must be a side or (height, width), in whole pixels from {MIN_WINDOW}; "
            f"got {window!r}"
        )
    return int(sides[0]), int(sides[-1])


def map_windows(
    ds: xr.Dataset,
    function: FrameFunction,
    outputs: Mapping[str, Output],
    inputs: Mapping[str, xr.DataArray],
    shape: tuple[int, int],
) -> xr.Dataset:
    """Like `map_frames`, with two more dimensions, labelled by where each window starts."""
    tiles = {
        f"window_{dim}": np.split(ds[f"opened_{dim}"].values, range(side, ds.sizes[dim], side))
        for dim, side in zip(PIXEL_DIMS, shape, strict=True)
    }
    counts = {dim: len(parts) for dim, parts in tiles.items()}
    outputs = {name: replace(o, sizes={**o.sizes, **counts}) for name, o in outputs.items()}
    images = [name for name, array in inputs.items() if set(PIXEL_DIMS) <= set(array.dims)]
    result = map_frames(
        ds,
        partial(_map_frame, function, outputs, images, tiles["window_y"], tiles["window_x"]),
        outputs,
        inputs,
    )
    sides = zip(PIXEL_DIMS, shape, strict=True)
    return result.assign_coords({f"window_{dim}": ds[dim].values[::side] for dim, side in sides})


def _map_frame(
    function: FrameFunction,
    outputs: Mapping[str, Output],
    images: list[str],
    rows: list[NDArray[np.integer]],
    columns: list[NDArray[np.integer]],
    frame: Frame,
) -> dict[str, NDArray[Any]]:
    results = {
        name: np.full(tuple(o.sizes.values()), o.fill, o.dtype) for name, o in outputs.items()
    }
    for (i, ys), (j, xs) in product(_spans(frame.y, rows), _spans(frame.x, columns)):
        if frame.valid[ys, xs].any():
            inputs = {**frame.inputs, **{name: frame.inputs[name][..., ys, xs] for name in images}}
            for name, value in function(frame.crop(ys, xs, inputs)).items():
                results[name][..., i, j] = value
    return results


def _spans(
    positions: NDArray[np.integer], tiles: list[NDArray[np.integer]]
) -> list[tuple[int, slice]]:
    """Each tile's number, and the part of a frame's rows or columns that lies in it."""
    ends = np.cumsum([np.isin(tile, positions).sum() for tile in tiles])
    return list(enumerate(map(slice, [0, *ends], ends)))
