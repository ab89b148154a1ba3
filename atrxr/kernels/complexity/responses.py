"""Four quick contrast detectors, and their peaks.

They are the frame blurred with weights 1, 2, 1 less a wider blur (spot), the same less its opening
with a square of 5 (top-hat), a mean of 3 less that of the ring between squares of 7 and 13
(contrast box), and the blurred frame less the ring's mean, over the ring's deviation (CFAR).
"""

from typing import NamedTuple

import numpy as np

from ..forms import Bytes, Float32s, Float64s, Int32s, Mask, Plane, Pointer, Ring, Vector
from ..jit import helper, inlined, kernel
from ..planes import rescaled, ring, scratch, turn
from ..runs import list_bits
from ..simd import (
    LANES,
    bits,
    full_like,
    invert,
    load8,
    load16,
    multiply_add,
    pointer,
    sqrt,
    store,
    where,
)

DETECTORS = 4
MARGIN = 13  # a row more than the widest square reaches, for the rest of its last vector
FLOOR = 0.01  # contrast that counts as none
ROUNDING = 1e-6  # responses up to this are float32's own


class Responses(NamedTuple):
    """Planes have a margin of `MARGIN` around the frame's `shape`."""

    shape: tuple[int, ...]
    gray: Float32s
    real: Bytes
    planes: Float32s
    """Each detector's response, 0 where `real` is, and then the blurred frame. In `scratch`."""
    places: Int32s
    """Flat indices of the first detector's peaks."""
    heights: Float32s
    """A row for each detector: the heights of its peaks in ascending order, padded with -inf."""


def cell_sums(image: Plane, size: int) -> Float64s:
    """The sum of each whole square of `size`."""
    line = np.empty(image.shape[1], float if image.dtype.kind == "f" else np.int32)
    return _cell_sums(np.ascontiguousarray(image), size, line)


def respond(cells: Float64s, known: Mask | bool, low: float, high: float) -> Responses:
    """Run the detectors where `known`, on values from `low` to `high` taken as 0 to 1."""
    gray = rescaled(cells, MARGIN, low, 1 / (high - low))
    real = np.zeros(gray.shape, np.uint8)
    real[MARGIN : MARGIN + cells.shape[0], MARGIN : MARGIN + cells.shape[1]] = known
    planes = scratch((DETECTORS + 1) * gray.size, np.float32).reshape(-1, *gray.shape)
    places, heights = _respond(gray, real, len(cells), planes)
    heights.sort()
    return Responses(cells.shape, gray, real, planes, places, heights)


@kernel
def _cell_sums(image: Plane, size: int, line: Plane) -> Float64s:
    height, width = image.shape[0] // size, image.shape[1] // size
    sums = np.empty((height, width))
    for y in range(height):
        line[:] = 0
        for k in range(size):
            row = pointer(image, (y * size + k) * image.shape[1])
            for x in range(width * size):
                line[x] += row[x]
        if size == 2:  # the smallest scales, where a constant lets the compiler use vectors
            _sum_groups(line, 2, width, pointer(sums, y * width))
        elif size == 3:
            _sum_groups(line, 3, width, pointer(sums, y * width))
        else:
            _sum_groups(line, size, width, pointer(sums, y * width))
    return sums


@inlined
def _sum_groups(line: Plane, size: int, count: int, sums: Pointer) -> None:
    values = pointer(line, 0)
    for x in range(count):
        group = 0.0
        for k in range(size):
            group += values[x * size + k]
        sums[x] = group


