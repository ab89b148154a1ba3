"""A frame's regions as runs of equal labels along its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from .forms import Bitmap, Float64s, Int32s, Memory, Plane, Pointer
from .jit import helper, kernel
from .planes import blank, padded
from .simd import LANES, bits_from, convert, count_bits, load8, pointer, store, take

BITS = np.arange(256)[:, None] >> np.arange(8) & 1
"""The bits of each byte."""
BEFORE = (BITS.cumsum(1) - BITS).astype(np.uint8)
"""How many bits of each byte are set before each of its eight."""
PLACES = np.array([np.argsort(1 - BITS, kind="stable") + i for i in range(0, LANES, 8)], np.uint8)
"""Where the set bits of each byte are, if it is the first, second, third or fourth of a word."""
MAX_SIZE = 2**30  # positions, padding included, that int32 tables can tell apart


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs in raster order, which cover the frame and end at the end of each row."""

    starts: Int32s
    """Each run's first position in the flattened frame, and then the frame's size."""
    begins: Bitmap
    """The same as a bitmap. This and `labels` have room for a vector after their end."""
    labels: Int32s
    """Each run's region, from 1 to `regions`, or 0 for none."""
    regions: int
    height: int
    width: int
    parts: "tuple[Runs, Int32s] | None" = None
    """What these were `merged` from."""


def as_runs(labels: Plane, count: int) -> Runs:
    """Encode a plane of labels, or a mask."""
    begins = np.ones((labels.size // LANES + 4) * LANES, bool)
    frame = begins[: labels.size].reshape(labels.shape)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=frame[:, 1:])
    starts = np.flatnonzero(begins[: labels.size + 1])
    bitmap = np.packbits(begins, bitorder="little").view(np.int32)
    values = padded(labels.ravel()[starts[:-1]], np.int32)
    return Runs(starts.astype(np.int32), bitmap, values, count, *labels.shape)


@lru_cache(8)
def as_one(height: int, width: int) -> Runs:
    """The whole frame as one region."""
    return as_runs(np.ones((height, width), bool), 1)


def merged(runs: Runs, group: Int32s) -> Runs:
    """The same runs with coarser regions: `group` has the new label for each old one."""
    labels = blank(runs.labels.shape, np.int32)
    _look_up(group, runs.labels, labels)
    return replace(runs, labels=labels, regions=int(group.max()), parts=(runs, group))


def as_plane(runs: Runs) -> Int32s:
    """The label of each pixel."""
    plane = blank((runs.height, runs.width), np.int32)
    _as_plane(runs.begins, runs.labels, plane)
    return plane


def centres(runs: Runs) -> Float64s:
    """The mean row and the mean column of each region."""
    sums = np.zeros((runs.regions + 1, 3))
    _moments(runs.starts, runs.labels, runs.width, sums)
    return (sums[1:, 1:] / sums[1:, :1]).T


@kernel
def _look_up(table: Int32s, labels: Int32s, out: Int32s) -> None:
    for run in range(len(labels)):
        out[run] = pointer(table, 0)[labels[run]]


@kernel
def _as_plane(begins: Bitmap, labels: Int32s, plane: Int32s) -> None:
    paint(pointer(begins, 0), 0, plane.size, pointer(labels, 0), pointer(plane, 0))


@kernel
def _moments(starts: Int32s, labels: Int32s, width: int, sums: Float64s) -> None:
    y = 0
    for run in range(len(labels)):
        y += starts[run] == (y + 1) * width
        length, region = starts[run + 1] - starts[run], pointer(sums, 3 * labels[run])
        region[0] += length
        region[1] += length * y
        region[2] += length * (starts[run] - y * width + (length - 1) / 2)


@helper
def paint(begins: Pointer, start: int, size: int, values: Pointer, out: Pointer) -> int:
    """Spread one value per run over `size` pixels from `start`, and return how many runs end."""
    run = 0
    for x in range(0, size, 8):
        byte = bits_from(begins, start + x + 1) & ((1 << min(size - x, 8)) - 1)
        store(out, x, take(load8(values, run), convert(load8(BEFORE, 8 * byte), np.int32)))
        run += count_bits(byte)
    return run


@helper
def append_bits(positions: Memory, count: int, word: int, base: int, lanes: int = LANES) -> int:
    """Append `base` plus the position of each bit that is set; scribble on up to 8 more."""
    for shift in range(0, lanes, 8):
        byte = (word >> shift) & 255
        store(positions, count, convert(load8(PLACES[shift // 8], 8 * byte), np.int32) + base)
        count += count_bits(byte)
    return count


@helper
def list_bits(words: Bitmap, size: int, positions: Memory) -> int:
    """List the set bits of a bitmap that has only zeros after `size`, and count them."""
    count = 0
    for k, word in enumerate(ahead(pointer(words, 0), -(-size // LANES))):
        count = append_bits(positions, count, np.int64(word), k * LANES)
    return count


@helper
def ahead(values: Pointer, count: int, step: int = 1) -> Iterator[int]:
    """`count` values, `step` apart, each read two turns early; so two more are read.

    Under the guard against speculative store bypass, which many containers and virtual machines
    have, a load waits until the address of every earlier store is known. A loop that stores where
    a value points then takes twice as long, unless it read that value before the last store.
    """
    now, following = values[0], values[step]
    for k in range(count):
        value, now, following = now, following, values[(k + 2) * step]
        yield value
