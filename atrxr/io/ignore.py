"""The mask of pixels that count as no data, such as burnt-in text."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from .index import Index
from .lazy import lazy_frames
from .model import Options, foreground
from .sensors import Sensor, describe, gather, per_sensor


def ignore_mask(
    given: object, stack: xr.Dataset, sensors: Mapping[str, Sensor], options: Options
) -> xr.Variable:
    """Return the mask over (y, x), and over sensor and frame too where it varies along them."""
    if isinstance(given, xr.DataArray) and "sensor" in given.dims:
        names = given["sensor"].values if "sensor" in given.coords else sensors
        given = dict(zip(names, given.transpose("sensor", ...), strict=True))
    if isinstance(given, Mapping):
        own = per_sensor(given, list(sensors), "ignore")
        masks = [_mask(own.get(name, []), stack, [sensors[name]], options) for name in sensors]
        sizes = max(masks, key=lambda mask: mask.ndim).sizes
        mask = xr.Variable.concat([mask.set_dims(sizes) for mask in masks], "sensor")
    else:
        mask = _mask(given, stack, list(sensors.values()), options)
    if "frame" in mask.dims:
        mask = mask.chunk({dim: stack.image.chunksizes[dim] for dim in mask.dims})
    mask.attrs = {"long_name": "pixel counts as no data", "units": "1"}
    return mask


def _mask(given: Any, stack: xr.Dataset, sensors: list[Sensor], options: Options) -> xr.Variable:
    shape = stack.image.shape[1:]
    if _is_boxes(given):
        mask = np.zeros(shape[1:], bool)
        for box in np.reshape(given, (-1, 4)).tolist():
            top, left, bottom, right = box
            if not (0 <= top < min(bottom, shape[1]) and 0 <= left < min(right, shape[2])):
                raise ValueError(
                    f"ignore: the box {tuple(box)} is empty or outside the frames; "
                    "a box is (top, left, bottom, right), from 0, without its bottom and right"
                )
            mask[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
        return xr.Variable(("y", "x"), mask)

    masks, *others = gather(given, options.plain(), Index()).values()
    size = tuple(masks.sizes().max(axis=1).tolist())
    for sensor in sensors:
        wanted = tuple(sensor.sizes().max(axis=1).tolist())
        if (
            others
            or size not in (wanted, shape[1:])
            or masks.length not in (1, sensor.length, shape[0])
        ):
            raise ValueError(
                f"ignore: {describe(masks.clip(0).source)} has the shape {(masks.length, *size)}; "
                f"give one mask of {wanted}, or one for each of {sensor.length} frames"
            )
    finish = [partial(foreground, lossy=masks.is_lossy())]
    shape = (1, *shape[1:]) if masks.length == 1 else shape
    step = stack.image.data.chunksize[1]
    (lazy,), _ = lazy_frames([masks], shape, np.dtype(bool), options.plain(), finish, step)
    if masks.length == 1:
        return xr.Variable(("y", "x"), lazy[0].compute(scheduler="synchronous"))
    return xr.Variable(("frame", "y", "x"), lazy)


def _is_boxes(given: Any) -> bool:
    if isinstance(given, str | os.PathLike | xr.DataArray | da.Array):
        return False
    if isinstance(given, list | tuple) and any(np.ndim(item) > 1 for item in given):
        return False
    values = np.asarray(given)
    is_table = values.dtype.kind in "iuf" and values.ndim <= 2 and values.shape[-1:] == (4,)
    return is_table or not values.size
