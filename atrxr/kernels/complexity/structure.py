"""How far the spot detector's response is from that of a sensor's noise."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import helper, kernel
from ..simd import absolute, convert, full_like, load16, pointer, store, total, where
from .responses import MARGIN, Responses

DEVIATION = (np.pi / 2) ** 0.5  # of a Gaussian, over its mean absolute value
WHITE = 0.292 / 2  # in white noise, the deviation of the response over that of `_twist`
REACH = 3  # of the spot detector, in cells


class Structure(NamedTuple):
    top: float
    """The highest peak. One at a border counts half, as the mirror there can double its noise."""
    spread: float
    """The deviation of the response."""
    white: float
    """What white noise alone would make that."""
    heights: NDArray[np.float32]
    """Those of the peaks that are clear of borders, with stripes left in."""


def structure(found: Responses) -> Structure:
    """Measure the response less the mean of each row and column, which hold stripes and shading."""
    spot = found.planes[0]
    return Structure(*_structure(found.shape[0], found.gray, found.real, spot, found.places))


@kernel
def _structure(height: int, gray: Any, real: Any, spot: Any, places: Any) -> Any:
    stride = gray.shape[1]
    rows, columns, count = _stripes(height, real, spot)
    spread = twist = 0.0
    for y in range(MARGIN, MARGIN + height):
        spreads = twists = full_like(load16(spot, 0), 0)
        for x in range(0, stride, 16):
            i = y * stride + x
            known, rest = load16(real, i) != 0, load16(spot, i) - load16(columns, x) - rows[y]
            spreads = spreads + where(known, absolute(rest), 0)
            twists = twists + where(known, absolute(_twist(gray, i, stride)), 0)
        spread, twist = spread + total(spreads), twist + total(twists)
    top, heights, n = 0.0, np.empty(len(places), np.float32), 0
    for i in places:
        y, x = divmod(i, stride)
        clear = real[y - REACH, x] & real[y + REACH, x] & real[y, x - REACH] & real[y, x + REACH]
        top = max(top, (spot[y, x] - rows[y] - columns[x]) / (2 - clear))
        heights[n] = spot[y, x]
        n += clear
    return top, DEVIATION * spread / count, DEVIATION * WHITE * twist / count, heights[:n]


@helper
def _stripes(height: int, real: Any, spot: Any) -> Any:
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
def _twist(gray: Any, i: int, stride: int) -> Any:
    """One diagonal of a square of four less the other: blind to stripes, slopes and soft shapes."""
    above = load16(gray, i) - load16(gray, i + 1)
    return above - (load16(gray, i + stride) - load16(gray, i + stride + 1))
