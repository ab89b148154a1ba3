"""What fitting a transform to two views needs to know of each square of them."""

import numpy as np

from ..forms import Float32s, Float64s
from ..jit import kernel
from ..simd import full_like, load8, total, where

CELL = 8  # the side of the squares


@kernel
def cell_means(
    own: Float32s, back: Float32s, still: Float32s, slopes: Float32s, gain: np.float32
) -> Float64s:
    """For each whole cell, the means of products over the pixels that `own` and `back` both have.

    The other view is `back` once it is moved onto `own`, and `still` before. The miss is `own` less
    `gain` times `back`, and x and y are the two `slopes`. The rows are own², back², x², xy, y²,
    x·miss, y·miss, miss², the same square for `still`, and the share of the pixels that count.
    """
    height, width = own.shape
    rows, columns = height // CELL, width // CELL
    means = np.empty((10, rows * columns))
    for cell in range(rows * columns):
        corner = (cell // columns * width + cell % columns) * CELL
        zero = full_like(load8(own, corner), 0)
        aa = bb = xx = xy = yy = ex = ey = misfit = at_rest = count = zero
        for at in range(corner, corner + CELL * width, width):
            a, b = load8(own, at), load8(back, at)
            known = a + b < np.inf
            a, b = where(known, a, zero), where(known, b, zero)
            x = where(known, load8(slopes, at), zero)
            y = where(known, load8(slopes, at + own.size), zero)
            miss, stay = a - b * gain, where(known, a - load8(still, at) * gain, zero)
            aa, bb, xx, xy, yy = aa + a * a, bb + b * b, xx + x * x, xy + x * y, yy + y * y
            ex, ey, misfit = ex + x * miss, ey + y * miss, misfit + miss * miss
            at_rest, count = at_rest + stay * stay, where(known, count + 1, count)
        for row, sums in enumerate((aa, bb, xx, xy, yy, ex, ey, misfit, at_rest, count)):
            means[row, cell] = total(sums) / CELL**2
    return means
