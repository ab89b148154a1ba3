"""Cut labelled boxes out of a frame, whatever crop or order its rows and columns are in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..forms import Float64s, Int32s, Int64s, Mask, Plane
from ..jit import helper, inlined, kernel


class Outlines(NamedTuple):
    slots: Int64s
    """The boxes that have a pixel in the frame."""
    boxes: Int64s
    """The top, left, height and width of the pixels of each."""
    masks: Mask
    """Their masks, flat, one after another."""


def cut_out(
    bounds: ArrayLike, y: ArrayLike, x: ArrayLike, valid: Mask, labels: Plane | None
) -> Outlines:
    """The valid pixels whose positions `y` and `x` lie in each (top, left, bottom, right, label).

    If there is a map of `labels`, a pixel must also have the box's label there.
    """
    labels = np.empty((0, 0)) if labels is None else labels
    given = zip((bounds, y, x, valid, labels), ("i8", "f8", "f8", "?", "i4"), strict=True)
    arrays = [np.require(array, dtype, ("C", "W")) for array, dtype in given]
    boxes = np.zeros((len(arrays[0]), 4), np.int64)
    _bound(*arrays, boxes)
    masks = np.empty(boxes[:, 2] @ boxes[:, 3], bool)
    _fill(*arrays, boxes, masks)
    slots = np.flatnonzero(boxes[:, 2])
    return Outlines(slots, boxes[slots], masks)


def members(outlines: Outlines, width: int) -> tuple[Int64s, ...]:
    """For each pixel of each mask: the mask's number, and the pixel's flat index in the frame."""
    out = np.empty((2, outlines.masks.size), np.int64)
    count = _members(outlines.boxes, outlines.masks, width, out)
    return out[0, :count], out[1, :count]


@helper
def _span(positions: Float64s, low: int, high: int) -> tuple[int, int]:
    start, stop = positions.size, 0
    for i in range(positions.size if low < high else 0):
        if low <= positions[i] < high:
            start, stop = min(start, i), i + 1
    return start, stop


@inlined
def _holds(
    box: Int64s, y: Float64s, x: Float64s, valid: Mask, labels: Int32s, i: int, j: int
) -> bool:
    inside = (box[0] <= y[i]) & (y[i] < box[2]) & (box[1] <= x[j]) & (x[j] < box[3]) & valid[i, j]
    return inside & (labels[i, j] == box[4]) if labels.size else inside


@kernel
def _bound(
    bounds: Int64s, y: Float64s, x: Float64s, valid: Mask, labels: Int32s, boxes: Int64s
) -> None:
    for slot, box in enumerate(bounds):
        rows, columns = _span(y, box[0], box[2]), _span(x, box[1], box[3])
        top, left, bottom, right = y.size, x.size, 0, 0
        for i in range(*rows):
            for j in range(*columns):
                if _holds(box, y, x, valid, labels, i, j):
                    top, left, bottom, right = min(top, i), min(left, j), i + 1, max(right, j + 1)
        if bottom:
            tight = boxes[slot]
            tight[0], tight[1], tight[2], tight[3] = top, left, bottom - top, right - left


@kernel
def _fill(
    bounds: Int64s,
    y: Float64s,
    x: Float64s,
    valid: Mask,
    labels: Int32s,
    boxes: Int64s,
    masks: Mask,
) -> None:
    pixel = 0
    for slot, box in enumerate(bounds):
        top, left, height, width = boxes[slot]
        for i in range(top, top + height):
            for j in range(left, left + width):
                masks[pixel] = _holds(box, y, x, valid, labels, i, j)
                pixel += 1


@kernel
def _members(boxes: Int64s, masks: Mask, stride: int, out: Int64s) -> int:
    count = pixel = 0
    for number, (top, left, height, width) in enumerate(boxes):
        for i in range(top, top + height):
            for j in range(left, left + width):
                out[0, count], out[1, count] = number, i * stride + j
                count, pixel = count + masks[pixel], pixel + 1
    return count
