"""Sums and counts over a whole frame."""

import numpy as np

from ..forms import Bytes, Float64s, Int64s, Mask, Plane
from ..jit import kernel
from ..simd import LANES, bits, count_bits, load, pointer, total

BAND = 16  # rows that are paired at every offset while they are in the cache


def tally(codes: Plane, weights: Mask | Bytes) -> Int64s:
    """`np.bincount` of unsigned codes, with weights of one byte."""
    counts = np.zeros((4, int(codes.max(initial=0)) + 1), np.int64)
    flat = (np.require(a, requirements=("C", "W")).ravel() for a in (codes, weights.view(np.uint8)))
    _tally(*flat, counts)
    return counts.sum(axis=0)


@kernel
def _tally(codes: Plane, weights: Bytes, counts: Int64s) -> None:
    for i in range(codes.size):
        counts[i & 3, codes[i]] += weights[i]  # four tables, so equal neighbours do not wait


def power_sums(plane: Float64s, pivot: float = 0.0) -> Float64s:
    """The count, sum and sum of squares of a plane less `pivot`, leaving NaN out."""
    columns = np.zeros((3, plane.shape[1]))
    _power_sums(plane, pivot, columns)
    return columns.sum(axis=1)


@kernel
def _power_sums(plane: Float64s, pivot: float, columns: Float64s) -> None:
    for y in range(plane.shape[0]):
        for x in range(plane.shape[1]):
            known = plane[y, x] == plane[y, x]
            value = plane[y, x] - pivot if known else 0.0
            columns[0, x] += 1.0 if known else 0.0
            columns[1, x] += value
            columns[2, x] += value * value


def cell_variances(plane: Float64s, side: int) -> Float64s:
    """The variance in each whole square of a grid; NaN unless most of its values are not."""
    out = np.empty((plane.shape[0] // side, plane.shape[1] // side))
    _cell_variances(plane, side, out)
    return out


@kernel
def _cell_variances(plane: Float64s, side: int, out: Float64s) -> None:
    for row, column in np.ndindex(out.shape):
        corner = pointer(plane, (row * plane.shape[1] + column) * side)
        pivot, count, amount, squares = 0.0, 0, 0.0, 0.0
        for y in range(side):
            for x in range(side):
                value = corner[y * plane.shape[1] + x]
                if value == value:
                    if count == 0:
                        pivot = value
                    excess = value - pivot
                    count, amount, squares = count + 1, amount + excess, squares + excess * excess
        out[row, column] = (squares - amount**2 / count) / count if 2 * count > side**2 else np.nan


def pair_differences(levels: Bytes, used: Mask, offsets: Int64s) -> Int64s:
    """The sum of |a − b| and the count, over pairs of `used` pixels at each offset (dy, dx ≥ 0)."""
    height, width = levels.shape
    planes = np.zeros((2, height, width + LANES), np.uint8)
    planes[0, :, :width], planes[1, :, :width] = levels, used * np.uint8(255)
    sums = np.zeros((2, len(offsets)), np.int64)
    _pair_differences(planes, np.ascontiguousarray(offsets), sums)
    return sums


@kernel
def _pair_differences(planes: Bytes, offsets: Int64s, sums: Int64s) -> None:
    _, height, stride = planes.shape
    levels, used = pointer(planes, 0), pointer(planes, height * stride)
    for band, k in np.ndindex(height // BAND + 1, len(offsets)):
        dy, dx = offsets[k, 0], offsets[k, 1]
        step, amount, count = dy * stride + dx, 0, 0
        for y in range(max(-dy, band * BAND), min(height - max(dy, 0), (band + 1) * BAND)):
            for i in range(y * stride, (y + 1) * stride - LANES - dx, LANES):
                a, b = load(levels, i), load(levels, i + step)
                both = load(used, i) & load(used, i + step)
                amount += total((max(a, b) - min(a, b)) & both)
                count += count_bits(bits(both != 0))
        sums[0, k] += amount
        sums[1, k] += count
