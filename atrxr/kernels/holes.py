"""The nearest valid pixel to each one without data, in linear time for holes of any shape."""

import numpy as np

from .forms import Bytes, Indices, Int32s, Int64s, Mask
from .jit import inlined, kernel
from .simd import pointer

FAR = 2**30


def nearest_valid(valid: Mask, holes: Indices) -> Indices:
    """For the flat indices of all invalid pixels, that of the leftmost, then top, nearest valid."""
    if (beside := _beside(valid, holes)) is not None:
        return beside
    offsets, sources = np.empty(valid.shape, np.int32), np.empty_like(holes)
    _down_columns(np.logical_not(valid, order="C").view(np.uint8), offsets)
    _along_rows(holes, offsets, np.empty((2, valid.shape[1]), np.int64), sources)
    return sources


def _beside(valid: Mask, holes: Indices) -> Indices | None:
    """The same, if the holes are few and each has a valid 4-neighbour, as defects do."""
    if holes.size > valid.size // 100:
        return None
    y, x = np.divmod(holes, valid.shape[1])
    steps = np.add.outer([0, -1, 1, 0], y), np.add.outer([-1, 0, 0, 1], x)
    neighbours = np.ravel_multi_index(steps, valid.shape, mode="clip")
    known = valid.take(neighbours)
    return neighbours[known.argmax(0), np.arange(holes.size)] if known.any(0).all() else None


@kernel
def _down_columns(invalid: Bytes, offsets: Int32s) -> None:
    """How many rows below each pixel the nearest valid one of its column is; −FAR for none."""
    height, width = invalid.shape
    for x in range(width):
        offsets[0, x] = -FAR * invalid[0, x]
    for y in range(1, height):
        hole, row = pointer(invalid, y * width), pointer(offsets, y * width)
        for x in range(width):
            row[x] = max(np.int32(row[x - width] - 1), np.int32(-FAR)) * hole[x]
    for y in range(height - 1, 0, -1):
        row, below = pointer(offsets, (y - 1) * width), pointer(offsets, y * width)
        for x in range(width):
            down = np.int32(below[x] + 1)
            row[x] = down if (down > 0) & (down < np.int32(-row[x])) else row[x]


@kernel
def _along_rows(holes: Indices, offsets: Int32s, envelope: Int64s, sources: Indices) -> None:
    """For each run of holes, the lower envelope of its columns' squared distances."""
    (columns, starts), width, i = envelope, offsets.shape[1], 0
    while i < len(holes):
        y, left = divmod(holes[i], width)
        right, last = left + 1, -1
        while right < width and offsets[y, right]:
            right += 1
        for x in range(max(left - 1, 0), min(right + 1, width)):
            while last >= 0 and _takeover(offsets, y, columns[last], x) <= starts[last]:
                last -= 1
            start = _takeover(offsets, y, columns[last], x) if last >= 0 else left
            if start < right:
                last += 1
                columns[last], starts[last] = x, start
        for x in range(right - 1, left - 1, -1):
            sources[i + x - left] = (y + offsets[y, columns[last]]) * width + columns[last]
            last -= x == starts[last]
        i += right - left


@inlined
def _takeover(offsets: Int32s, y: int, old: int, new: int) -> np.int64:
    """The first position in row `y` that column `new`'s valid pixel is nearer to than `old`'s."""
    up, down = np.int64(offsets[y, old]), np.int64(offsets[y, new])
    return (down * down - up * up + new * new - old * old) // (2 * (new - old)) + 1
