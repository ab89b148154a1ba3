"""Rows and columns that are stuck at one value."""

import numpy as np

from ..forms import Float64s, Mask, Plane, Pointer
from ..jit import inlined, kernel
from ..simd import pointer

SHORTEST, WIDEST = 10, 2


def take_lines(image: Plane, valid: Mask, jump: float) -> bool:
    """Mark stuck lines as invalid, and say if there were any. One can hide another that it cuts."""
    found = False
    while True:
        rows, columns = _levels(image, valid)
        if not _take_rows(image, valid, rows, jump) | _take_rows(image.T, valid.T, columns, jump):
            return found
        found = True


def _take_rows(image: Plane, valid: Mask, levels: Float64s, jump: float) -> bool:
    """Take each narrow band of one level that is a `jump` from both sides, most of the way."""
    if np.isnan(levels).all():
        return False
    ends = np.flatnonzero(np.diff(levels, prepend=np.nan, append=np.nan) != 0)
    bands, found = levels[ends[:-1]], False
    blends = abs(np.diff(bands, prepend=np.nan, append=np.nan)) <= jump
    narrow = (np.diff(ends) <= WIDEST) & ~(np.isnan(bands) | blends[:-1] | blends[1:])
    for start, stop in zip(ends[:-1][narrow], ends[1:][narrow], strict=True):
        sides = [y for y in (start - 1, stop) if 0 <= y < len(image)]
        known = valid[sides]
        steps = np.where(known, image[sides] - levels[start], np.nan)[:, known.any(0)]
        above, below = np.fmin.reduce(steps) > jump, np.fmax.reduce(steps) < -jump
        if 2 * max(above.sum(), below.sum()) > steps.shape[1]:
            valid[start:stop], found = False, True
    return found


@kernel
def _levels(image: Plane, valid: Mask) -> tuple[Float64s, Float64s]:
    """The one value of each row and of each column; NaN if it has several, or few pixels."""
    height, width = image.shape
    rows, columns, flags = np.empty(height), np.empty(width), valid.view(np.uint8)
    for y in range(height):
        rows[y] = _level(pointer(image, y * width), pointer(flags, y * width), 1, width)
    for x in range(width):
        columns[x] = _level(pointer(image, x), pointer(flags, x), width, height)
    return rows, columns


@inlined
def _level(line: Pointer, known: Pointer, stride: int, length: int) -> float:
    value, count = line[0], 0
    for i in range(length):
        if known[i * stride]:
            if count and line[i * stride] != value:
                return np.nan
            value, count = line[i * stride], count + 1
    return np.float64(value) if count >= SHORTEST else np.nan