@kernel
def _respond(gray: Float32s, real: Bytes, height: int, planes: Float32s) -> tuple[Int32s, Float32s]:
    stride, size = gray.shape[1], gray.size
    lines, eroded = ring(7, stride, np.float32(0)), ring(5, stride, np.float32(0))
    smooth, top_hat = pointer(planes, DETECTORS * size), pointer(planes, size)
    for k in range(DETECTORS):
        planes[k, :MARGIN] = planes[k, MARGIN + height :] = 0
    for y in range(MARGIN - 4, MARGIN + height + 4):
        _sum_down(pointer(gray, y * stride), stride, lines)
        _sum_across(lines, pointer(real, y * stride), stride, pointer(planes, y * stride), size)
    for y in range(MARGIN - 2, MARGIN + height + 2):
        line = turn(lines, 0)
        for x in range(0, stride, 16):
            store(line, x, _lowest(smooth, y * stride + x, stride))
        for x in range(0, stride, 16):
            store(turn(eroded, y), x, invert(_lowest(line, x, 1)))
        for x in range(0, stride, 16):
            store(line, x, _lowest(turn(eroded, 2), x, eroded.shape[1]))
        for x in range(0, stride, 16):
            i = (y - 2) * stride + x
            excess = load16(smooth, i) + _lowest(line, x, 1)
            store(top_hat, i, where(load16(real, i) != 0, excess, 0))

    places, counts = np.empty((DETECTORS, size // 9 + 8), np.int32), np.empty(DETECTORS, np.int64)
    for k in range(DETECTORS):
        counts[k] = _peaks(pointer(planes, k * size), height, stride, eroded, places[k])
    heights = np.full((DETECTORS, max(counts)), np.float32(-np.inf))
    for k in range(DETECTORS):
        for i in range(counts[k]):
            heights[k, i] = pointer(planes, k * size)[places[k, i]]
    return places[0, : counts[0]], heights


@helper
def _sum_down(gray: Pointer, stride: int, lines: Ring) -> None:
    """Sums over one row's columns, a line for each filter of `_sum_across`."""
    line, n = turn(lines, 0), lines.shape[1]
    for x in range(0, stride, 16):
        middle = load16(gray, x)
        three, squares3 = _with_rows(middle, middle * middle, gray, x, stride)
        five, squares5 = _with_rows(three, squares3, gray, x, 2 * stride)
        seven, squares7 = _with_rows(five, squares5, gray, x, 3 * stride)
        outer = squares = full_like(middle, 0)
        for k in range(4, 7):
            outer, squares = _with_rows(outer, squares, gray, x, k * stride)
        store(line, x, three + middle)
        store(line, n + x, three)
        store(line, 2 * n + x, three + five + seven)
        store(line, 3 * n + x, outer)
        store(line, 4 * n + x, outer + seven)
        store(line, 5 * n + x, squares)
        store(line, 6 * n + x, squares + squares7)


@helper
def _with_rows(
    sums: Vector, squares: Vector, gray: Pointer, x: int, step: int
) -> tuple[Vector, Vector]:
    up, down = load16(gray, x - step), load16(gray, x + step)
    return sums + (up + down), multiply_add(up, up, multiply_add(down, down, squares))


@helper
def _sum_across(lines: Ring, real: Pointer, stride: int, planes: Pointer, size: int) -> None:
    """One row of each plane but the top-hat."""
    line, n = turn(lines, 0), lines.shape[1]
    for x in range(0, stride, 16):
        smooth = (_span(line, x, 1) + load16(line, x)) * (1 / 16)
        core = _span(line, n + x, 1) * (1 / 9)
        i = 2 * n + x
        wide = (_span(line, i, 1) + _span(line, i, 2) + _span(line, i, 3)) * (1 / 225)
        mean, squares = _ring_mean(line, 3 * n + x, n), _ring_mean(line, 5 * n + x, n)
        deviation, inside = sqrt(max(squares - mean * mean, 0)) + FLOOR, load16(real, x) != 0
        store(planes, x, where(inside, smooth - wide, 0))
        store(planes, 2 * size + x, where(inside, core - mean, 0))
        store(planes, 3 * size + x, where(inside, (smooth - mean) / deviation, 0))
        store(planes, 4 * size + x, smooth)


@helper
def _span(line: Pointer, i: int, reach: int) -> Vector:
    value = load16(line, i)
    for k in range(1, reach + 1):
        value = value + (load16(line, i - k) + load16(line, i + k))
    return value


@helper
def _ring_mean(line: Pointer, i: int, n: int) -> Vector:
    """Seven columns less their middles, and from the next line three whole ones on each side."""
    return (_span(line, i, 3) + _span(line, n + i - 5, 1) + _span(line, n + i + 5, 1)) * (1 / 120)


@helper
def _lowest(plane: Pointer, i: int, step: int) -> Vector:
    value = load16(plane, i)
    for k in step, 2 * step:
        value = min(value, min(load16(plane, i - k), load16(plane, i + k)))
    return value


@helper
def _peaks(plane: Pointer, height: int, stride: int, tops: Ring, found: Int32s) -> int:
    """List the positive values that top their 5×5 square; of equal ones, the first."""
    size = (MARGIN + height) * stride
    words = np.zeros(size // LANES + 3, np.int32)
    flags = words.view(np.uint8)
    tops[:] = 0  # the highest of each five in a row
    for y in range(MARGIN - 2, MARGIN + height):
        higher, above, level = turn(tops, y - 2), turn(tops, y - 1), turn(tops, y)
        below, lower = turn(tops, y + 1), turn(tops, y + 2)
        for x in range(0, stride, 8):
            i = y * stride + x
            ahead = max(_pair(plane, i + 2 * stride - 2), _pair(plane, i + 2 * stride + 1))
            ahead = max(ahead, load8(plane, i + 2 * stride))
            store(lower, x, ahead)
            before = max(max(load8(higher, x), load8(above, x)), _pair(plane, i - 2))
            rest, here = max(max(load8(level, x), load8(below, x)), ahead), load8(plane, i)
            pointer(flags, 0)[i >> 3] = bits((here > max(before, ROUNDING)) & (here >= rest))
    return list_bits(words, size, found)


@helper
def _pair(plane: Pointer, i: int) -> Vector:
    return max(load8(plane, i), load8(plane, i + 1))
