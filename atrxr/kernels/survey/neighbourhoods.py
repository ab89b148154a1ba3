"""Local filters of a float64 frame in which NaN is no data. An output that touches NaN is NaN.

A `padded` frame has `BORDER` copies of its outermost pixels on each side.
"""

from functools import cache

import numpy as np

from ..forms import Float64s, Int64s, Pointer
from ..jit import helper, kernel
from ..simd import pointer

BORDER = 4
ROUNDING = 1e-13  # a variance below this share of the squares that it came from is zero


@helper
def _rows(padded: Float64s, y: int) -> tuple[Pointer, Pointer, Pointer]:
    """The rows above, at and below `y`, from one pixel left of the frame."""
    stride = padded.shape[1]
    start = (y + BORDER) * stride + BORDER - 1
    return pointer(padded, start - stride), pointer(padded, start), pointer(padded, start + stride)


@helper
def sobel(padded: Float64s, y: int, x: int) -> tuple[float, float]:
    """The Sobel gradient down and across."""
    up, row, down = _rows(padded, y)
    dy = (down[x] - up[x]) + 2 * (down[x + 1] - up[x + 1]) + (down[x + 2] - up[x + 2])
    dx = (up[x + 2] - up[x]) + 2 * (row[x + 2] - row[x]) + (down[x + 2] - down[x])
    return dy + 0 * row[x + 1], dx


@kernel
def gradient_length(padded: Float64s, out: Float64s) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            dy, dx = sobel(padded, y, x)
            out[y, x] = np.sqrt(dy * dy + dx * dx) / 8


@kernel
def squared_residue(padded: Float64s, out: Float64s) -> None:
    """The square of each pixel less its 3×3 mean."""
    for y in range(out.shape[0]):
        up, row, down = _rows(padded, y)
        for x in range(out.shape[1]):
            here, total = row[x + 1], 0.0
            for k in range(3):
                total += (up[x + k] - here) + (row[x + k] - here) + (down[x + k] - here)
            out[y, x] = total * total * (1 / 81)


def rms_information(padded: Float64s, out: Float64s) -> None:
    """N ln N, for N the RMS difference between a pixel and its 8 neighbours."""
    _rms_information(padded, _information_table(), out)


@cache
def _information_table() -> Float64s:
    """Answers for the small whole sums of squares that most pixels of an integer frame have."""
    rms = np.sqrt(np.arange(1, 1 << 15) / 8)
    return np.append(0, rms * np.log(rms))


@kernel
def _rms_information(padded: Float64s, table: Float64s, out: Float64s) -> None:
    for y in range(out.shape[0]):
        up, row, down = _rows(padded, y)
        for x in range(out.shape[1]):
            here, total = row[x + 1], 0.0
            for k in range(3):
                a, b, c = up[x + k] - here, row[x + k] - here, down[x + k] - here
                total += a * a + b * b + c * c
            out[y, x] = total
        for x in range(out.shape[1]):
            total = out[y, x]
            if total < table.size and total == np.floor(total):
                out[y, x] = table[np.uint32(total)]
            else:
                out[y, x] = np.sqrt(total / 8) * np.log(total / 8) / 2


@kernel
def square_over_variance(
    padded: Float64s, pivot: float, above: Float64s, sums: Float64s, out: Float64s
) -> None:
    """`above` squared, over the variance of the window that reaches `BORDER` each way."""
    stride, side = padded.shape[1], 2 * BORDER + 1
    first, second = pointer(sums, 0), pointer(sums, stride)
    for y in range(out.shape[0]):
        corner = pointer(padded, y * stride)
        for x in range(stride):
            total = squares = 0.0
            for k in range(side):
                value = corner[k * stride + x] - pivot
                total, squares = total + value, squares + value * value
            first[x], second[x] = total, squares
        for x in range(out.shape[1]):
            total = squares = 0.0
            for k in range(side):
                total, squares = total + first[x + k], squares + second[x + k]
            spread = side * side * squares - total * total
            value = above[y, x] * (side * side)
            out[y, x] = value * value / spread if spread > ROUNDING * total * total else np.nan


def standard_scores(
    values: Float64s, pivot: float, span: float, window: tuple[int, ...], hole: tuple[int, ...]
) -> Float64s:
    """|f − μ|/σ, from the data in a centred window less a hole. `span` is the frame's range."""
    height, width = values.shape
    reach = np.minimum(np.array([window, hole]) // 2, (height, width))
    wide, out = reach[0, 1], np.empty_like(values)
    columns, sums = np.zeros((2, 3, width + 3 * wide + 1)), np.empty((3, width + wide))
    _standard_scores(values, pivot, ROUNDING * span * span, reach, columns, sums, out)
    return out


@kernel
def _standard_scores(
    values: Float64s,
    pivot: float,
    floor: float,
    reach: Int64s,
    columns: Float64s,
    sums: Float64s,
    out: Float64s,
) -> None:
    """Slide the count, sum and sum of squares of window and hole down, then across.

    The window enters from outside the frame, so `columns` has zeros on both sides.
    """
    (height, width), stride = values.shape, columns.shape[2]
    wide, narrow = reach[0, 1], reach[1, 1]
    windows, holes = pointer(columns, 2 * wide + 1), pointer(columns, 3 * stride + 2 * wide + 1)
    for y in range(-reach[0, 0], height):
        _move_down(values, y, reach[0, 0], pivot, windows, stride)
        _move_down(values, y, reach[1, 0], pivot, holes, stride)
        if y < 0:
            continue
        for k in range(3):
            window, hole = pointer(windows, k * stride - wide), pointer(holes, k * stride - wide)
            for x in range(width + wide):
                gained = window[x + wide] - window[x - wide - 1]
                sums[k, x] = gained - (hole[x + narrow] - hole[x - narrow - 1])
        count = total = squares = 0.0
        for x in range(width + wide):
            count, total, squares = count + sums[0, x], total + sums[1, x], squares + sums[2, x]
            sums[0, x], sums[1, x], sums[2, x] = count, total, squares
        ring, n = pointer(sums, wide), width + wide
        for x in range(width):
            count, total, squares = ring[x], ring[n + x], ring[2 * n + x]
            spread = count * squares - total * total
            score = abs(count * (values[y, x] - pivot) - total) / np.sqrt(spread)
            out[y, x] = score if (spread > floor * count * count) & (count > 1) else np.nan


@helper
def _move_down(
    values: Float64s, y: int, reach: int, pivot: float, sums: Pointer, stride: int
) -> None:
    height, width = values.shape
    for row, sign in (y + reach, 1.0), (y - reach - 1, -1.0):
        if 0 <= row < height:
            line = pointer(values, row * width)
            for x in range(width):
                known = line[x] == line[x]
                value = line[x] - pivot if known else 0.0
                sums[x] += sign if known else 0.0
                sums[stride + x] += sign * value
                sums[2 * stride + x] += sign * value * value
