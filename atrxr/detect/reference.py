"""The reference detectors, as functions of one frame and the size factor k.

Borders reflect, and a pixel without data takes the value of the nearest one that has it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import kelvin
from ..core.frame import Frame
from ..kernels.detection import filters
from ..kernels.detection.boxes import box_sums, standardised
from ..kernels.detection.filters import highest, mirrored
from ..kernels.gaussian import gaussian_taps

Plane = NDArray[Any]
CELLS = (3, 5, 7, 9)  # the sizes of LCM's and MPCM's cells at k = 1


def odd(size: float) -> int:
    return int(size) | 1


def gray_level(frame: Frame) -> float:
    """One count or 0.01 K, or 1/255 of the gray range where that is less, as for floats up to 1."""
    return kelvin.STEP if frame.gray_range == kelvin.RANGE else min(1, frame.gray_range / 255)


def top_hat(frame: Frame, k: float) -> Plane:
    """The frame less its opening with a square of 11k, then a 3×3 mean."""
    size = odd(11 * k)
    return filters.top_hat(mirrored(frame.gray, size), size)


def log(frame: Frame, k: float) -> Plane:
    """The negated Laplacian of a Gaussian of σ = 2k, cut at 4σ and made to sum to zero."""
    gray, (smooth, curve) = frame.gray, _gaussian(2 * k)
    return filters.laplacian(mirrored(gray, len(smooth) - 1, _precision(gray)), smooth, curve)


@lru_cache
def _gaussian(sigma: float) -> tuple[Plane, Plane]:
    """Its taps and those of its negated second derivative, from the middle outwards."""
    smooth, curve = gaussian_taps(sigma)
    return smooth, (2 * curve.sum() - curve[0]) * smooth - curve


def _precision(gray: Plane) -> type[np.floating]:
    """Counts need no more than float32. Floats may have any magnitude."""
    return np.float32 if gray.dtype.kind == "u" else np.float64


def contrast_box(frame: Frame, k: float) -> Plane:
    """The mean of a box of 5k, less that of the ring between boxes of 9k and 17k."""
    size, inner, outer = odd(5 * k), odd(9 * k), odd(17 * k)
    gray, area, ring, reach = frame.gray, size**2, outer**2 - inner**2, outer // 2
    sums, scale = box_sums(gray, reach, area * ring), _precision(gray)(1 / (area * ring))
    return sums(reach, (size, ring), (inner, area), (outer, -area), scale=scale)


def cfar(frame: Frame, k: float) -> Plane:
    """(The mean of a box of 3k − that of the ring) / (the ring's deviation + 2 gray levels)."""
    size, inner, outer = odd(3 * k), odd(9 * k), odd(17 * k)
    gray, count, reach = frame.gray, outer**2 - inner**2, outer // 2
    sums, squares = (box_sums(gray, reach, count, power) for power in (1, 2))
    ring, power = (each(reach, (outer, 1), (inner, -1)) for each in (sums, squares))
    floor = _precision(gray)(2 * gray_level(frame))
    return standardised(sums(reach, (size, 1)), ring, power, size**2, count, floor)


def max_median(frame: Frame, k: float) -> Plane:
    """The frame less the highest median of four lines of 11k through each pixel."""
    gray, size = frame.gray, odd(11 * k)
    background = filters.highest_median(mirrored(gray, size // 2), size)
    return np.subtract(gray, background, dtype=np.result_type(gray, np.float32))


def lcm(frame: Frame, k: float) -> Plane:
    """The square of a cell's brightest pixel, over the highest mean of the eight cells around it.

    This is the one detector that an offset changes. A mean counts as at least one gray level.
    """
    image = frame.filled
    image = image if image.dtype in (np.uint8, np.uint16) else image.astype(float)
    cell_sums = _cell_sums(image, k)

    def contrast(size: int) -> Plane:
        around = filters.highest_neighbour(cell_sums(size), size)
        np.maximum(around, gray_level(frame) * size**2, out=around)
        peak = highest(mirrored(image, size // 2), size, size)
        square = _scaled(np.square(peak, dtype=around.dtype), size**2)
        return np.divide(square, around, out=around)

    return _best(contrast, k)


def mpcm(frame: Frame, k: float) -> Plane:
    """The lowest product of a cell's differences in mean to two opposite neighbours."""
    cell_sums = _cell_sums(frame.gray, k)

    def contrast(size: int) -> Plane:
        return _scaled(filters.patch_contrast(cell_sums(size), size), size**-4)

    return _best(contrast, k)


def _cell_sums(image: Plane, k: float) -> Callable[[int], Plane]:
    """For a size, the sum of each square of that size, to that many pixels past the frame."""
    largest = odd(max(CELLS) * k)
    sums = box_sums(image, margin := largest * 3 // 2, largest**2)
    return lambda size: sums(margin - size, (size, 1), scale=_precision(image)(1))


def _best(contrast: Callable[[int], Plane], k: float) -> Plane:
    """The highest contrast at any size of cell."""
    best, *others = sorted({odd(cell * k) for cell in CELLS})
    plane = contrast(best)
    for size in others:
        np.maximum(plane, contrast(size), out=plane)
    return plane


def _scaled(plane: Plane, factor: float) -> Plane:
    return np.multiply(plane, factor, out=plane)


DETECTORS = {f.__name__: f for f in (top_hat, log, contrast_box, cfar, max_median, lcm, mpcm)}
