"""A response's blobs at every threshold, matched to targets by their centroids, in one pass.

Pixels join a union-find forest from the highest threshold down, so each is visited once however
many thresholds there are.
"""

import numpy as np

from ..forest import find_root, join
from ..forms import Float64s, Indices, Int32s, Int64s, Mask, Plane
from ..jit import helper, kernel

AREA, ROWS, COLUMNS = range(3)
CELL = 8.0  # pixels, at least
PEAK, TOP, LEFT, BOTTOM, RIGHT, SIZE, ROW, COLUMN, TARGET = range(9)


def match_blobs(
    response: Plane,
    thresholds: Float64s,
    centres: Float64s,
    distance: float,
    excused: Mask | None = None,
) -> tuple[Mask, Int64s, Int64s]:
    """Count the 8-connected blobs of `response > threshold`, for ascending thresholds.

    Each of the (row, column) `centres` in turn takes the first blob in raster order that is still
    free and whose centroid is nearer than `distance`. NaN is never above a threshold.

    Returns whether each centre is matched, as (centre, threshold), and the number and the total
    area of the blobs that are left, but for those whose centroid is on an `excused` pixel.
    """
    order, ends = _by_level(np.require(response, requirements=("C", "W")), thresholds)
    return _grow(response.shape, order, ends, centres, distance, excused)[:3]


