"""Marr-Hildreth edges, and the strength of the nearest one at each pixel.

The filters work on differences between pixels, so flat ground and ramps give exactly zero whatever
their offset, although a truncated Laplacian of Gaussian does not sum to zero.
"""

from functools import lru_cache

import numpy as np

from ..forms import Bytes, Float32s, Mask, Plane, Pointer, Ring, Vector
from ..gaussian import gaussian_taps
from ..jit import helper, inlined, kernel
from ..planes import blank, padded, rescaled, ring, turn
from ..simd import (
    full_like,
    invert,
    load8,
    load16,
    multiply_add,
    pointer,
    sqrt,
    store,
    where,
)

NONE = -1.0  # the strength of a pixel that is no edge


def edge_strength(gray: Plane, valid: Mask | None, sigma: float) -> Float32s:
    """Strength of the nearest edge within two pixels, or 0. A step of one gray level gives 1.

    Pixels that are not `valid` are filtered as they are, but are no edges.
    """
    taps, unit = _taps(sigma), 1.0
    reach = len(taps) - 1
    sample = np.sort(gray.ravel()[:: 1 + gray.size // 61])
    if gray.dtype.kind == "f":  # spend single precision on the frame's variation
        unit = 2.0 ** np.frexp(gray.max() / 2 - gray.min() / 2)[1].item()
    plane = rescaled(gray, reach, sample[sample.size // 2], 1 / unit)
    real = np.empty((0, 0), np.uint8) if valid is None else padded(valid, np.uint8)
    strength = blank(gray.shape, np.float32)
    _edge_strength(plane, real, taps, unit, strength)
    return strength


@lru_cache
def _taps(sigma: float) -> Float32s:
    """Columns of the Gaussian and of its first and second derivative, from the middle outwards."""
    smooth, curve = gaussian_taps(sigma, fewest=4)
    slope = np.arange(smooth.size) * smooth
    slope /= slope.sum()
    return np.stack([smooth, slope, curve], axis=1).astype(np.float32)


@kernel
def _edge_strength(
    plane: Float32s, valid: Bytes, taps: Float32s, unit: float, strength: Float32s
) -> None:
    """Each step follows a few rows behind the last, while those are in the nearest cache.

    `valid` has no rows if all pixels are.
    """
    (height, width), stride, reach = strength.shape, plane.shape[1], len(taps) - 1
    lines, logs = ring(3, stride, np.float32(0)), ring(3, width, np.float32(0))
    slopes, edges = ring(2, width, np.float32(NONE)), ring(5, width, np.float32(NONE))
    for y in range(height + 3):
        log, slope = turn(logs, y), turn(slopes, y)
        if y < height:
            row = pointer(plane, (y + reach) * stride)
            if reach == 4:  # the default, worth unrolling
                _filter_row(row, stride, width, pointer(taps, 0), 4, lines, log, slope)
            else:
                _filter_row(row, stride, width, pointer(taps, 0), reach, lines, log, slope)
        for x in range(0, width * (y < len(valid)), 8):
            real = load8(valid, y * width + x) != 0
            store(log, x, where(real, load8(log, x), 0))
            store(slope, x, where(real, load8(slope, x), NONE))
        for x in range(width * (y < height), width + 1):
            log[x], slope[x] = 0, NONE
        slope[width + 1] = NONE
        around = turn(logs, y - 2), turn(logs, y - 1), log
        slope, edge = turn(slopes, y - 1), turn(edges, y - 1)
        for x in range(0, width, 8):
            store(edge, x, where(_crosses(around, x), load8(slope, x), NONE))
        if y >= 3:
            _nearest(edges, y - 3, width, unit, pointer(strength, (y - 3) * width))


@inlined
def _filter_row(
    gray: Pointer,
    stride: int,
    width: int,
    weights: Pointer,
    reach: int,
    lines: Ring,
    log: Pointer,
    slope: Pointer,
) -> None:
    """The Laplacian and the gradient's length along one row: first down, then across."""
    smooth, dy, dyy = turn(lines, 0), turn(lines, 1), turn(lines, 2)
    for x in range(0, stride, 16):
        here = load16(gray, x)
        blur = rise = bend = full_like(here, 0)
        for k in range(1, reach + 1):
            up, down = load16(gray, x - k * stride), load16(gray, x + k * stride)
            second = up + down - (here + here)
            blur = multiply_add(second, weights[3 * k], blur)
            rise = multiply_add(down - up, weights[3 * k + 1], rise)
            bend = multiply_add(second, weights[3 * k + 2], bend)
        store(smooth, x, here + blur)
        store(dy, x, rise)
        store(dyy, x, bend)
    smooth, dy, dyy = pointer(smooth, reach), pointer(dy, reach), pointer(dyy, reach)
    for x in range(0, width, 16):
        here = load16(smooth, x)
        across = full_like(here, 0)
        rise, bend = load16(dy, x) * weights[0], load16(dyy, x) * weights[0]
        for k in range(1, reach + 1):
            left, right = load16(smooth, x - k), load16(smooth, x + k)
            across = multiply_add(right - left, weights[3 * k + 1], across)
            rise = multiply_add(load16(dy, x - k) + load16(dy, x + k), weights[3 * k], rise)
            bend = multiply_add(load16(dyy, x - k) + load16(dyy, x + k), weights[3 * k], bend)
            bend = multiply_add(left + right - (here + here), weights[3 * k + 2], bend)
        store(log, x, bend)
        store(slope, x, sqrt(across * across + rise * rise))


@helper
def _crosses(logs: tuple[Pointer, Pointer, Pointer], x: int) -> Vector:
    """Whether a 4-neighbour differs in sign and is no nearer to zero; one at 0 never is."""
    here, left, right = load8(logs[1], x), load8(logs[1], x - 1), load8(logs[1], x + 1)
    up, down = load8(logs[0], x), load8(logs[2], x)
    low, high = min(min(left, right), min(up, down)), max(max(left, right), max(up, down))
    return ((here >= 0) & (low < 0) & (low <= invert(here))) | (
        (here <= 0) & (high > 0) & (high >= invert(here))
    )


@helper
def _nearest(edges: Ring, y: int, width: int, unit: float, out: Pointer) -> None:
    """Along a row, the strongest edge at the least distance that has one: 0, 1, √2, then 2."""
    above, row, below = turn(edges, y - 1), turn(edges, y), turn(edges, y + 1)
    higher, lower = turn(edges, y - 2), turn(edges, y + 2)
    for x in range(0, width, 8):
        value = max(max(_across(row, x, 2), max(load8(higher, x), load8(lower, x))), 0)
        corners = max(_across(above, x, 1), _across(below, x, 1))
        sides = max(_across(row, x, 1), max(load8(above, x), load8(below, x)))
        for nearer in corners, sides, load8(row, x):
            value = where(nearer >= 0, nearer, value)
        store(out, x, value * unit)


@helper
def _across(row: Pointer, x: int, distance: int) -> Vector:
    return max(load8(row, x - distance), load8(row, x + distance))
