"""Telling the targets in masks apart, and measuring their boxes."""

import zlib
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..files import suffix
from ..formats import images
from ..lazy import lazy_frames
from ..model import Array, Options, foreground
from ..sensors import Sensor
from .edges import EDGES, FLAGS
from .masks import VOID, blank
from .slots import ReadFrames

EIGHT_WAYS = np.ones((3, 3), bool)


class Masked(NamedTuple):
    """The targets of a stack's masks."""

    boxes: pd.DataFrame
    read_slots: ReadFrames
    read_void: ReadFrames | None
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
    labels = partial(lazy_frames, sensors, shape)
    wide, _ = labels(np.dtype("u4"), options.plain(), finish, step)
    found = wide.map_blocks(_boxes_of, drop_axis=(2, 3), meta=np.empty((0, 0), object)).compute()
    rows = [
        (stack.sensor.values[sensor], frame, *target, "")
        for (sensor, frame), targets in np.ndenumerate(found)
        for target in targets
    ]
    table = pd.DataFrame(rows, columns=["sensor", "frame", *EDGES, "digest", "class"])
    dtype = np.min_scalar_type(max(map(len, found.ravel())))
    table = table.astype({"digest": "u8"} | dict.fromkeys(EDGES, int)).eval(
        """exact_top = top
        exact_left = left
        exact_height = bottom - top
        exact_width = right - left"""
    )
    table = table.assign(exact_area=np.nan, track=-1, outside=False, **dict.fromkeys(FLAGS, False))
    read_slots = partial(labels, dtype, options.plain(), finish)
    if _numbered not in finish:
        return Masked(table, read_slots, None)
    voids = [_void if each is _numbered else np.zeros_like for each in finish]
    return Masked(table, read_slots, partial(labels, np.dtype("u1"), options.plain(), voids))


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


def _boxes_of(block: Array) -> Array:
    """Return, for each frame, its targets' boxes and a checksum of their pixels."""
    from scipy import ndimage

    found = np.empty(block.shape[:2], object)
    for index in np.ndindex(found.shape):
        labels, targets = block[index], []
        for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            box = rows.start, columns.start, rows.stop, columns.stop
            shape = (labels[rows, columns] == number).tobytes()
            targets.append((*box, zlib.crc32(repr(box).encode() + shape)))
        found[index] = targets
    return found
