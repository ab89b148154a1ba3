"""Peters & Strickland's split-and-merge segmentation.

Regions that are still too large wait on a stack as linked lists of runs. Each is painted into its
box, filtered, and cut into pieces.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .components import TABLES, carve, find_runs, join_runs
from .jit import helper, kernel
from .morphology import Box, close_open, disk_columns
from .pieces import (
    HEAD,
    LEFT,
    NEXT,
    NO_RUNS,
    PIECE,
    RIGHT,
    RUN,
    TOP,
    USED,
    collect,
    extent,
    file_runs,
    keep_large,
    record_runs,
)
from .planes import scratch
from .runs import MAX_SIZE, Runs
from .simd import (
    LANES,
    bits,
    convert,
    count_bits,
    first,
    load,
    load8,
    lowest,
    masked,
    pointer,
    store,
    total,
    where,
)

FIRST_ROOM = RUN  # for runs, per pixel; too little only for very deep, very noisy splits
MASKS = np.repeat(np.array([255, 0], np.uint8), LANES)
STEPS = LANES * np.arange(8, dtype=np.int32)


def split(gray: NDArray[Any], seeds: Runs, scale: int, connected: bool = True) -> Runs:
    """Segment a `padded` frame from the regions of `seeds`, and label the result in raster order.

    If the seeds are not `connected`, there is only one, and the start is its 4-connected pieces.
    """
    height, width = gray.shape
    radius = scale // 2
    size = (height * (width + radius + 1) // LANES + 4) * LANES
    margin = ((radius + 1) * (width + radius) // LANES + 2) * LANES
    if size >= MAX_SIZE:
        raise ValueError(
            f"a frame of {width}×{height} is too large to segment; crop it or use window="
        )
    found, room = None, FIRST_ROOM
    while found is None:
        planes = scratch(5 * (size + 2 * margin), gray.dtype).reshape(5, -1)
        planes[:2], planes[4] = -np.inf if gray.dtype.kind == "f" else 0, 0
        tables = scratch((TABLES + 1 + PIECE + room) * size, np.int32).reshape(-1, size)
        found = _split(
            gray, seeds.starts, seeds.labels, seeds.regions, connected,
            disk_columns(scale), planes, planes[4].view(np.uint8), margin, tables,
        )  # fmt: skip
        room *= 2
    return Runs(found[0], found[1], found[2], found[3], height, width)


@kernel
def _split(
    image: Any,
    starts: Any,
    seeds: Any,
    count: int,
    connected: bool,
    disk: Any,
    planes: Any,
    state: Any,
    margin: int,
    tables: Any,
) -> Any:
    """Returns None if the runs outgrow their room."""
    n, tables[TABLES] = tables.shape[1], 0
    work, marks = carve(tables, n), pointer(tables, TABLES * n)
    waiting, pool = pointer(marks, n), pointer(marks, (1 + PIECE) * n)
    room = min(tables.size - (TABLES + 1 + PIECE) * n, 2**31 - 1) - 8 * RUN
    gray, n = pointer(planes, margin), planes.shape[1]
    other, column, spread = pointer(gray, n), pointer(gray, 2 * n), pointer(gray, 3 * n)
    inside, width, radius = pointer(state, margin), image.shape[1], len(disk) - 1
    pitch = 3 * (2 * radius + 1)

    top = left = depth = used = marked = 0
    stride, runs, count = width, len(seeds), count + 1
    for i in range(runs):
        work.first[i], work.length[i] = starts[i], pointer(starts, 1)[i] - starts[i]
        work.tree[i] = seeds[i]
    for i in range(count):
        work.piece[i] = i
    while used + RUN * runs <= room:
        pieces = pointer(waiting, PIECE * depth)
        record_runs(work, runs, stride, top, left, width, pointer(pool, used))
        file_runs(work, runs, pieces, count, pool, used, marks, marked)
        if not marked:
            store(pieces, 0, load8(NO_RUNS, 0))  # what lies outside the seeds is no region
        depth += keep_large(pieces, count, pitch * connected, used + RUN * runs) - 1
        marked += count
        if depth < 0:
            return collect(marks, image.size, marked, work)

        region = pointer(waiting, PIECE * depth)
        top, left, used = region[TOP], region[LEFT], region[USED]
        stride = extent(region)[1] + radius
        area = _paint(region, pool, pointer(image, 0), width, gray, inside, stride)
        n = _list_vectors(region, pool, stride, radius, work.vectors)
        box = Box(gray, other, column, spread, inside, stride, work.vectors, n)
        if connected:
            close_open(box, pointer(disk, 0), radius)
            if not _threshold(box, area):
                _chequer(region, pool, box, pitch)
        runs, connected = find_runs(inside, n, stride, work), True
        _wipe(box)
        count = join_runs(runs, stride, work)
    return None


@helper
def _paint(
    region: Any, pool: Any, image: Any, width: int, gray: Any, inside: Any, stride: int
) -> int:
    """Copy a region into its blank box, and return its area."""
    area, at, corner = 0, region[HEAD], region[TOP] * stride + region[LEFT]
    gray, inside = pointer(gray, -corner), pointer(inside, -corner)
    while at >= 0:
        run = pointer(pool, at)
        y, x, length, at = run[TOP], run[LEFT], -run[RIGHT] - run[LEFT], run[NEXT]
        source, target = y * width + x, y * stride + x
        area += length
        while length > LANES:
            store(gray, target, load(image, source))
            store(inside, target, 255)
            source, target, length = source + LANES, target + LANES, length - LANES
        mask = load(MASKS, LANES - length)
        store(gray, target, masked(load(image, source), mask))
        store(inside, target, mask)
    return area


@helper
def _list_vectors(region: Any, pool: Any, stride: int, radius: int, vectors: Any) -> int:
    """List the vectors within a radius of the region's runs, or all those of a narrow box."""
    if stride <= 2 * LANES:
        listed = _list_span(vectors, 0, 0, stride * extent(region)[0])
    else:
        listed, reached, at = 0, 0, region[HEAD]
        while at >= 0:
            run = pointer(pool, at)
            row = (run[TOP] - region[TOP]) * stride - region[LEFT]
            start = max((row + run[LEFT] - radius) & -LANES, reached)
            reached, at = (row - run[RIGHT] + radius + LANES - 1) & -LANES, run[NEXT]
            listed = _list_span(vectors, listed, start, reached)
    vectors[listed] = 0
    return listed


