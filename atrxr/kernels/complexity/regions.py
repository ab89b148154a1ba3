"""Size, contrast and edge strength of all regions of a frame, in two passes."""

from typing import NamedTuple

import numpy as np

from ..forms import Bitmap, Float32s, Float64s, Int32s, Plane, Pointer, Vector
from ..jit import helper, kernel
from ..planes import ring, turn
from ..runs import Runs, append_bits, paint
from ..simd import (
    LANES,
    absolute,
    bits,
    convert,
    first,
    load,
    load4,
    load8,
    load_column,
    pointer,
    store,
    total,
    where,
)


class Measures(NamedTuple):
    """One value per region, for labels 1 to N. All but the area are in gray levels."""

    area: Float64s
    contrast: Float64s
    edge: Float64s
    similarity: Float64s


def add_up(gray: Plane, runs: Runs) -> Float64s:
    """A row for each label from 0: its area, and its sum in a `padded` frame."""
    return _add_up(gray, runs.starts, runs.labels, runs.regions)


def measure(runs: Runs, sums: Float64s, strength: Float32s) -> Measures:
    """Measure regions, with `sums` from `add_up` and `strength` from `edge_strength`."""
    return Measures(*_measure(runs.begins, runs.labels, sums, strength))


@kernel
def _add_up(gray: Plane, starts: Int32s, labels: Int32s, count: int) -> Float64s:
    sums = np.zeros((count + 1, 2))
    for run in range(len(labels)):
        start, stop = pointer(starts, run)[0], pointer(starts, run)[1]
        region = pointer(sums, 2 * labels[run])
        region[0] += stop - start
        while stop - start > LANES:
            region[1] += total(load(gray, start))
            start += LANES
        region[1] += total(where(first(stop - start), load(gray, start), 0))
    return sums


@kernel
def add_groups(sums: Float64s, group: Int32s, count: int) -> Float64s:
    """What `add_up` would give for the `count` regions that are `merged` by `group`."""
    merged = np.zeros((count + 1, 2))
    for label in range(len(group)):
        region = pointer(merged, 2 * group[label])
        region[0], region[1] = region[0] + sums[label, 0], region[1] + sums[label, 1]
    return merged


@kernel
def _measure(begins: Bitmap, labels: Int32s, bodies: Float64s, strength: Float32s) -> Float64s:
    count = len(bodies) - 1
    result, means = np.empty((4, count)), np.zeros(count + 1, np.float32)
    centre = bodies[1, 1] / bodies[1, 0] if count else 0  # single precision needs one
    for i in range(count):
        area, amount = pointer(bodies, 2 * i)[2], pointer(bodies, 2 * i)[3]
        result[0, i], pointer(means, 1)[i] = area, amount / area - centre
    by_run = np.empty(len(labels) + 8, np.float32)
    for run in range(len(labels)):
        by_run[run] = pointer(means, 0)[labels[run]]
    sums = _borders(begins, labels, by_run, count, strength)
    for i in range(count):
        region = pointer(sums, 4 * i + 4)
        contrast, edge = region[0] / max(region[1], 1), region[2] / max(region[3], 1)
        result[1, i], result[2, i] = contrast, edge
        result[3, i] = np.sqrt(contrast * contrast + edge * edge)
    return result


@helper
def _borders(
    begins: Bitmap, labels: Int32s, means: Float32s, count: int, strength: Float32s
) -> Float64s:
    """Each region's `_shares`: sum down the columns, and hand in a sum where its region ends.

    Only the rows around the current one are painted, with their runs' `labels` and `means`.
    """
    (height, width), sums = strength.shape, np.zeros((count + 1, 4))
    rows, levels = ring(4, width, np.int32(0)), ring(3, width, np.float32(0))
    columns, ends = ring(4, width, np.float32(0)), ring(1, width, np.int32(0))
    run, n, bitmap = 0, rows.shape[1], pointer(begins, 0)
    for y in range(-1, height):
        near = turn(rows, y - 2), turn(rows, y - 1), turn(rows, y), turn(rows, y + 1)
        level = turn(levels, y - 1), turn(levels, y), turn(levels, y + 1)
        painted = width * (y + 1 < height)
        paint(bitmap, (y + 1) * width, painted, pointer(means, run), level[2])
        run += paint(bitmap, (y + 1) * width, painted, pointer(labels, run), near[3])
        for x in range(painted, width + 8):
            near[3][x] = 0
        if y < 0:
            continue
        edge, found = pointer(strength, y * width), 0
        for x in range(0, width, 8):
            own = load8(near[2], x)
            goes_on, shares = load8(near[1], x) == own, _shares(near, level, edge, x)
            for k in range(4):
                store(columns, k * n + x, where(goes_on, load8(columns, k * n + x), 0) + shares[k])
            found = append_bits(ends, found, bits(load8(near[3], x) != own), x, 8)
        for i in range(found):
            x = ends[0, i]
            region, column = pointer(sums, 4 * near[2][x]), load_column(columns, x, n)
            store(region, 0, load4(region, 0) + convert(column, np.float64))
    return sums


@helper
def _shares(
    near: tuple[Pointer, ...], level: tuple[Pointer, ...], edge: Pointer, x: int
) -> tuple[Vector, ...]:
    """What 8 pixels add to their regions' contrast, outer boundary, edge and inner boundary.

    A pixel of the outer boundary counts once: for the first of its left, right, upper and lower
    neighbours that is in the region.
    """
    higher, above, row, below = near
    own, mean = load8(row, x), load8(level[1], x)
    right, left = _foreign(row, x + 1, own), _foreign(row, x - 1, own)
    down, up = _foreign(below, x, own), _foreign(above, x, own)
    inner = right | left | down | up
    left = left & (load8(row, x - 2) != own)
    down = down & (load8(below, x - 1) != own) & (load8(below, x + 1) != own)
    up = up & (load8(above, x - 1) != own) & (load8(above, x + 1) != own)
    up = up & (load8(higher, x) != own)
    across = _step(right, mean, level[1], x + 1) + _step(left, mean, level[1], x - 1)
    upright = _step(down, mean, level[2], x) + _step(up, mean, level[0], x)
    outer = convert(right, np.int32) + convert(left, np.int32)
    outer = outer + convert(down, np.int32) + convert(up, np.int32)
    return (
        across + upright,
        convert(outer, np.float32),
        where(inner, load8(edge, x), 0),
        convert(inner, np.float32),
    )


@helper
def _foreign(row: Pointer, x: int, own: Vector) -> Vector:
    return (load8(row, x) != own) & (load8(row, x) != 0)


@helper
def _step(counts: Vector, mean: Vector, others: Pointer, x: int) -> Vector:
    return where(counts, absolute(mean - load8(others, x)), 0)
