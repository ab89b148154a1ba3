"""The median of the frames that were laid over another."""

import numpy as np

from ..forms import Float32s
from ..jit import inlined, kernel

LAYERS = 4
NONE = np.float32("inf")


@kernel
def subtract_median(pixels: Float32s, layers: Float32s, levels: Float32s) -> None:
    """Take from flat pixels the median of four layers, each at its gain and offset in `levels`.

    A layer counts only where it is not NaN. Where none does, the pixel becomes NaN.
    """
    gains = levels[0, 0], levels[1, 0], levels[2, 0], levels[3, 0]
    offsets = levels[0, 1], levels[1, 1], levels[2, 1], levels[3, 1]
    for at in range(len(pixels)):
        a, b = _sorted(layers[0, at] * gains[0] + offsets[0], layers[1, at] * gains[1] + offsets[1])
        c, d = _sorted(layers[2, at] * gains[2] + offsets[2], layers[3, at] * gains[3] + offsets[3])
        first, fourth = min(a, c), max(b, d)
        second, third = _sorted(max(a, c), min(b, d))
        lower = second if third < NONE else first
        upper = third if fourth < NONE else second if second < NONE else first
        median = (lower + upper) / np.float32(2)
        pixels[at] = pixels[at] - median if first < NONE else np.float32(np.nan)


@inlined
def _sorted(a: np.float32, b: np.float32) -> tuple[np.float32, np.float32]:
    """With `NONE` for NaN."""
    a, b = a if a < NONE else NONE, b if b < NONE else NONE
    return min(a, b), max(a, b)
