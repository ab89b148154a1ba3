"""The taps of a sampled Gaussian, which edges and the Laplacian detector share."""

import numpy as np

from .forms import Float64s


def gaussian_taps(sigma: float, fewest: int = 1) -> tuple[Float64s, Float64s]:
    """Its taps and those of its second derivative, from the middle outwards.

    They are cut at 4σ, and zeros make up the `fewest`.
    """
    radius = int(4 * sigma + 0.5)
    x = np.arange(max(radius + 1, fewest))
    smooth = np.exp(-0.5 * (x / sigma) ** 2) * (x <= radius)
    smooth /= 2 * smooth.sum() - smooth[0]
    return smooth, (x**2 - sigma**2) * smooth / sigma**4