@helper
def _list_span(vectors: Any, listed: int, start: int, stop: int) -> int:
    end = listed + ((stop - start + LANES - 1) >> 5)
    while True:
        store(vectors, listed, load8(STEPS, 0) + start)
        listed, start = listed + 8, start + 8 * LANES
        if listed >= end:
            return end


@helper
def _threshold(box: Box, area: int) -> bool:
    """Set `inside` to 254 above the region's mean, and say whether both sides have pixels."""
    gray, inside = box.gray, box.inside
    amount = high = 0
    for k in range(box.n_vectors):
        i = box.vectors[k]
        amount += total(where(load(gray, i) != lowest(gray), load(gray, i), 0))
    box.spread[0] = mean = amount / area
    level = box.spread[0]  # as a pixel: rounded down for integers, either way for float32
    for k in range(box.n_vectors):
        i = box.vectors[k]
        above = load(gray, i) >= level if level > mean else load(gray, i) > level
        store(inside, i, load(inside, i) - convert(above, np.uint8))
        high += count_bits(bits(above))
    return 0 < high < area


@helper
def _chequer(region: Any, pool: Any, box: Box, pitch: int) -> None:
    """Set `inside` to 1 and 2 like a chessboard, whose pieces are those of the frame's grid."""
    at, corner = region[HEAD], region[TOP] * box.stride + region[LEFT]
    while at >= 0:
        run = pointer(pool, at)
        row, x, at = pointer(box.inside, run[TOP] * box.stride - corner), run[LEFT], run[NEXT]
        cell = np.uint32(x) // np.uint32(pitch)
        colour = (cell + np.uint32(run[TOP]) // np.uint32(pitch)) & 1
        while x < -run[RIGHT]:
            end = min(np.int64(cell + 1) * pitch, -run[RIGHT], x + LANES)
            store(row, x, where(first(end - x), 1 + colour, load(box.inside, -LANES)))
            x, step = end, end == (cell + 1) * pitch
            cell, colour = np.uint32(cell + step), colour ^ step


@helper
def _wipe(box: Box) -> None:
    for k in range(box.n_vectors):
        i = box.vectors[k]
        store(box.gray, i, lowest(box.gray))
        store(box.other, i, lowest(box.gray))
        store(box.inside, i, 0)
