"""Measurements in and around many small shapes, each at the cost of its own pixels.

A shape is a row (top, left, height, width, start) of `boxes`. From `start` on, `zones` holds its
box and a margin of half its size, with flags that say which zones each pixel is in.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..forms import Bytes, Float64s, Int64s, Mask, Pointer
from ..jit import helper, kernel
from ..simd import pointer

OWN, BOX, HALO, RING = 1, 2, 4, 8
"""The mask; its bounding box; the mask's 8-neighbours; the margin around the box."""


class Shapes(NamedTuple):
    boxes: Int64s
    zones: Bytes

    @property
    def sizes(self) -> Int64s:
        return self.boxes[:, 2:4]


class Moments(NamedTuple):
    """One value per shape. All but `n` are NaN for an empty zone."""

    n: Float64s
    mean: Float64s
    std: Float64s
    peak: Float64s


def draw(boxes: ArrayLike, masks: Mask | None = None) -> Shapes:
    """Shapes from rows of (top, left, height, width), and their flat masks unless they are full."""
    sizes = np.asarray(boxes)[:, 2:]
    masks = np.ones(sizes[:, 0] @ sizes[:, 1], bool) if masks is None else masks
    areas = (sizes + 2 * ((sizes + 1) // 2)).prod(axis=1)
    rows = np.column_stack([boxes, areas.cumsum() - areas]).astype(np.int64, order="C")
    shapes = Shapes(rows, np.full(areas.sum(), RING, np.uint8))
    _draw(*shapes, masks.view(np.uint8))
    return shapes


def rectangles(tops: ArrayLike, lefts: ArrayLike, size: tuple[int, ...]) -> Shapes:
    """Full boxes of one size, at as many `tops` as `lefts`. They share their zones."""
    one = draw([(0, 0, *size)])
    boxes = one.boxes.repeat(np.size(tops), axis=0)
    boxes[:, 0], boxes[:, 1] = tops, lefts
    return Shapes(boxes, one.zones)


@helper
def flags(box: Pointer, zones: Bytes, y: int) -> Pointer:
    """A shape's flags in row `y`, to be indexed by the frame's columns."""
    dy, dx = (box[2] + 1) // 2, (box[3] + 1) // 2
    return pointer(zones, box[4] + (y - box[0] + dy) * (box[3] + 2 * dx) + dx - box[1])


@helper
def extent(box: Pointer, zone: int, shape: tuple[int, int]) -> tuple[int, int, int, int]:
    """The top, left, bottom and right of a zone within the frame."""
    dy = dx = 1 if zone & HALO else 0
    if zone & RING:
        dy, dx = (box[2] + 1) // 2, (box[3] + 1) // 2
    bottom, right = min(box[0] + box[2] + dy, shape[0]), min(box[1] + box[3] + dx, shape[1])
    return max(box[0] - dy, 0), max(box[1] - dx, 0), bottom, right


@kernel
def _draw(boxes: Int64s, zones: Bytes, masks: Bytes) -> None:
    pixel = 0
    for i in range(len(boxes)):
        box = pointer(boxes, 5 * i)
        top, left, bottom, right = box[0], box[1], box[0] + box[2], box[1] + box[3]
        for y in range(top, bottom):
            mask = pointer(masks, pixel)
            for near in range(y - 1, y + 2):
                for dx in range(-1, 2):
                    row = pointer(flags(box, zones, near), left + dx)
                    for x in range(box[3]):
                        row[x] |= HALO * mask[x]
            pixel += box[3]
        pixel -= box[2] * box[3]
        for y in range(top, bottom):
            row = flags(box, zones, y)
            for x in range(left, right):
                row[x] = BOX | (OWN if masks[pixel] else row[x] & HALO)
                pixel += 1


def moments(values: Float64s, used: Mask, shapes: Shapes, zone: int) -> Moments:
    """Describe the `used` values other than NaN in one zone of each shape, or in several ORed."""
    out = np.empty((4, len(shapes.boxes)))
    _moments(values, np.ascontiguousarray(used).view(np.uint8), *shapes, zone, out)
    return Moments(*out)


@kernel
def _moments(
    values: Float64s, used: Bytes, boxes: Int64s, zones: Bytes, zone: int, out: Float64s
) -> None:
    width = values.shape[1]
    for i in range(len(boxes)):
        box = pointer(boxes, 5 * i)
        top, left, bottom, right = extent(box, zone, values.shape)
        count, pivot, total, squares, peak = 0, np.nan, 0.0, 0.0, np.nan
        for y in range(top, bottom):
            row, ok = flags(box, zones, y), pointer(used, y * width)
            line = pointer(values, y * width)
            for x in range(left, right):
                value = line[x]
                if row[x] & zone and ok[x] and value == value:
                    if count == 0:  # differences from a member are exactly 0 in a flat zone
                        pivot = peak = value
                    count, peak, value = count + 1, value if value > peak else peak, value - pivot
                    total, squares = total + value, squares + value * value
        out[0, i], out[1, i], out[3, i] = count, pivot + total / count, peak
        out[2, i] = np.sqrt((squares - total * total / count) / count)


def longest_runs(shapes: Shapes, dy: int, dx: int) -> Int64s:
    """The most pixels of each mask that follow each other in steps of (dy, dx)."""
    out = np.zeros(len(shapes.boxes), np.int64)
    _longest_runs(*shapes, dy, dx, out)
    return out


@kernel
def _longest_runs(boxes: Int64s, zones: Bytes, dy: int, dx: int, out: Int64s) -> None:
    for i in range(len(boxes)):
        box = pointer(boxes, 5 * i)
        for y in range(box[0], box[0] + box[2]):
            row, before = flags(box, zones, y), flags(box, zones, y - dy)
            for x in range(box[1], box[1] + box[3]):
                if row[x] & OWN and not before[x - dx] & OWN:
                    run = 1
                    while flags(box, zones, y + run * dy)[x + run * dx] & OWN:
                        run += 1
                    out[i] = max(out[i], run)


def block_outlines(shapes: Shapes, height: int, width: int) -> Int64s:
    """How many blocks of the frame's grid each mask half fills, and how many of those are outer."""
    out = np.zeros((2, len(shapes.boxes)), np.int64)
    blocks = np.empty((shapes.sizes + 2).prod(axis=1).max(initial=0), np.int64)
    _block_outlines(*shapes, height, width, blocks, out)
    return out


@kernel
def _block_outlines(
    boxes: Int64s, zones: Bytes, height: int, width: int, blocks: Int64s, out: Int64s
) -> None:
    half = (height * width + 1) // 2
    for i in range(len(boxes)):
        box = pointer(boxes, 5 * i)
        top, left = box[0] // height - 1, box[1] // width - 1
        stride = (box[1] + box[3] - 1) // width - left + 2
        size = ((box[0] + box[2] - 1) // height - top + 2) * stride
        for at in range(size):
            blocks[at] = 0
        for y in range(box[0], box[0] + box[2]):
            row, line = flags(box, zones, y), pointer(blocks, (y // height - top) * stride - left)
            for x in range(box[1], box[1] + box[3]):
                line[np.uint32(x) // np.uint32(width)] += row[x] & OWN
        for at in range(stride, size - stride):
            near = pointer(blocks, at)
            if near[0] >= half:
                out[0, i] += 1
                out[1, i] += min(min(near[-1], near[1]), min(near[-stride], near[stride])) < half
