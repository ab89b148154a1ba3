"""Gray-level morphology with a disk, looking only at the pixels of one region."""

from functools import lru_cache

import numpy as np

from ..forms import Int64s, Pointer, Vector
from ..jit import helper, inlined
from ..runs import ahead
from ..simd import LANES, behind, invert, load, lowest, masked, pointer, store
from .painting import Box


@lru_cache
def disk_columns(scales: tuple[int, ...]) -> Int64s:
    """For each scale, half the height of each column of its disk, from the middle one outwards."""
    offsets = np.arange(max(scales) // 2 + 1)
    squares = 4 * (offsets[:, None] ** 2 + offsets**2)
    return np.array([(squares <= scale**2).sum(axis=1) - 1 for scale in scales])


@helper
def close_open(box: Box, disk: Pointer, radius: int) -> None:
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
def _dilate(box: Box, gray: Pointer, out: Pointer, disk: Pointer, radius: int, flip: bool) -> None:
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
            beside = max(behind(left, here, 1), behind(here, right, 31))
            store(box.spread, (k - 1) * LANES, max(here, beside))
            left, here = here, right
        low = high
    for k in range(box.n_vectors):
        _keep(box, out, box.vectors[k], load(box.spread, k * LANES), flip)


@inlined
def _dilate_small(box: Box, gray: Pointer, out: Pointer, radius: int, flip: bool) -> None:
    """Dilate by the disk of a default scale in one pass, with its radius as a constant.

    Each vector holds the disk's last column, so the result lies a radius behind it.
    """
    blank = load(gray, -LANES)
    last = blank, blank, blank
    for i in ahead(box.vectors, box.n_vectors):
        here = tall, middle, short = _columns(gray, i, box.stride, radius)
        if radius == 1:
            value = max(tall, max(behind(last[0], tall, 1), behind(last[0], tall, 2)))
        else:
            value = max(behind(last[0], tall, 2), behind(last[0], tall, 3))
        if radius == 2:
            value = max(value, behind(last[0], tall, 1))
            value = max(value, max(middle, behind(last[1], middle, 4)))
        if radius == 4:
            value = max(value, max(behind(last[0], tall, 4), behind(last[0], tall, 5)))
            value = max(value, behind(last[0], tall, 6))
            value = max(value, max(behind(last[1], middle, 1), behind(last[1], middle, 7)))
            value = max(value, max(short, behind(last[2], short, 8)))
        _keep(box, out, i - radius, value, flip)
        last = here


@inlined
def _columns(gray: Pointer, i: int, stride: int, radius: int) -> tuple[Vector, Vector, Vector]:
    """The maxima over `radius` rows up and down, over one row less, and over two rows less."""
    short = middle = load(gray, i)
    if radius == 4:
        short = _with_rows(_with_rows(short, gray, i, stride), gray, i, 2 * stride)
    if radius > 1:
        middle = _with_rows(short, gray, i, (radius - 1) * stride)
    return _with_rows(middle, gray, i, radius * stride), middle, short


@inlined
def _with_rows(value: Vector, gray: Pointer, i: int, step: int) -> Vector:
    return max(value, max(load(pointer(gray, -step), i), load(pointer(gray, step), i)))


@inlined
def _keep(box: Box, out: Pointer, i: int, value: Vector, flip: bool) -> None:
    store(out, i, masked(invert(value) if flip else value, load(box.inside, i)))
