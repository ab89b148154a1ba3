"""What a frame's defects are measured against: its noise and its span. Both follow its gain."""

import numpy as np

from ..forms import Float64s, Mask, Plane
from ..jit import kernel
from ..simd import pointer

SAMPLES, TURN = 1024, 633  # a lattice by the golden ratio, which covers any frame evenly
SHARE_OF_SPAN = 0.2
FEWEST_STEPS, MOST_STEPS = 10, 32
ROUNDING = 12**-0.5  # the noise of rounding, in steps


def yardsticks(image: Plane, valid: Mask, highest: float | np.floating) -> tuple[float, float]:
    """The frame's noise, and the least jump from its neighbours that a defect makes.

    The median step between neighbours is near the standard deviation of white noise. Where it is 0,
    the smallest step is one gray level for all we know, so a drawing in two values has no defect.
    """
    left, right = _sample_pairs(image, valid)
    if not left.size:
        return np.inf, np.inf
    noise = step = float(np.sort(abs(left - right))[left.size // 2])
    if not step:
        smallest = np.full(image.shape[1], highest, image.dtype)
        _smallest_steps(image, valid, smallest)
        step = float(smallest.min())
        noise = ROUNDING * step
    low, high = np.sort(left)[[left.size // 50, -1 - left.size // 50]].tolist()
    return noise, min(max(SHARE_OF_SPAN * (high - low), FEWEST_STEPS * step), MOST_STEPS * step)


@kernel
def _sample_pairs(image: Plane, valid: Mask) -> tuple[Float64s, Float64s]:
    """Pixels and their right neighbours, where both are valid."""
    height, width = image.shape
    left, right, count = np.empty(SAMPLES), np.empty(SAMPLES), 0
    for i in range(SAMPLES):
        y, x = i * height // SAMPLES, i * TURN % SAMPLES * (width - 1) // SAMPLES
        if valid[y, x] and valid[y, x + 1]:
            left[count], right[count] = image[y, x], image[y, x + 1]
            count += 1
    return left[:count], right[:count]


@kernel
def _smallest_steps(image: Plane, valid: Mask, smallest: Plane) -> None:
    """Lower `smallest` to each column's least step, other than 0, to the right or down."""
    (height, width), kind, least = image.shape, image.dtype.type, pointer(smallest, 0)
    flags = valid.view(np.uint8)
    for y in range(height):
        row, known = pointer(image, y * width), pointer(flags, y * width)
        for ahead, length in (1, width - 1), (width, width * (y + 1 < height)):
            for x in range(length):
                step = kind(max(row[x], row[x + ahead]) - min(row[x], row[x + ahead]))
                lower = (known[x] & known[x + ahead] != 0) & (step > 0) & (step < least[x])
                least[x] = step if lower else least[x]
        if kind(0.5) == 0 and y % 16 == 0 and 1 in smallest:  # the least that an integer can step
            return
