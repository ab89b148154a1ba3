"""Telling the targets in masks apart, and measuring their boxes."""

import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from ..files import suffix
from ..formats import images
from ..lazy import lazy_frames
from ..model import Array, Options, foreground
from ..sensors import Sensor
from .edges import EDGES, FLAGS
from .formats.table import EXACT
from .masks import VOID, blank

EIGHT_WAYS = np.ones((3, 3), bool)
KEPT_PIXELS = 2**21  # on targets; masks with more are read again whenever they are needed


class Masked(NamedTuple):
    """The targets of a stack's masks."""

    boxes: pd.DataFrame
    slots: Callable[[int], da.Array]
    """Gives the lazy masks, in chunks of so many frames."""
    void: Callable[[int], da.Array] | None
    """Only masks with VOC's palette have a void."""


def measure(stack: xr.Dataset, masks: Mapping[str, Sensor], options: Options) -> Masked:
    """Read all masks for the table of their targets' boxes, and return what reads them lazily."""
    nothing = Sensor.of([blank(1)])
    sensors = [masks.get(name, nothing) for name in stack.sensor.values]
    finish = [
        _numbered if _has_indices(sensor) else partial(targets_of, lossy=sensor.is_lossy())
        for sensor in sensors
    ]
    shape, step = stack.image.shape[1:], stack.image.data.chunksize[1]

    def read(dtype: np.dtype, finish: list, step: int) -> da.Array:
        return lazy_frames(sensors, shape, dtype, options.plain(), finish, step)[0]

    wide, allowed = read(np.dtype("u4"), finish, step), KEPT_PIXELS / stack.height.size
    measured = wide.map_blocks(
        _measured,
        allowed,
        drop_axis=3,
        chunks=(*wide.chunks[:2], 2),
        meta=np.empty((0, 0, 0), object),
    )
    found, pixels = np.moveaxis(measured.compute(), 2, 0)
    rows = [
        (stack.sensor.values[sensor], frame, *target, "")
        for (sensor, frame), targets in np.ndenumerate(found)
        for target in targets
    ]
    table = pd.DataFrame(rows, columns=["sensor", "frame", *EDGES, "digest", "class"])
    dtype = np.min_scalar_type(max(map(len, found.ravel())))
    table = table.astype({"digest": "u8"} | dict.fromkeys(EDGES, int))
    top, left, bottom, right = (table[edge] for edge in EDGES)
    table = table.assign(**dict(zip(EXACT, (top, left, bottom - top, right - left), strict=True)))
    table = table.assign(exact_area=np.nan, track=-1, outside=False, **dict.fromkeys(FLAGS, False))
    slots = partial(read, dtype, finish)
    if all(each is not None for each in pixels.flat):
        slots = partial(_kept, pixels, wide, dtype)
    voids = [_void if each is _numbered else np.zeros_like for each in finish]
    return Masked(
        table, slots, partial(read, np.dtype("u1"), voids) if _numbered in finish else None
    )


def _kept(pixels: Array, like: da.Array, dtype: np.dtype, step: int) -> da.Array:
    """Return lazy masks from each frame's pixels on targets."""
    shape, name = like.shape[2:], f"{like.name}-{step}"
    pieces = da.from_array(pixels, (1, step), name=f"pixels-{name}")
    return pieces.map_blocks(
        partial(_painted, shape, dtype),
        name=f"masks-{name}",
        new_axis=(2, 3),
        chunks=(*pieces.chunks, *shape),
        meta=np.empty((0,) * 4, dtype),
    )


def _painted(shape: tuple[int, ...], dtype: np.dtype, pixels: Array) -> Array:
    masks = np.zeros((*pixels.shape, *shape), dtype)
    for mask, (places, numbers) in zip(masks.reshape(pixels.size, -1), pixels.flat, strict=True):
        mask[places] = numbers
    return masks


def targets_of(mask: Array, lossy: bool) -> Array:
    """Number a mask's targets from 1.

    In a binary mask, or one drawn in white with soft edges, they are the 8-connected components.
    Otherwise each value above 0 is a target.
    """
    from scipy import ndimage

    inside = foreground(mask, lossy)
    labels = np.zeros(mask.shape, np.uint32)
    rows = np.asarray(inside.any(axis=1))
    if not rows.any():
        return labels
    rows[1:] |= rows[:-1]  # only these are labelled, with an empty one to keep targets apart
    inside = inside[rows]
    values = mask[rows][inside]
    highest = values.max()
    if lossy or highest in (values.min(), 255) or (values % 1).any():
        labels[rows] = ndimage.label(inside, EIGHT_WAYS)[0]
    else:
        labels[rows] = np.where(inside, np.searchsorted(np.unique(values), mask[rows]) + 1, 0)
    return labels


def _numbered(indices: Array) -> Array:
    """Number a palette mask's objects from 1. The void outline around them is none."""
    objects = np.setdiff1d(indices, [0, VOID])
    return np.where(np.isin(indices, objects), np.searchsorted(objects, indices) + 1, 0)


def _void(indices: Array) -> Array:
    return indices == VOID


def _has_indices(masks: Sensor) -> bool:
    is_png = any(suffix(name) == "png" for name in masks.files["name"])
    return is_png and any(header.plane == images.INDICES for header in masks.headers)


def _measured(block: Array, allowed: float) -> Array:
    """Return, for each frame, its targets' boxes with a checksum; and their pixels and numbers.

    These are left out if a frame has more than is `allowed`, on average.
    """
    from scipy import ndimage

    found, room = np.empty((*block.shape[:2], 2), object), allowed * block.shape[1]
    for index in np.ndindex(block.shape[:2]):
        labels, targets = block[index], []
        places = np.flatnonzero(labels != 0)
        top, last = places[[0, -1]] // labels.shape[1] if places.size else (0, 0)
        top, labels = int(top), labels[top : last + 1]
        for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            box = top + rows.start, columns.start, top + rows.stop, columns.stop
            shape = (labels[rows, columns] == number).tobytes()
            targets.append((*box, zlib.crc32(repr(box).encode() + shape)))
        found[*index, 0] = targets
        if (room := room - places.size) >= 0:
            found[*index, 1] = np.array([places, block[index].take(places)], np.uint32)
    return found
