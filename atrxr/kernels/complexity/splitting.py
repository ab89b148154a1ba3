"""Peters & Strickland's split-and-merge segmentation.

Regions that are still too large wait on a stack as linked lists of runs. Each is painted into its
box, filtered, and cut into pieces. Nested scales are one recursion, in which a region takes the
disk of the largest scale that it is too large for.
"""

from functools import lru_cache

import numpy as np

from ..forms import Bytes, Int32s, Int64s, Mask, Plane, Pointer
from ..jit import helper, kernel
from ..planes import scratch
from ..runs import MAX_SIZE, Runs, ahead, as_one, as_runs, merged
from ..simd import (
    LANES,
    bits,
    convert,
    count_bits,
    load,
    load8,
    lowest,
    pointer,
    store,
    total,
    where,
)
from .components import TABLES, carve, find_runs, join_runs
from .morphology import close_open, disk_columns
from .painting import MASKS, Box, list_vectors, paint_region, wipe
from .pieces import (
    LEFT,
    MARK,
    NO_RUNS,
    PIECE,
    RUN,
    TOP,
    USED,
    Collected,
    collect,
    extent,
    file_runs,
    keep_large,
    record_runs,
    runs_of,
)

FIRST_ROOM = RUN  # for runs, per pixel; too little only for very deep, very noisy splits


def split(gray: Plane, valid: Mask | None, scales: tuple[int, ...]) -> list[Runs]:
    """Segment a `padded` frame at nested scales, largest first. Labels are in raster order."""
    height, width = gray.shape
    radius = scales[0] // 2
    size = (height * (width + radius + 1) // LANES + 4) * LANES
    margin = ((radius + 1) * (width + radius) // LANES + 2) * LANES
    if size >= MAX_SIZE:
        raise ValueError(
            f"a frame of {width}×{height} is too large to segment; crop it or use window="
        )
    seeds = as_one(height, width) if valid is None else as_runs(valid, 1)
    found, room = None, FIRST_ROOM
    while found is None:
        planes = scratch(5 * (size + 2 * margin), gray.dtype).reshape(5, -1)
        planes[:2] = -np.inf if gray.dtype.kind == "f" else 0
        planes[4] = 0
        tables = scratch((TABLES + 1 + PIECE + room) * size, np.int32).reshape(-1, size)
        found = _split(
            gray, seeds.starts, seeds.labels, valid is None, np.array(scales), disk_columns(scales),
            _boards(max(height, width), scales), planes, planes[4].view(np.uint8), margin, tables,
        )  # fmt: skip
        room *= 2
    starts, begins, labels, count, groups = found
    finest = Runs(starts, begins, labels, count, height, width)
    return [*(merged(finest, group) for group in groups), finest]


@kernel
def _split(
    image: Plane,
    starts: Int32s,
    valid: Int32s,
    connected: bool,
    scales: Int64s,
    disks: Int64s,
    boards: Bytes,
    planes: Plane,
    state: Bytes,
    margin: int,
    tables: Int32s,
) -> Collected | None:
    """Start from runs that are `valid` or not. Returns None if the runs outgrow their room.

    Unless the valid ones are known to be `connected`, the first cut only finds their pieces.
    """
    n = tables.shape[1]
    tables[TABLES] = 0  # the marks
    work, marks = carve(tables, n), pointer(tables, TABLES * n)
    waiting, pool = pointer(marks, n), pointer(marks, (1 + PIECE) * n)
    room = min(tables.size - (TABLES + 1 + PIECE) * n, 2**31 - 1) - 4 * RUN
    parents = np.empty((2 * n, 2), np.int32)
    gray, n = pointer(planes, margin), planes.shape[1]
    other, column, spread = pointer(gray, n), pointer(gray, 2 * n), pointer(gray, 3 * n)
    inside, width = pointer(state, margin), image.shape[1]

    top = left = depth = used = marked = 0
    stride, runs, count, parent = width, len(valid), 2, (0, MAX_SIZE)
    work.piece[0], work.piece[1] = 0, 1
    for i in range(runs):
        work.first[i], work.length[i] = starts[i], pointer(starts, 1)[i] - starts[i]
        work.tree[i] = valid[i]
    while used + RUN * runs <= room:
        pieces = pointer(waiting, PIECE * depth)
        record_runs(work, runs, stride, top, left, width, pointer(pool, used))
        file_runs(work, runs, pieces, count, pool, used, marks, marked)
        if not marked:
            store(pieces, 0, load8(NO_RUNS, 0))  # the pixels that are not valid are no region
        pitch, used = 3 * scales[-1] * connected, used + RUN * runs
        depth += keep_large(pieces, count, pitch, used, marked, pointer(parents, 0), parent) - 1
        marked += count
        if depth < 0:
            return collect(marks, image.size, parents[: marked + 1], 3 * scales[:-1], work)

        region = pointer(waiting, PIECE * depth)
        top, left, used = region[TOP], region[LEFT], region[USED]
        side, level = max(extent(region)), 0
        for i in range(len(scales) - 1):
            level += side <= 3 * scales[i]
        radius, parent = scales[level] // 2, (region[MARK], side if connected else MAX_SIZE)
        stride = extent(region)[1] + radius
        area = paint_region(region, pool, pointer(image, 0), width, gray, inside, stride)
        n = list_vectors(region, pool, stride, radius, work.vectors)
        box = Box(gray, other, column, spread, inside, stride, work.vectors, n)
        if connected:
            close_open(box, pointer(disks, level * disks.shape[1]), radius)
            if not _threshold(box, area):
                board = pointer(boards, level * boards.shape[1])
                _chequer(region, pool, box, board, 3 * scales[level])
        runs, connected = find_runs(inside, n, stride, work), True
        wipe(box)
        count = join_runs(runs, stride, work)
    return None


@helper
def _threshold(box: Box, area: int) -> bool:
    """Set `inside` to 254 above the region's mean, and say whether both sides have pixels."""
    gray, inside = box.gray, box.inside
    amount = high = 0
    for i in ahead(box.vectors, box.n_vectors):
        amount += total(where(load(gray, i) != lowest(gray), load(gray, i), 0))
    box.spread[0] = mean = amount / area
    level = box.spread[0]  # as a pixel: rounded down for integers, either way for float32
    for i in ahead(box.vectors, box.n_vectors):
        above = load(gray, i) >= level if level > mean else load(gray, i) > level
        store(inside, i, load(inside, i) - convert(above, np.uint8))
        high += count_bits(bits(above))
    return 0 < high < area


@helper
def _chequer(region: Pointer, pool: Pointer, box: Box, board: Pointer, pitch: int) -> None:
    """Set `inside` to 1 and 2 like a chessboard, whose pieces are those of the frame's grid."""
    corner = region[TOP] * box.stride + region[LEFT]
    for y, x, end in runs_of(region, pool):
        row = pointer(box.inside, y * box.stride - corner)
        colours = pointer(board, pitch * (board[y] - 1))
        while x < end:
            store(row, x, load(colours, x) & load(MASKS, max(x + LANES - end, 0)))
            x += LANES


@lru_cache(8)
def _boards(side: int, scales: tuple[int, ...]) -> Bytes:
    """For each scale, a row of its chessboard."""
    places = np.arange(side + 3 * scales[0] + LANES)
    return np.array([1 + places // (3 * scale) % 2 for scale in scales], np.uint8)
