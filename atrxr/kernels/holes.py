"""The nearest valid pixel to each one without data, in linear time for holes of any shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import inlined, kernel

FAR = 2**30


def nearest_valid(valid: NDArray[np.bool_]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The flat index of each invalid pixel, and of the leftmost, then top, of its nearest valid."""
    invalid = np.logical_not(valid, order="C")
    holes, offsets = np.flatnonzero(invalid), np.empty(valid.shape, np.int32)
    _down_columns(invalid, offsets)
    _along_rows(holes, offsets, np.empty((2, valid.shape[1]), np.int64), sources := holes.copy())
    return holes, sources


@kernel
def _down_columns(invalid: Any, offsets: Any) -> None:
    """How many rows below each pixel the nearest valid one of its column is; −FAR for none."""
    height, width = invalid.shape
    for y in range(height):
        for x in range(width):
            above = max(offsets[y - 1, x] - 1, -FAR) if y else -FAR
            offsets[y, x] = above * invalid[y, x]
    for y in range(height - 1, 0, -1):
        row, below = offsets[y - 1], offsets[y]
        for x in range(width):
            row[x] = below[x] + 1 if 0 < below[x] + 1 < -row[x] else row[x]


@kernel
def _along_rows(holes: Any, offsets: Any, envelope: Any, sources: Any) -> None:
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
def _takeover(offsets: Any, y: int, old: int, new: int) -> Any:
    """The first position in row `y` that column `new`'s valid pixel is nearer to than `old`'s."""
    up, down = np.int64(offsets[y, old]), np.int64(offsets[y, new])
    return (down * down - up * up + new * new - old * old) // (2 * (new - old)) + 1
