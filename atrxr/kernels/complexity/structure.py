"""How far the spot detector's response is from that of a sensor's noise."""

from typing import NamedTuple

import numpy as np

from ..forms import Bytes, Float32s, Int32s, Vector
from ..jit import helper, kernel
from ..simd import absolute, convert, full_like, load16, store, total, where
from .responses import MARGIN, Responses

DEVIATION = (np.pi / 2) ** 0.5  # of a Gaussian, over its mean absolute value
WHITE = 0.292 / 2  # in white noise, the deviation of the response over that of `_twist`
REACH = 3  # of the spot detector, in cells


class Structure(NamedTuple):
    tops: Float32s
    """Each peak's height. At a border it counts half, as the mirror there can double its noise."""
    spread: float
    """The deviation of the response."""
    white: float
    """What white noise alone would make that."""
    heights: Float32s
    """Those of the peaks that are clear of borders, with stripes left in."""


def structure(found: Responses) -> Structure:
    """Measure the response less the mean of each row and column, which hold stripes and shading."""
    spot = found.planes[0]
    return Structure(*_structure(found.shape[0], found.gray, found.real, spot, found.places))


def grain(found: Responses) -> float:
    """The deviation of the response over a few cells, which even strong shading does not raise."""
    return _grain(found.shape[0], found.real, found.planes[0])


@kernel
def _grain(height: int, real: Bytes, spot: Float32s) -> float:
    stride = real.shape[1]
    twists = count = 0.0
    for i in range(MARGIN * stride, (MARGIN + height) * stride, 16):
        across, down = 4 * REACH, 4 * REACH * stride  # a square of the cells that the twist reads
        known = (load16(real, i) != 0) & (load16(real, i + across) != 0)
        known = known & (load16(real, i + down) != 0) & (load16(real, i + down + across) != 0)
        twist = absolute(_twist(spot, i + REACH * (stride + 1), across // 2, down // 2))
        twists += total(where(known, twist, 0))
        count += total(where(known, full_like(twist, 1), 0))
    return DEVIATION * twists / (2 * max(count, 1))


@kernel
def _structure(
    height: int, gray: Float32s, real: Bytes, spot: Float32s, places: Int32s
) -> tuple[Float32s, float, float, Float32s]:
    stride = gray.shape[1]
    rows, columns, count = _stripes(height, real, spot)
    spread = twist = 0.0
    for y in range(MARGIN, MARGIN + height):
        spreads = twists = full_like(load16(spot, 0), 0)
        for x in range(0, stride, 16):
            i = y * stride + x
            known, rest = load16(real, i) != 0, load16(spot, i) - load16(columns, x) - rows[y]
            spreads = spreads + where(known, absolute(rest), 0)
            twists = twists + where(known, absolute(_twist(gray, i, 1, stride)), 0)
        spread, twist = spread + total(spreads), twist + total(twists)
    tops, heights, n = np.empty(len(places), np.float32), np.empty(len(places), np.float32), 0
    for k, i in enumerate(places):
        y, x = divmod(i, stride)
        clear = real[y - REACH, x] & real[y + REACH, x] & real[y, x - REACH] & real[y, x + REACH]
        tops[k] = (spot[y, x] - rows[y] - columns[x]) / (2 - clear)
        heights[n] = spot[y, x]
        n += clear
    return tops, DEVIATION * spread / count, DEVIATION * WHITE * twist / count, heights[:n]


@helper
def _stripes(height: int, real: Bytes, spot: Float32s) -> tuple[Float32s, Float32s, float]:
    """The mean of each row, that of each column once those are out, and the number of cells."""
    stride = real.shape[1]
    rows = np.zeros(len(real), np.float32)
    columns, counts = np.zeros(stride, np.float32), np.zeros(stride, np.float32)
    for y in range(MARGIN, MARGIN + height):
        sums = cells = full_like(load16(spot, 0), 0)
        for i in range(y * stride, (y + 1) * stride, 16):
            sums, cells = sums + load16(spot, i), cells + convert(load16(real, i), np.float32)
        rows[y] = total(sums) / max(total(cells), 1)
        for x in range(0, stride, 16):
            known = convert(load16(real, y * stride + x), np.float32)
            store(columns, x, load16(columns, x) + load16(spot, y * stride + x) - known * rows[y])
            store(counts, x, load16(counts, x) + known)
    count = 0.0
    for x in range(stride):
        columns[x], count = columns[x] / max(counts[x], 1), count + counts[x]
    return rows, columns, count


@helper
def _twist(plane: Float32s, i: int, across: int, down: int) -> Vector:
    """One diagonal of a square less the other: blind to stripes, slopes and soft shapes."""
    above = load16(plane, i) - load16(plane, i + across)
    return above - (load16(plane, i + down) - load16(plane, i + down + across))
