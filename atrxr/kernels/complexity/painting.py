"""One region, copied out of the frame into planes of its own."""

from typing import NamedTuple

import numpy as np

from ..forms import Pointer
from ..jit import helper
from ..runs import ahead
from ..simd import LANES, load, load8, lowest, masked, pointer, store
from .pieces import LEFT, TOP, extent, runs_of

MASKS = np.repeat(np.array([255, 0], np.uint8), LANES)
STEPS = LANES * np.arange(8, dtype=np.int32)


class Box(NamedTuple):
    """A region's bounding box in flat planes, with a margin before and after them.

    Pixels outside the region hold the lowest value, which no dilation sees. Only the listed vectors
    are worked on, so a thin region costs its length and not its box. Where the list jumps, the
    vectors are still treated as neighbours: that spoils only pixels that are outside the region.
    """

    gray: Pointer
    other: Pointer  # a second plane like `gray`
    column: Pointer  # scratch
    spread: Pointer  # scratch
    inside: Pointer  # uint8: 255 on the region, else 0
    stride: int  # the box's width, and the disk's radius of padding
    vectors: Pointer  # positions of the vectors within a radius of the region, and one spare entry
    n_vectors: int


@helper
def paint_region(
    region: Pointer,
    pool: Pointer,
    image: Pointer,
    width: int,
    gray: Pointer,
    inside: Pointer,
    stride: int,
) -> int:
    """Copy a region into its blank box, and return its area."""
    area, corner = 0, region[TOP] * stride + region[LEFT]
    gray, inside = pointer(gray, -corner), pointer(inside, -corner)
    for y, x, end in runs_of(region, pool):
        source, target, length = y * width + x, y * stride + x, end - x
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
def list_vectors(region: Pointer, pool: Pointer, stride: int, radius: int, vectors: Pointer) -> int:
    """List the vectors within a radius of the region's runs, or all those of a narrow box."""
    if stride <= 2 * LANES:
        listed = _list_span(vectors, 0, 0, stride * extent(region)[0])
    else:
        listed, reached, corner = 0, 0, region[TOP] * stride + region[LEFT]
        for y, x, end in runs_of(region, pool):
            start = max((y * stride + x - corner - radius) & -LANES, reached)
            reached = (y * stride + end - corner + radius + LANES - 1) & -LANES
            listed = _list_span(vectors, listed, start, reached)
    vectors[listed] = 0
    return listed


@helper
def _list_span(vectors: Pointer, listed: int, start: int, stop: int) -> int:
    end = listed + ((stop - start + LANES - 1) >> 5)
    while True:
        store(vectors, listed, load8(STEPS, 0) + start)
        listed, start = listed + 8, start + 8 * LANES
        if listed >= end:
            return end


@helper
def wipe(box: Box) -> None:
    """Leave the planes blank for the next region."""
    for i in ahead(box.vectors, box.n_vectors):
        store(box.gray, i, lowest(box.gray))
        store(box.other, i, lowest(box.gray))
        store(box.inside, i, 0)
