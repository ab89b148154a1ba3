"""One level of a frame's pyramid: two filters, their statistics in tiles, and their peaks.

The blur has weights 1, 2, 1. `detail` is the blur less the mean of a square of 7. `blob` is how far
the blur tops its neighbours along every one of four lines, or is under them; on an edge it is 0.
"""

import numpy as np

from ..forms import Float32s, Float64s, Int64s, Mask
from ..jit import helper, kernel

REACH = 3
TILE_COLUMNS = 13
HIGHEST, LOWEST, BUSY, WARMEST, COLDEST, BLOBS, ROW, COLUMN, MEAN, TOP, BOTTOM, SQUARES, CUBES = (
    range(TILE_COLUMNS)
)


@kernel
def halved(plane: Float32s) -> Float32s:
    """The mean of each square of 2. An odd row or column at the end counts twice."""
    height, width = plane.shape
    half = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    for y in range(len(half)):
        upper, lower, row = plane[2 * y], plane[min(2 * y + 1, height - 1)], half[y]
        row[-1] = (upper[-1] + lower[-1]) / 2
        for x in range(width // 2):
            four = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
            row[x] = four * np.float32(0.25)
    return half


@kernel
def filtered(plane: Float32s) -> tuple[Float32s, Float32s]:
    """The planes `detail` and `blob`. Beyond the border, the nearest value stands in."""
    height, width = plane.shape
    blur = np.empty((height, width + 2 * REACH), np.float32)
    detail, blob = np.empty_like(plane), np.empty_like(plane)
    near, wide = np.empty(blur.shape[1], np.float32), np.empty(blur.shape[1], np.float32)
    for y in range(height):
        up, here, down = _row(plane, y - 1), plane[y], _row(plane, y + 1)
        a, b = _row(plane, y - 3), _row(plane, y - 2)
        c, d = _row(plane, y + 2), _row(plane, y + 3)
        for x in range(width):
            near[x + REACH] = up[x] + here[x] + here[x] + down[x]
        for x in range(width):
            wide[x + REACH] = a[x] + b[x] + up[x] + here[x] + down[x] + c[x] + d[x]
        _extend(near)
        _extend(wide)
        smooth, rest = blur[y], detail[y]
        for x in range(width):
            three = near[x + 2] + near[x + 3] + near[x + 3] + near[x + 4]
            smooth[x + REACH] = three * np.float32(1 / 16)
        for x in range(width):
            seven = wide[x] + wide[x + 1] + wide[x + 2] + wide[x + 3]
            seven += wide[x + 4] + wide[x + 5] + wide[x + 6]
            rest[x] = smooth[x + REACH] - seven * np.float32(1 / 49)
        _extend(smooth)
    for y in range(height):
        _blob_row(blur, y, blob[y])
    return detail, blob


@helper
def _blob_row(blur: Float32s, y: int, out: Float32s) -> None:
    above, up, here = _row(blur, y - 3), _row(blur, y - 2), blur[y]
    down, below = _row(blur, y + 2), _row(blur, y + 3)
    zero, half = np.float32(0), np.float32(0.5)
    for x in range(len(out)):
        flat, upright = here[x] + here[x + 6], above[x + 3] + below[x + 3]
        falling, rising = up[x + 1] + down[x + 5], up[x + 5] + down[x + 1]
        most = max(max(flat, upright), max(falling, rising)) * half
        least = min(min(flat, upright), min(falling, rising)) * half
        out[x] = max(here[x + 3] - most, zero) + min(here[x + 3] - least, zero)


@helper
def _row(plane: Float32s, y: int) -> Float32s:
    return plane[min(max(y, 0), len(plane) - 1)]


@helper
def _extend(line: Float32s) -> None:
    for k in range(REACH):
        line[k], line[-1 - k] = line[REACH], line[-1 - REACH]


@kernel
def in_tiles(
    plane: Float32s, detail: Float32s, blob: Float32s, rows: Int64s, columns: Int64s
) -> Float64s:
    """`TILE_COLUMNS` for each tile. `rows` and `columns` are their edges; none is left empty."""
    tiles = np.empty((len(rows) - 1, len(columns) - 1, TILE_COLUMNS))
    for i in range(len(rows) - 1):
        for j in range(len(columns) - 1):
            top, left = rows[i], columns[j]
            bottom, right = max(rows[i + 1], top + 1), max(columns[j + 1], left + 1)
            highest = lowest = detail[top, left]
            warmest = coldest = blob[top, left]
            brightest = darkest = plane[top, left]
            busy = blobs = gray = squares = cubes = np.float32(0)
            row, column = top, left
            for y in range(top, bottom):
                ds, bs, gs = detail[y, left:right], blob[y, left:right], plane[y, left:right]
                for x in range(len(ds)):
                    d, b, g = ds[x], bs[x], gs[x]
                    highest, lowest, coldest = max(highest, d), min(lowest, d), min(coldest, b)
                    brightest, darkest = max(brightest, g), min(darkest, g)
                    busy, blobs, gray = busy + abs(d), blobs + max(b, np.float32(0)), gray + g
                    squares, cubes = squares + d * d, cubes + d * d * d
                    if b > warmest:
                        warmest, row, column = b, y, left + x
            out, size = tiles[i, j], (bottom - top) * (right - left)
            out[HIGHEST], out[LOWEST], out[BUSY] = highest, -lowest, busy / size
            out[WARMEST], out[COLDEST], out[BLOBS] = warmest, -coldest, blobs / size
            out[ROW], out[COLUMN] = row + 0.5, column + 0.5
            out[MEAN], out[TOP], out[BOTTOM] = gray / size, brightest, darkest
            out[SQUARES], out[CUBES] = squares / size, cubes / size
    return tiles.reshape(-1, TILE_COLUMNS)


@kernel
def peaks(detail: Float32s, blob: Float32s, least: float, warm: int, cold: int) -> Float64s:
    """The `warm` and then the `cold` spots that stand out most, each kind from the most down.

    A spot is an extreme of `detail` in its square of 3, beyond `least`. Its row holds its centre,
    its detail, the mean size of the detail around it, its salience, and its rank among its kind.
    """
    height, width = detail.shape
    best, counts = np.zeros((2, max(warm, cold) + 1, 6)), np.zeros(2, np.int64)
    is_peak = np.zeros(width, np.bool_)
    for y in range(height):
        _mark_extremes(_row(detail, y - 1), detail[y], _row(detail, y + 1), least, is_peak)
        for x in range(width):
            if not is_peak[x]:
                continue
            value = detail[y, x]
            kind, around = int(value < 0), _busy_around(detail, y, x)
            salience = abs(value + blob[y, x]) / np.sqrt(around + 0.004)
            at = counts[kind]
            while at and best[kind, at - 1, 4] < salience:
                for k in range(5):
                    best[kind, at, k] = best[kind, at - 1, k]
                at -= 1
            spot = best[kind, at]
            spot[0], spot[1], spot[2], spot[3], spot[4] = y + 0.5, x + 0.5, value, around, salience
            counts[kind] = min(counts[kind] + 1, cold if kind else warm)
    spots = np.empty((counts[0] + counts[1], 6))
    for i in range(len(spots)):
        kind = int(i >= counts[0])
        for k in range(5):
            spots[i, k] = best[kind, i - kind * counts[0], k]
        spots[i, 5] = i - kind * counts[0]
    return spots


@helper
def _mark_extremes(up: Float32s, here: Float32s, down: Float32s, least: float, out: Mask) -> None:
    """The first and last columns hold none."""
    limit = np.float32(least)
    for x in range(len(here) - 2):
        a, b, c, d, value = up[x], up[x + 1], up[x + 2], here[x], here[x + 1]
        e, f, g, h = here[x + 2], down[x], down[x + 1], down[x + 2]
        most = max(max(max(a, b), max(c, d)), max(max(e, f), max(g, max(h, limit))))
        lowest = min(min(min(a, b), min(c, d)), min(min(e, f), min(g, min(h, -limit))))
        out[x + 1] = (value >= most) | (value <= lowest)


@helper
def _busy_around(detail: Float32s, y: int, x: int) -> np.float32:
    """From a grid of 4 by 4 points, 4 apart."""
    total = np.float32(0)
    for down in range(-6, 7, 4):
        row = min(max(y + down, 0), detail.shape[0] - 1)
        for across in range(-6, 7, 4):
            total += abs(detail[row, min(max(x + across, 0), detail.shape[1] - 1)])
    return total / 16
