"""Measurements of the windows of one size that cover a frame."""

import numpy as np

from ..forms import Float32s, Float64s, Indices, Int64s
from ..jit import kernel
from ..planes import scratch
from ..simd import LANES, convert, full_like, load, multiply_add, pointer, store, total, where


def starts(length: int, side: int) -> Int64s:
    """Where the windows begin along one axis: half a side apart."""
    return np.arange(0, length - side + 1, (side + 1) // 2)


def window_sums(plane: Float64s, size: tuple[int, int], margin: int = 0) -> Float64s:
    """The sum and the count of the values other than NaN in each window, grown by `margin`."""
    tops, lefts = map(starts, plane.shape, size)
    out, lines = np.empty((2, tops.size, lefts.size)), np.zeros((2, plane.shape[1] + 2 * margin))
    _window_sums(plane, tops, lefts, *size, margin, lines, out)
    return out


@kernel
def _window_sums(
    plane: Float64s,
    tops: Int64s,
    lefts: Int64s,
    height: int,
    width: int,
    margin: int,
    lines: Float64s,
    out: Float64s,
) -> None:
    sums, counts = pointer(lines, margin), pointer(lines, lines.shape[1] + margin)
    for i, top in enumerate(tops):
        for x in range(plane.shape[1]):
            sums[x] = counts[x] = 0
        for y in range(max(top - margin, 0), min(top + height + margin, len(plane))):
            row = pointer(plane, y * plane.shape[1])
            for x in range(plane.shape[1]):
                known = row[x] == row[x]
                sums[x] += row[x] if known else 0.0
                counts[x] += 1.0 if known else 0.0
        for j, left in enumerate(lefts):
            amount = count = 0.0
            for x in range(left - margin, left + width + margin):
                amount, count = amount + sums[x], count + counts[x]
            out[0, i, j], out[1, i, j] = amount, count


def squared_similarities(
    plane: Float64s, owns: Indices, corners: Indices, offsets: Indices, span: float
) -> Float64s:
    """For each of the windows at `owns`, the sum of its squared SSIM with those at `corners`.

    A window is the pixels at `offsets` from its flat index. `span` is the range R of the values.
    """
    patterns = plane.take(owns[:, None] + offsets) / span
    means, variances = patterns.mean(axis=1), patterns.var(axis=1)
    patterns = (patterns - means[:, None]) * (2 / offsets.size)
    batch, out = scratch(offsets.size * LANES, float), np.zeros(len(owns))
    single = (part.astype(np.float32) for part in (patterns, means, variances))
    _compare(plane.ravel(), corners, offsets, 1 / span, *single, batch, out)
    return out


@kernel
def _compare(
    plane: Float64s,
    corners: Indices,
    offsets: Indices,
    scale: float,
    patterns: Float32s,
    means: Float32s,
    variances: Float32s,
    batch: Float64s,
    out: Float64s,
) -> None:
    """Each lane is one window: gathered and centred once, then compared with every pattern."""
    centred = np.empty(len(batch), np.float32)
    area, c1, c2, lanes = len(offsets), 0.01**2, 0.03**2, np.arange(float(LANES))
    for start in range(0, len(corners), LANES):
        for lane in range(LANES):
            window = pointer(plane, corners[min(start + lane, len(corners) - 1)])
            for k in range(area):
                batch[k * LANES + lane] = window[offsets[k]]
        mean = variance = full_like(load(batch, 0), 0)
        for k in range(area):
            mean = multiply_add(load(batch, k * LANES), scale / area, mean)
        for k in range(area):
            value = load(batch, k * LANES) * scale - mean
            variance = multiply_add(value * value, 1 / area, variance)
            store(centred, k * LANES, convert(value, np.float32))
        level, spread = convert(mean, np.float32), convert(variance, np.float32)
        power = where(load(lanes, 0) < len(corners) - start, level * level, np.inf)
        for i in range(len(patterns)):
            structure, pattern = full_like(level, c2), pointer(patterns, i * area)
            for k in range(area):
                structure = multiply_add(load(centred, k * LANES), pattern[k], structure)
            below = (power + (means[i] ** 2 + c1)) * (spread + (variances[i] + c2))
            similarity = multiply_add(level, 2 * means[i], c1) * structure / below
            out[i] += total(similarity * similarity)
