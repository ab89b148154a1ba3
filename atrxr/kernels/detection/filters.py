"""Neighbourhood filters for detectors.

Each takes a plane from `blank` or `mirrored`, and returns the positions that its window fits in.
"""

import numpy as np
from numpy.typing import DTypeLike

from ..forms import Float32s, Plane, Pointer, Vector
from ..jit import helper, inlined, kernel
from ..planes import blank, padded, reflect, scratch
from ..simd import LANES, convert, load, multiply_add, pointer, prefetch, store

AHEAD = 6  # rows to fetch early, since the processor does not foresee steps that long


def inside(plane: Plane, reach: int, dtype: DTypeLike | None = None) -> Plane:
    """An empty plane that is `reach` pixels smaller on each side."""
    return blank((plane.shape[0] - 2 * reach, plane.shape[1] - 2 * reach), dtype or plane.dtype)


def mirrored(image: Plane, reach: int, dtype: DTypeLike | None = None) -> Plane:
    """A plane that holds the image, reflected `reach` pixels past each side."""
    plane = inside(image, -reach, dtype)
    plane[reach : reach + image.shape[0], reach : reach + image.shape[1]] = image
    _reflect(plane, reach)
    return plane


def laplacian(plane: Plane, smooth: Plane, curve: Plane) -> Plane:
    """Filter floats with `curve` across and `smooth` down, and add the same the other way round.

    Both are symmetric, with their taps from the middle outwards.
    """
    taps, out = np.array([smooth, curve], plane.dtype), inside(plane, len(smooth) - 1)
    _laplacian(plane, taps, scratch(2 * len(plane) * LANES, plane.dtype), out)
    return out


def highest(plane: Plane, rows: int, columns: int) -> Plane:
    """The highest value in each window that fits, as a part of the plane, which is overwritten."""
    _extreme(plane, rows, columns, True)
    return plane[: len(plane) - rows + 1, : plane.shape[1] - columns + 1]


def top_hat(plane: Plane, size: int) -> Float32s:
    """The 3×3 mean of a plane less its opening with a square, `size` pixels inside it."""
    opened, out = padded(plane), inside(plane, size, np.float32)
    _extreme(opened, size, size, False)
    _extreme(opened, size, size, True)
    _mean_difference(plane, opened, size, np.empty(plane.shape[1] + 2 * LANES, np.float32), out)
    return out


