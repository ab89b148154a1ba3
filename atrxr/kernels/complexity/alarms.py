"""What marks a peak as a target, and the false alarms that it would take to find it."""

import numpy as np

from ..forms import Bytes, Float32s, Float64s, Int32s, Pointer
from ..jit import helper, inlined, kernel
from ..simd import absolute, choose, convert, first, full_like, load, pointer, total, where
from .responses import DETECTORS, FLOOR, MARGIN, Responses

_ANGLES, _DISTANCES = np.arange(4) * np.pi / 4, [4, -4, 6, -6, 8, -8, 10, -10, 12, -12]
# The points along each of four lines through a peak, and which of them are near and far.
DOWN, ACROSS = (np.outer(f(_ANGLES), _DISTANCES).round().astype(int) for f in (np.sin, np.cos))
NEAR, FAR = (0, 2), (2, 10)
CUES = 9


def candidates(found: Responses, count: int) -> tuple[Int32s, Float64s]:
    """The places of the `count` highest peaks, and for each a row of positive `_cues`."""
    return _candidates(*found, count)


def log_alarms(
    found: Responses,
    places: Int32s,
    thresholds: Float32s,
    shares: Float64s,
) -> Float64s:
    """For each place, the mean log of how many peaks reach `thresholds` times its response.

    Detectors weigh by `shares`.
    """
    return _log_alarms(found.planes, found.heights, places, thresholds, shares)


@kernel
def _candidates(
    shape: tuple[int, ...],
    gray: Float32s,
    real: Bytes,
    planes: Float32s,
    places: Int32s,
    heights: Float32s,
    count: int,
) -> tuple[Int32s, Float64s]:
    chosen, cues, n = np.empty(len(places), np.int32), np.empty((len(places), CUES)), 0
    cut = heights[0, max(heights.shape[1] - count, 0)]
    for i in places:
        if pointer(planes, i)[0] >= cut:
            for k, cue in enumerate(_cues(i, shape, gray, real, planes)):
                cues[n, k] = cue
            chosen[n] = i
            n += 1
    return chosen[:n], cues[:n]


@kernel
def _log_alarms(
    planes: Float32s, heights: Float32s, places: Int32s, thresholds: Float32s, shares: Float64s
) -> Float64s:
    _, rows, stride = planes.shape
    alarms = np.zeros(len(places))
    for n, i in enumerate(places):
        for k in range(DETECTORS):
            own, counts = _highest(pointer(planes, k * rows * stride + i), stride), 1.0
            for threshold in thresholds:
                counts *= max(count_from(heights[k], threshold * own), 1)  # the target's peak too
            alarms[n] += shares[k] * np.log(counts) / len(thresholds)
    return alarms


@helper
def count_from(ascending: Float32s, level: float) -> int:
    """How many values reach `level`: a binary search with no branch to mispredict."""
    below, span, values = 0, len(ascending), pointer(ascending, 0)
    while span > 1:
        half = span >> 1
        below, span = choose(values[below + half] < level, below + half, below), span - half
    return len(ascending) - below - (values[below] < level)


@helper
def _cues(
    i: int, shape: tuple[int, ...], gray: Float32s, real: Bytes, planes: Float32s
) -> tuple[float, ...]:
    stride, here, known = gray.shape[1], pointer(gray, i), pointer(real, i)
    y, x = divmod(i, stride)
    near, _ = _line_contrasts(planes[DETECTORS], shape, y, x, *NEAR)
    far, farthest = _line_contrasts(planes[DETECTORS], shape, y, x, *FAR)
    top, core = _highest(here, stride), _magnitude(here, stride, 1) / 9
    busy = _magnitude(pointer(planes, i), stride, 12) / _magnitude(known, stride, 12)
    return (
        near,  # contrast, whichever way one looks
        far,
        farthest,  # far more than `far` for a point on an edge or a line
        FLOOR + busy,  # low on quiet ground
        FLOOR + top - core,  # sharpness
        1.1 - top,  # low if hot
        np.float64(_magnitude(known, stride, 2) / 25),  # under 1 if cut by a border
        np.float64(pointer(planes, i)[0]),  # the response
        FLOOR / 10 + busy,  # tells clear sky from quiet ground
    )


@inlined
def _line_contrasts(
    plane: Float32s, shape: tuple[int, ...], y: int, x: int, start: int, stop: int
) -> tuple[float, float]:
    """The least and greatest of a place's contrasts with its row, column and two diagonals."""
    bottom, right = shape[0] + MARGIN - 1, shape[1] + MARGIN - 1
    least, greatest = np.inf, 0.0
    for line in range(len(DOWN)):
        around = 0.0
        for k in range(start, stop):
            row = min(max(y + DOWN[line, k], MARGIN), bottom)
            column = min(max(x + ACROSS[line, k], MARGIN), right)
            around += pointer(plane, row * plane.shape[1])[column]
        contrast = plane[y, x] - around / (stop - start)
        least, greatest = min(least, contrast), max(greatest, contrast)
    return FLOOR + max(least, 0), FLOOR + greatest


@helper
def _highest(middle: Pointer, stride: int) -> float:
    value = middle[0]
    for row in -stride, 0, stride:
        for i in range(row - 1, row + 2):
            value = max(value, middle[i])
    return value


@helper
def _magnitude(middle: Pointer, stride: int, reach: int) -> float:
    """The sum of the absolute values in a square."""
    sums = full_like(convert(load(middle, 0), np.float32), 0)
    for row in range(-reach, reach + 1):
        sums = sums + absolute(convert(load(middle, row * stride - reach), np.float32))
    return total(where(first(2 * reach + 1), sums, 0))
