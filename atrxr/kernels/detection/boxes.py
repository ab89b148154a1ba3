"""Sums over squares. Each covers only the positions that its window fits in.

Sums run across the frame only where they are exact. Otherwise each is taken afresh, so that equal
ground gives equal values and one wild pixel spoils only the windows that hold it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..forms import Float64s, Int64s, Plane, Pointer, Vector
from ..jit import inlined, kernel
from ..planes import blank
from ..simd import LANES, convert, full_like, load, load8, pointer, running_total, sqrt, store
from .filters import inside, mirrored

Box = tuple[int, int]
"""A square's side, and its weight."""


def box_sums(image: Plane, margin: int, gain: int, power: int = 1) -> Callable[..., Plane]:
    """Return `sums(reach, *boxes, scale=None)`: the weighted total of some squares' sums.

    It covers the image to a `power` of 1 or 2, reflected `margin` pixels past each side, less
    `reach` pixels. No total may exceed `gain` times the highest value. A NumPy float as `scale`
    multiplies the totals, and lets them have its type; others are exact.
    """
    highest = int(image.max()) ** power if image.dtype.kind == "u" else np.inf
    height, width = image.shape[0] + 2 * margin, image.shape[1] + 2 * margin
    if highest * height * width >= 2**53:
        plane = mirrored(image, margin, np.float64)
        return partial(_afresh, plane if power == 1 else np.square(plane, out=plane))
    table = blank((height + 1, width + 1), np.int32 if highest * gain < 2**31 else np.float64)
    _integrate(mirrored(image, margin), power, table)
    return partial(_from_table, table)


def _afresh(plane: Plane, reach: int, *boxes: Box, scale: np.floating | None = None) -> Plane:
    out, columns = inside(plane, reach), np.empty((len(boxes), plane.shape[1] + LANES))
    _add_up(plane, reach, np.array(sorted(boxes)), float(scale or 1), columns, out)
    return out


def _from_table(table: Plane, reach: int, *boxes: Box, scale: np.floating | None = None) -> Plane:
    out = inside(table[1:, 1:], reach, None if scale is None else scale.dtype)
    _look_up(table, reach, np.array(boxes), 1.0 if scale is None else float(scale), out)
    return out


@kernel
def _add_up(
    plane: Float64s, reach: int, boxes: Int64s, scale: float, columns: Float64s, out: Float64s
) -> None:
    """Sum down the columns, where each box goes on from the smaller one before it; then across."""
    (height, width), stride = out.shape, plane.shape[1]
    for y in range(height):
        for x in range(0, stride, LANES):
            middle = pointer(plane, (y + reach) * stride + x)
            value, done = load(middle, 0), 0
            for i in range(len(boxes)):
                value, done = _widened(value, middle, stride, done, boxes[i, 0]), boxes[i, 0]
                store(columns, i * columns.shape[1] + x, value)
        for x in range(0, width, LANES):
            value = full_like(load(columns, 0), 0)
            for i in range(len(boxes)):
                middle = pointer(columns, i * columns.shape[1] + reach + x)
                value = value + _widened(load(middle, 0), middle, 1, 0, boxes[i, 0]) * boxes[i, 1]
            store(out, y * width + x, value * scale)


@inlined
def _widened(total: Vector, middle: Pointer, step: int, size: int, wider: int) -> Vector:
    for k in range(size // 2 + 1, wider // 2 + 1):
        total = total + load(middle, -k * step) + load(middle, k * step)
    return total


@kernel
def _integrate(plane: Plane, power: int, table: Plane) -> None:
    """The sum of all pixels above and to the left of each corner. What wraps cancels later."""
    (height, width), stride = plane.shape, table.shape[1]
    for x in range(0, stride, LANES):
        store(table, x, 0)
    for y in range(height):
        above, here = pointer(table, y * stride), pointer(table, (y + 1) * stride)
        here[0] = 0
        for x in range(0, width, LANES):
            value = convert(load(plane, y * width + x), table.dtype.type)
            sums = running_total(value * value if power == 2 else value)
            store(here, x + 1, sums + load(above, x + 1) + (here[x] - above[x]))


@kernel
def _look_up(table: Plane, reach: int, boxes: Int64s, scale: float, out: Plane) -> None:
    (height, width), stride = out.shape, table.shape[1]
    for y in range(height):
        for x in range(0, width, LANES):
            middle = pointer(table, (y + reach) * stride + x + reach)
            value = _square(middle, stride, boxes[0, 0]) * boxes[0, 1]
            for i in range(1, len(boxes)):
                value = value + _square(middle, stride, boxes[i, 0]) * boxes[i, 1]
            store(out, y * width + x, convert(value, out.dtype.type) * scale)


@inlined
def _square(middle: Pointer, stride: int, size: int) -> Vector:
    top = pointer(middle, -(size >> 1) * (stride + 1))
    bottom = pointer(top, size * stride)
    return (load(bottom, size) - load(bottom, 0)) - (load(top, size) - load(top, 0))


def standardised(
    box: Plane, ring: Plane, squares: Plane, area: int, count: int, floor: np.floating
) -> Plane:
    """(A box's mean − a ring's) / (the ring's deviation + `floor`), in `floor`'s type.

    The planes are sums over `area` and `count` pixels. Differences come first, and so are exact.
    """
    out = blank(box.shape, floor.dtype)
    _standardise(box, ring, squares, float(area), float(count), floor, out)
    return out


@kernel
def _standardise(
    box: Plane,
    ring: Plane,
    squares: Plane,
    area: float,
    count: float,
    floor: np.floating,
    out: Plane,
) -> None:
    real = type(floor)
    for i in range(0, box.size, 8):
        around = convert(load8(ring, i), np.float64)
        excess = convert(load8(box, i), np.float64) * count - around * area
        variance = convert(load8(squares, i), np.float64) * count - around * around
        deviation = sqrt(max(convert(variance, real), 0)) + floor * count
        store(out, i, convert(excess, real) / (deviation * area))
