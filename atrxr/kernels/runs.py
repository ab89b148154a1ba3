"""A frame's regions as runs of equal labels along its rows."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import helper, kernel
from .simd import LANES, convert, count_bits, full_like, load8, load16, pointer, store

SET_BITS = np.argsort(1 - (np.arange(256)[:, None] >> np.arange(8) & 1), kind="stable")
SET_BITS = np.array([SET_BITS + shift for shift in range(0, LANES, 8)], np.uint8)
MAX_SIZE = 2**30  # positions, padding included, that int32 tables can tell apart


class Runs(NamedTuple):
    """Runs in raster order, which cover the frame and end at the end of each row."""

    starts: NDArray[np.int32]
    """Each run's first position in the flattened frame, and then the frame's size."""
    labels: NDArray[np.int32]
    """Each run's region, from 1 to `regions`, or 0 for none."""
    regions: int
    height: int
    width: int


def as_runs(labels: NDArray[Any], count: int) -> Runs:
    """Encode a plane of labels, or a mask."""
    height, width = labels.shape
    begins = np.ones(labels.size + 1, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:-1].reshape(height, width)[:, 1:])
    starts = np.flatnonzero(begins)
    values = labels.ravel()[starts[:-1]].astype(np.int32)
    return Runs(starts.astype(np.int32), values, count, height, width)


@lru_cache
def as_one(height: int, width: int) -> Runs:
    """The whole frame as one region."""
    starts = width * np.arange(height + 1, dtype=np.int32)
    return Runs(starts, np.ones(height, np.int32), 1, height, width)


def as_plane(runs: Runs) -> NDArray[np.int32]:
    """The label of each pixel."""
    plane = np.empty(runs.height * runs.width + LANES, np.int32)
    _paint(runs.starts, runs.labels, plane)
    return plane[:-LANES].reshape(runs.height, runs.width)


def centres(runs: Runs) -> NDArray[np.float64]:
    """The mean row and the mean column of each region."""
    sums = np.zeros((runs.regions + 1, 3))
    _moments(runs.starts, runs.labels, runs.width, sums)
    return (sums[1:, 1:] / sums[1:, :1]).T


@kernel
def _paint(starts: Any, labels: Any, plane: Any) -> None:
    for run in range(len(labels)):
        fill(pointer(plane, starts[run]), starts[run + 1] - starts[run], labels[run])


@kernel
def _moments(starts: Any, labels: Any, width: int, sums: Any) -> None:
    y = 0
    for run in range(len(labels)):
        y += starts[run] == (y + 1) * width
        length, region = starts[run + 1] - starts[run], pointer(sums, 3 * labels[run])
        region[0] += length
        region[1] += length * y
        region[2] += length * (starts[run] - y * width + (length - 1) / 2)


@helper
def fill(memory: Any, size: int, value: Any) -> None:
    """Write `size` copies of a value; scribble on up to 16 more."""
    i = 0
    while True:
        store(memory, i, full_like(load16(memory, 0), value))
        i += 16
        if i >= size:
            break


@helper
def append_bits(positions: Any, count: int, word: int, base: int, lanes: int = LANES) -> int:
    """Append `base` plus the position of each bit that is set; scribble on up to 8 more."""
    for shift in range(0, lanes, 8):
        byte = (word >> shift) & 255
        store(positions, count, convert(load8(SET_BITS[shift // 8], 8 * byte), np.int32) + base)
        count += count_bits(byte)
    return count
