"""Gray-level morphology with a disk, looking only at the pixels of one region."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import helper, inlined
from .simd import LANES, invert, load, lowest, max_beside, pointer, store, where


class Box(NamedTuple):
    """A region's bounding box in flat planes, with a margin before and after them.

    Pixels outside the region hold the lowest value, which no dilation sees. Only the listed vectors
    are worked on, so a thin region costs its length and not its box. Where the list jumps, the
    vectors are still treated as neighbours: that spoils only pixels that are outside the region.
    """

    gray: Any
    other: Any  # a second plane like `gray`
    column: Any  # scratch
    spread: Any  # scratch
    inside: Any  # uint8, non-zero on the region
    stride: int  # the box's width, and the disk's radius of padding
    vectors: Any  # positions of the vectors within a radius of the region, and one spare entry
    n_vectors: int


@lru_cache
def disk_columns(scale: int) -> NDArray[np.int64]:
    """Half the height of each column of the disk, from the middle one outwards."""
    offsets = np.arange(scale // 2 + 1)
    return (4 * (offsets[:, None] ** 2 + offsets**2) <= scale**2).sum(axis=1) - 1


@helper
def close_open(box: Box, disk: Any, radius: int) -> None:
    """Dilate, erode, erode and dilate `box.gray`. An erosion dilates the inverted values."""
    gray, out = box.gray, box.other
    for turn in range(4):
        flip = turn % 2 == 0
        if radius == 1:
            _dilate_small(box, gray, out, 1, flip)
        elif radius == 2:
            _dilate_small(box, gray, out, 2, flip)
        elif radius == 4:
            _dilate_small(box, gray, out, 4, flip)
        else:
            _dilate(box, gray, out, disk, radius, flip)
        gray, out = out, gray


@helper
def _dilate(box: Box, gray: Any, out: Any, disk: Any, radius: int, flip: bool) -> None:
    """Dilate by any disk, from its outer column inwards.

    `column` grows to the maximum over that column's height, and `spread` takes it in and carries
    all columns so far one pixel further to each side.
    """
    for k in range(box.n_vectors + 1):
        store(box.column, k * LANES, load(gray, box.vectors[k]))
        store(box.spread, k * LANES, lowest(gray))
    low = 0
    for dx in range(radius, 0, -1):
        high, left, here = disk[dx], load(gray, -LANES), load(gray, -LANES)
        for k in range(box.n_vectors + 1):
            tall = load(box.column, k * LANES)
            for dy in range(low + 1, high + 1):
                tall = _with_rows(tall, gray, box.vectors[k], dy * box.stride)
            store(box.column, k * LANES, tall)
            right = max(tall, load(box.spread, k * LANES))
            store(box.spread, (k - 1) * LANES, max(here, max_beside(left, here, right, 1)))
            left, here = here, right
        low = high
    for k in range(box.n_vectors):
        _keep(box, out, k, load(box.spread, k * LANES), flip)


@inlined
def _dilate_small(box: Box, gray: Any, out: Any, radius: int, flip: bool) -> None:
    """Dilate by the disk of a default scale in one pass, with its radius as a constant."""
    blank = load(gray, -LANES)
    left, here = (blank, blank, blank), _columns(gray, box.vectors[0], box.stride, radius)
    for k in range(box.n_vectors):
        right = _columns(gray, box.vectors[k + 1], box.stride, radius)
        value = max(here[0], max_beside(left[0], here[0], right[0], 1))
        if radius == 2:
            value = max(value, max_beside(left[1], here[1], right[1], 2))
        if radius == 4:
            value = max(value, max_beside(left[0], here[0], right[0], 2))
            value = max(value, max_beside(left[1], here[1], right[1], 3))
            value = max(value, max_beside(left[2], here[2], right[2], 4))
        _keep(box, out, k, value, flip)
        left, here = here, right


@inlined
def _columns(gray: Any, i: int, stride: int, radius: int) -> Any:
    """The maxima over `radius` rows up and down, over one row less, and over two rows less."""
    short = middle = load(gray, i)
    if radius == 4:
        short = _with_rows(_with_rows(short, gray, i, stride), gray, i, 2 * stride)
    if radius > 1:
        middle = _with_rows(short, gray, i, (radius - 1) * stride)
    return _with_rows(middle, gray, i, radius * stride), middle, short


@inlined
def _with_rows(value: Any, gray: Any, i: int, step: int) -> Any:
    return max(value, max(load(pointer(gray, -step), i), load(pointer(gray, step), i)))


@inlined
def _keep(box: Box, out: Any, k: int, value: Any, flip: bool) -> None:
    i = box.vectors[k]
    store(out, i, where(load(box.inside, i) != 0, invert(value) if flip else value, lowest(out)))
