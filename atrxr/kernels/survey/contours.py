"""Thin edges, and the contours that they form."""

from functools import cache

import numpy as np

from ..forest import join
from ..forms import Bytes, Float64s, Indices, Int64s, Mask
from ..jit import kernel
from ..simd import pointer
from .neighbourhoods import sobel
from .zones import HALO, OWN, Shapes, extent, flags

EARLIER = ((0, -1), (-1, -1), (-1, 0), (-1, 1))  # the neighbours that come first in raster order
ON = 1 << len(EARLIER)


def thin(edges: Mask) -> Mask:
    """Guo and Hall's thinning: the result of `skimage.morphology.thin`."""
    plane = np.pad(edges, 1).astype(np.uint8, order="C")
    w = plane.shape[1]
    around = np.array([1, 1 - w, -w, -1 - w, -1, w - 1, w, w + 1])
    pixels = np.flatnonzero(plane.view(bool))
    _thin(plane.ravel(), pixels, around, _removable(), np.empty_like(pixels))
    return plane[1:-1, 1:-1].astype(bool)


@cache
def _removable() -> Mask:
    """For each of the two passes, by the bits of a pixel's neighbours anticlockwise from east."""
    bit = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)
    side, corner, following = bit[::2], bit[1::2], np.roll(bit[::2], -1, axis=0)
    simple = (~side & (corner | following)).sum(axis=0) == 1
    groups = np.minimum((side | corner).sum(axis=0), (corner | following).sum(axis=0))
    kept = np.array([(bit[k + 1] | bit[k + 2] | ~bit[k - 1]) & bit[k] for k in (0, 4)])
    return simple & (groups >= 2) & (groups <= 3) & ~kept


@kernel
def _thin(plane: Bytes, pixels: Indices, around: Indices, removable: Mask, doomed: Indices) -> None:
    count, idle, turn = pixels.size, 0, 0
    while idle < 2:
        kept = removed = 0
        for i in range(count):
            at, code = pixels[i], 0
            for k in range(8):
                code |= pointer(plane, at)[around[k]] << k
            pixels[kept] = doomed[removed] = at
            kept, removed = kept + 1 - removable[turn, code], removed + removable[turn, code]
        for i in range(removed):
            plane[doomed[i]] = 0
        count, idle, turn = kept, 0 if removed else idle + 1, 1 - turn


def link(edges: Mask, padded: Float64s, degrees: float) -> Bytes:
    """`ON` at each edge, and a bit for each `EARLIER` edge whose gradient is within `degrees`."""
    links = np.zeros(edges.shape, np.uint8)
    _link(np.ascontiguousarray(edges), padded, np.cos(np.radians(degrees)), links)
    return links


@kernel
def _link(edges: Mask, padded: Float64s, cosine: float, links: Bytes) -> None:
    height, width = edges.shape
    for y in range(height):
        for x in range(width):
            if edges[y, x]:
                links[y, x] = ON
                a, b = sobel(padded, y, x)
                for k, (dy, dx) in enumerate(EARLIER):
                    if y + dy >= 0 and 0 <= x + dx < width and edges[y + dy, x + dx]:
                        c, d = sobel(padded, y + dy, x + dx)
                        alike = a * c + b * d > cosine * np.hypot(a, b) * np.hypot(c, d)
                        links[y, x] |= alike << k


def count_contours(links: Bytes, shapes: Shapes) -> Int64s:
    """The edge pixels, and the contours that they form, in each shape grown by a pixel."""
    out = np.zeros((2, len(shapes.boxes)), np.int64)
    parent = np.empty(shapes.zones.size, np.int64)
    _count_contours(links, *shapes, parent, out)
    return out


@kernel
def _count_contours(links: Bytes, boxes: Int64s, zones: Bytes, parent: Int64s, out: Int64s) -> None:
    for i in range(len(boxes)):
        box = pointer(boxes, 5 * i)
        top, left, bottom, right = extent(box, HALO, links.shape)
        for y in range(top, bottom):
            line = pointer(links, y * links.shape[1])
            for x in range(left, right):
                if not (line[x] and flags(box, zones, y)[x] & (OWN | HALO)):
                    continue
                node = (y - top) * (right - left) + x - left
                parent[node] = node
                out[0, i] += 1
                out[1, i] += 1
                for k, (dy, dx) in enumerate(EARLIER):
                    linked = line[x] >> k & 1 and y + dy >= top and left <= x + dx < right
                    if linked and flags(box, zones, y + dy)[x + dx] & (OWN | HALO):
                        out[1, i] -= join(pointer(parent, 0), node, node + dy * (right - left) + dx)
