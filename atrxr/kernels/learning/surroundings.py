"""A box and its surroundings, as means over a grid of 9 by 9 whose middle 3 by 3 are the box."""

import numpy as np

from ..forms import Float32s, Float64s
from ..jit import helper, kernel

CONTRASTS, SPREADS, PLAIN = 13, 9, 7
"""How many of each kind of column `surroundings` gives, in this order."""
GRAY, SLOPE = 0, 1


@kernel
def integrals(plane: Float32s) -> Float64s:
    """The sums, above and left of each corner, of the `GRAY` and of its `SLOPE`."""
    height, width = plane.shape
    sums = np.empty((height + 1, width + 1, 2))
    sums[0] = 0
    for y in range(height):
        here, up, last, out = plane[y], plane[max(y - 1, 0)], sums[y], sums[y + 1]
        gray = slope = out[0, GRAY] = out[0, SLOPE] = 0.0
        before = here[0]
        for x in range(width):
            gray, slope = gray + here[x], slope + (abs(here[x] - up[x]) + abs(here[x] - before))
            out[x + 1, GRAY] = last[x + 1, GRAY] + gray
            out[x + 1, SLOPE] = last[x + 1, SLOPE] + slope
            before = here[x]
    return sums


@kernel
def surroundings(sums: Float64s, boxes: Float64s) -> Float64s:
    """A row for each box, which is given by its centre, height and width."""
    rows = np.empty((len(boxes), CONTRASTS + SPREADS + PLAIN))
    grid, blocks, columns = np.empty((9, 9)), np.empty(9), np.empty((9, 2), np.int64)
    for n in range(len(boxes)):
        y, x, height, width = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        blocks[:] = 0
        for j in range(9):
            columns[j, 0], columns[j, 1] = _span(x + (j - 4) * width / 3, width / 3, sums.shape[1])
        for i in range(9):
            top, bottom = _span(y + (i - 4) * height / 3, height / 3, sums.shape[0])
            for j in range(9):
                grid[i, j] = _mean(sums, GRAY, top, bottom, columns[j, 0], columns[j, 1])
                blocks[i // 3 * 3 + j // 3] += grid[i, j] / 9
        own, own_spread, own_low, own_high = _ring(grid, 0, 1)
        near, near_spread, _, near_high = _ring(grid, 2, 2)
        ground, spread, low, high = _ring(grid, 3, 4)
        least, most = np.inf, -np.inf
        for k in range(9):
            if k != 4:
                least, most = min(least, own - blocks[k]), max(most, own - blocks[k])
        mirrored, upturned, reach, upright, slant = _shape(grid, ground, own >= ground)
        wide = _around(sums, GRAY, boxes[n], 9)
        row = (
            own - ground, own - near, grid[4, 4] - own, least, most,
            own_high - high, own_high - near_high, own_low - low,
            own - (blocks[1] + blocks[7]) / 2, own - (blocks[3] + blocks[5]) / 2,
            blocks[1] - blocks[7], _around(sums, GRAY, boxes[n], 4) - wide, own - wide,
            spread, own_spread, near_spread, mirrored, upturned,
            _around(sums, SLOPE, boxes[n], 1), _around(sums, SLOPE, boxes[n], 2),
            _around(sums, SLOPE, boxes[n], 4), _around(sums, SLOPE, boxes[n], 9),
            own, ground, own_high, wide, reach, upright, slant,
        )  # fmt: skip
        for k, value in enumerate(row):
            rows[n, k] = value
    return rows


@helper
def _span(centre: float, length: float, corners: int) -> tuple[int, int]:
    """Whole pixels: at least one, and within the frame."""
    start = int(min(max(centre - length / 2 + 0.5, 0), corners - 2))
    return start, int(min(max(centre + length / 2 + 0.5, start + 1), corners - 1))


@helper
def _mean(sums: Float64s, k: int, top: int, bottom: int, left: int, right: int) -> float:
    lower = sums[bottom, right, k] - sums[bottom, left, k]
    return (lower - sums[top, right, k] + sums[top, left, k]) / ((bottom - top) * (right - left))


@helper
def _around(sums: Float64s, k: int, box: Float64s, factor: float) -> float:
    top, bottom = _span(box[0], box[2] * factor, sums.shape[0])
    left, right = _span(box[1], box[3] * factor, sums.shape[1])
    return _mean(sums, k, top, bottom, left, right)


@helper
def _ring(grid: Float64s, inner: int, outer: int) -> tuple[float, float, float, float]:
    """The mean, deviation, least and most of the cells that lie so far from the middle."""
    count = total = squares = 0.0
    least, most = np.inf, -np.inf
    for i in range(4 - outer, 5 + outer):
        for j in range(4 - outer, 5 + outer):
            if max(abs(i - 4), abs(j - 4)) >= inner:
                value = grid[i, j]
                count, total, squares = count + 1, total + value, squares + value * value
                least, most = min(least, value), max(most, value)
    mean = total / count
    return mean, np.sqrt(max(squares / count - mean * mean, 0)), least, most


@helper
def _shape(grid: Float64s, ground: float, is_warm: bool) -> tuple[float, ...]:
    """How unlike its two mirror images the middle is, and the moments of what stands out."""
    mirrored = upturned = down = across = both = 0.0
    total = 1e-9
    for i in range(-3, 4):
        for j in range(-3, 4):
            value = grid[4 + i, 4 + j]
            mirrored += abs(value - grid[4 + i, 4 - j])
            upturned += abs(value - grid[4 - i, 4 + j])
            weight = max(value - ground if is_warm else ground - value, 0) ** 2
            total, both = total + weight, both + weight * i * j
            down, across = down + weight * i * i, across + weight * j * j
    reach = down + across + total / 10
    return (
        mirrored / 49,
        upturned / 49,
        np.log(reach / total),
        (down - across) / reach,
        abs(both) / reach,
    )