def list_blobs(
    response: Plane, pixels: Indices, centres: Float64s, distance: float
) -> tuple[Float64s, Indices]:
    """The blobs that some ascending flat `pixels` form, matched as by `match_blobs`.

    Returns a row for each in raster order, from `PEAK` to `TARGET` (the number of its centre, or
    -1), and the blob of each pixel.
    """
    width = response.shape[1]
    order = (pixels + 2 * (pixels // width) + width + 3).astype(np.int32)
    *_, parent, taken = _grow(response.shape, order, np.array([order.size]), centres, distance)
    return _describe(order, response.take(pixels).astype(float), parent, width, taken)


def _grow(
    shape: tuple[int, ...],
    order: Int32s,
    ends: Int64s,
    centres: Float64s,
    distance: float,
    excused: Mask | None = None,
) -> tuple[Mask, Int64s, Int64s, Int32s, Int32s]:
    """The counts at each level; and at the last, the forest and the root that each centre took."""
    found, taken = np.zeros((len(centres), len(ends)), bool), np.zeros(len(centres), np.int32)
    blobs, pixels = np.zeros((2, len(ends)), np.int64)
    parent = np.zeros((shape[0] + 2) * (shape[1] + 2), np.int32)
    excused = np.empty((0, 0), bool) if excused is None else excused
    outputs = found, blobs, pixels, parent, taken
    _match(order, ends, shape[1], np.ascontiguousarray(centres), float(distance), excused, *outputs)
    return outputs


@kernel
def _describe(
    order: Int32s, values: Float64s, parent: Int32s, width: int, taken: Int32s
) -> tuple[Float64s, Indices]:
    """A root comes before the rest of its blob, and then notes the blob's number as ~number."""
    count = 0
    for i in order:
        count += parent[i] == i
    blobs, numbers, count = np.zeros((count, TARGET + 1)), np.empty(order.size, np.intp), 0
    for n, i in enumerate(order):
        y, x = i // (width + 2) - 1, i % (width + 2) - 1
        if parent[i] == i:
            blob = blobs[count]
            blob[PEAK], blob[TOP], blob[LEFT], blob[TARGET] = values[n], y, x, -1
            parent[i], count = ~count, count + 1
        else:
            parent[i] = parent[parent[i]]
        numbers[n] = ~parent[i]
        blob = blobs[numbers[n]]
        blob[PEAK], blob[LEFT] = max(blob[PEAK], values[n]), min(blob[LEFT], x)
        blob[BOTTOM], blob[RIGHT], blob[SIZE] = y + 1, max(blob[RIGHT], x + 1), blob[SIZE] + 1
        blob[ROW], blob[COLUMN] = blob[ROW] + y, blob[COLUMN] + x
    for blob in blobs:
        blob[ROW], blob[COLUMN] = blob[ROW] / blob[SIZE], blob[COLUMN] / blob[SIZE]
    for target, root in enumerate(taken):
        if root:
            blobs[~parent[root], TARGET] = target
    return blobs, numbers


@kernel
def first_of_each(positions: Indices, width: int) -> Indices:
    """Of ascending flat positions in rows of `width`, the first of each 8-connected group."""
    firsts, starts, stops = np.empty((3, len(positions)), np.int64)
    count = row = 0
    for position in positions:  # as runs, in rows that are one longer so that none wraps
        while position >= (row + 1) * width:
            row += 1
        if not count or stops[count - 1] != position + row:
            firsts[count], starts[count], count = position, position + row, count + 1
        stops[count - 1] = position + row + 1
    parent, above = np.arange(count), 0
    for i in range(count):
        while stops[above] < starts[i] - width - 1:
            above += 1
        other = above
        while other < i and starts[other] <= stops[i] - width - 1:
            join(parent, i, other)
            other += 1
    return firsts[:count][parent == np.arange(count)]


@kernel
def _by_level(response: Plane, thresholds: Float64s) -> tuple[Int32s, Int64s]:
    """Positions in a plane with a border of 1, highest level first, and each level's end."""
    (height, width), count = response.shape, len(thresholds)
    depth, ends = np.zeros((height, width), np.int32), np.zeros(count + 2, np.int64)
    for y in range(height):
        row, passed = response[y], depth[y]
        for threshold in thresholds:
            above = np.int32(0)
            for x in range(width):
                step = np.int32(row[x] > threshold)
                passed[x] += step
                above |= step
            if not above:
                break
        for x in range(width):
            ends[count - passed[x] + 1] += 1
    for level in range(count):
        ends[level + 1] += ends[level]
    order = np.empty(height * width, np.int32)
    for y in range(height):
        for x in range(width):
            level = count - depth[y, x]
            order[ends[level]] = (y + 1) * (width + 2) + x + 1
            ends[level] += 1
    return order, ends[:count]


@kernel
def _match(
    order: Int32s,
    ends: Int64s,
    width: int,
    centres: Float64s,
    distance: float,
    excused: Mask,
    found: Mask,
    blobs: Int64s,
    pixels: Int64s,
    parent: Int32s,
    taken: Int32s,
) -> None:
    """`parent` is 0 where a pixel is off. A blob's root is its first pixel in raster order.

    At each level the blobs are listed by the square cell that holds their centroid.
    """
    stride, side = width + 2, max(2 * distance, CELL)
    start = count = 0
    sums, roots = np.empty((parent.size, 3), np.int64), np.empty(order.size, np.int32)
    heads = np.empty((int(parent.size // stride / side) + 2, int(width / side) + 2), np.int32)
    following, centroids = np.empty(order.size, np.int32), np.empty((order.size, 2))
    for level, end in enumerate(ends):
        for i in order[start:end]:
            roots[count] = i
            count += _add(i, stride, parent, sums) == i
        start, kept, heads[:] = end, 0, -1
        for root in roots[:count]:
            if parent[root] == root:
                area = sums[root, AREA]
                row, column = sums[root, ROWS] / area, sums[root, COLUMNS] / area
                cell = int(row / side), int(column / side)
                roots[kept], centroids[kept, 0], centroids[kept, 1] = root, row, column
                following[kept], heads[cell], kept = heads[cell], kept, kept + 1
        count, t = kept, len(ends) - 1 - level
        blobs[t], pixels[t] = count, end
        for target in range(len(centres) if count else 0):
            y, x, best = centres[target, 0], centres[target, 1], -1
            top, left = int(max(y - distance, 0) / side), int(max(x - distance, 0) / side)
            for corner in range(4):
                j = heads[top + corner // 2, left + corner % 2]
                while j >= 0:
                    gap = np.sqrt((centroids[j, 0] - y) ** 2 + (centroids[j, 1] - x) ** 2)
                    if gap < distance and (best < 0 or roots[j] < roots[best]):
                        best = j
                    j = following[j]
            taken[target] = roots[best] if best >= 0 else 0
            if best >= 0:
                found[target, t], centroids[best, 0] = True, np.inf
                blobs[t] -= 1
                pixels[t] -= sums[roots[best], AREA]
        for j in range(count if excused.size else 0):
            y, x = centroids[j, 0], centroids[j, 1]
            if y < np.inf and excused[int(y + 0.5), int(x + 0.5)]:
                blobs[t] -= 1
                pixels[t] -= sums[roots[j], AREA]


@helper
def _add(i: int, stride: int, parent: Int32s, sums: Int64s) -> int:
    """Turn a pixel on, join it to its neighbours, and return its root."""
    row, column = divmod(np.uint32(i), np.uint32(stride))
    parent[i], sums[i, AREA], sums[i, ROWS], sums[i, COLUMNS] = i, 1, row - 1, column - 1
    root = i
    for step in -stride - 1, -stride, -stride + 1, -1, 1, stride - 1, stride, stride + 1:
        other = parent[i + step]
        if other == 0 or other == root:
            continue
        other = find_root(parent, other)
        if other != root:
            root, other = min(root, other), max(root, other)
            parent[other] = root
            for which in range(3):
                sums[root, which] += sums[other, which]
        parent[i + step] = parent[i] = root
    return root