def highest_median(plane: Plane, size: int) -> Plane:
    """The highest of the medians along the row, the column and the two diagonals."""
    out = inside(plane, size // 2)
    _highest_median(plane, size // 2, np.empty((size // 2 + 1) * LANES, plane.dtype), out)
    return out


def patch_contrast(means: Plane, step: int) -> Plane:
    """The lowest product of the differences to two opposite neighbours, `step` pixels away."""
    out = inside(means, step)
    _patch_contrast(means, step, out)
    return out


def highest_neighbour(means: Plane, step: int) -> Plane:
    """The highest of the eight neighbours `step` pixels away."""
    out = inside(means, step)
    _highest_neighbour(means, step, out)
    return out


@kernel
def _reflect(plane: Plane, reach: int) -> None:
    reflect(plane, reach, len(plane) - 2 * reach, plane.shape[1] - 2 * reach)


@kernel
def _laplacian(plane: Plane, taps: Plane, strips: Plane, out: Plane) -> None:
    """A strip of columns at a time, which stays in the cache between the two passes.

    Strips go from right to left, so that what spills past a row's end is overwritten.
    """
    (height, width), (rows, stride), reach = out.shape, plane.shape, taps.shape[1] - 1
    smooth, curve, line = pointer(taps, 0), pointer(taps, reach + 1), 64 // plane.itemsize
    for x in range((width - 1) // LANES * LANES, -1, -LANES):
        for y in range(rows):
            middle = pointer(plane, y * stride + reach + x)
            for i in range(-reach, LANES + reach + 1, line):
                prefetch(middle, AHEAD * stride + i)
            curved, smoothed = _weighted(middle, 1, curve, smooth, reach)
            store(strips, y * LANES, curved)
            store(strips, (rows + y) * LANES, smoothed)
        for y in range(height):
            for i in range(0, LANES + 1, line):
                prefetch(out, (y + AHEAD) * width + x + i)
            middle = pointer(strips, (reach + y) * LANES)
            across = _weighted(middle, LANES, smooth, smooth, reach)[0]
            down = _weighted(pointer(middle, rows * LANES), LANES, curve, curve, reach)[0]
            store(out, y * width + x, across + down)


@inlined
def _weighted(
    middle: Pointer, step: int, taps: Pointer, others: Pointer, radius: int
) -> tuple[Vector, Vector]:
    """Two filters at once, since the loads cost more than the arithmetic."""
    first, second = load(middle, 0) * taps[0], load(middle, 0) * others[0]
    for k in range(1, radius + 1):
        pair = load(middle, -k * step) + load(middle, k * step)
        first, second = multiply_add(pair, taps[k], first), multiply_add(pair, others[k], second)
    return first, second


@kernel
def _extreme(plane: Plane, rows: int, columns: int, high: bool) -> None:
    """Each pass triples the span that is covered: first across, then down."""
    memory, end = pointer(plane, 0), plane.size
    for unit, size in (1, columns), (plane.shape[1], rows):
        span = 1
        while span < size:
            near, far = unit * min(span, size - span), unit * min(2 * span, size - span)
            for i in range(0, end - far, LANES):
                a, b, c = load(memory, i), load(memory, i + near), load(memory, i + far)
                store(memory, i, max(max(a, b), c) if high else min(min(a, b), c))
            span *= 3


@kernel
def _mean_difference(plane: Plane, opened: Plane, size: int, line: Float32s, out: Float32s) -> None:
    (height, width), stride = out.shape, plane.shape[1]
    whole = pointer(plane, (size - 1) * (stride + 1))
    for y in range(height):
        for x in range(0, width + 2, LANES):
            i = y * stride + x
            value = convert(load(whole, i) - load(opened, i), np.float32)
            for j in i + stride, i + 2 * stride:
                value = value + convert(load(whole, j) - load(opened, j), np.float32)
            store(line, x, value)
        for x in range(0, width, LANES):
            value = load(line, x) + load(line, x + 1) + load(line, x + 2)
            store(out, y * width + x, value * (1 / 9))


@kernel
def _highest_median(plane: Plane, radius: int, lowest: Plane, out: Plane) -> None:
    (height, width), stride = out.shape, plane.shape[1]
    for y in range(height):
        for x in range(0, width, LANES):
            middle = pointer(plane, (y + radius) * stride + x + radius)
            value = _median(middle, 1, radius, lowest)
            for step in range(stride - 1, stride + 2):
                value = max(value, _median(middle, step, radius, lowest))
            store(out, y * width + x, value)


@helper
def _median(middle: Pointer, step: int, radius: int, lowest: Plane) -> Vector:
    """Insert each value among the `radius` + 1 lowest so far; the last of those is the median.

    Places that too few values remain to move that far are left as they are.
    """
    for seen in range(2 * radius + 1):
        value, place = load(middle, (seen - radius) * step), min(seen, radius)
        held = value if seen <= radius else load(lowest, place * LANES)
        while place > 0 and place >= seen - radius:
            below = load(lowest, (place - 1) * LANES)
            store(lowest, place * LANES, max(below, min(held, value)))
            held, place = below, place - 1
        if place == 0:
            store(lowest, 0, min(held, value))
    return load(lowest, radius * LANES)


@kernel
def _patch_contrast(means: Plane, step: int, out: Plane) -> None:
    (height, width), stride = out.shape, means.shape[1]
    for y in range(height):
        for x in range(0, width, LANES):
            middle = pointer(means, (y + step) * stride + x + step)
            value = _product(middle, step)
            for direction in range(stride - 1, stride + 2):
                value = min(value, _product(middle, direction * step))
            store(out, y * width + x, value)


@helper
def _product(middle: Pointer, offset: int) -> Vector:
    return (load(middle, 0) - load(middle, -offset)) * (load(middle, 0) - load(middle, offset))


@kernel
def _highest_neighbour(means: Plane, step: int, out: Plane) -> None:
    (height, width), stride = out.shape, means.shape[1]
    for y in range(height):
        for x in range(0, width, LANES):
            middle = pointer(means, (y + step) * stride + x + step)
            value = max(load(middle, -step), load(middle, step))
            for offset in range((stride - 1) * step, (stride + 2) * step, step):
                value = max(value, max(load(middle, -offset), load(middle, offset)))
            store(out, y * width + x, value)
