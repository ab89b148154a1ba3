"""What a lens and its pixels pass of each frequency, and so their image of a rectangle.

Lengths are in pixels and frequencies in cycles per pixel. Without diffraction, defocus and smear,
the image is the outer product of two of `roc.optics.bar_profile`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ..roc.quantities import Floats, Numbers

HIGHEST = 48  # cycles per pixel; a pixel passes 0.2% of a point's energy beyond it


class Optics(NamedTuple):
    """All that blurs the light before the pixels average it. Arrays broadcast."""

    q: Numbers
    """wavelength·f_number/pitch. Diffraction passes nothing beyond 1/q."""
    blur: Numbers = 0.0
    """The standard deviation of a Gaussian."""
    defocus: Numbers = 0.0
    """The diameter of a uniform disc."""
    smear: Numbers = 0.0
    """The length of a uniform streak along the rows."""

    def parts(self, fy: Floats, fx: Floats) -> dict[str, Floats]:
        """The factors of the transfer function, without those that are 1 throughout."""
        radial = np.sqrt(fy * fy + fx * fx)
        x = np.minimum(radial * self.q, 1)
        parts = {"diffraction": (np.arccos(x) - x * np.sqrt(1 - x * x)) * (2 / math.pi)}
        if np.any(self.blur):
            rate = -2 * (math.pi * self.blur) ** 2
            parts["blur"] = np.exp(rate * fy * fy) * np.exp(rate * fx * fx)
        if np.any(self.defocus):
            z = np.maximum(math.pi * self.defocus * radial, 1e-9)
            parts["defocus"] = 2 * special.j1(z) / z
        if np.any(self.smear):
            parts["smear"] = np.sinc(self.smear * fx)
        return parts

    def transfer(self, fy: Floats, fx: Floats) -> Floats:
        """The optical transfer function, which is real. It leaves out the pixel's aperture."""
        first, *others = self.parts(fy, fx).values()
        return math.prod(others, start=first)

    def band(self, side: Numbers, lobes: float) -> Floats:
        """The frequency at which the optics, or so many `lobes` of a bar's spectrum, end."""
        narrow = np.maximum(self.q, self.blur / 0.6)
        return 1 / np.maximum(narrow, np.maximum(np.minimum(side, 0.7) / lobes, 1 / HIGHEST))

    @property
    def spread(self) -> Numbers:
        """About the radius of the core of a point's image."""
        return self.q + self.blur + (self.defocus + self.smear) / 4

    def image(
        self, size: tuple[float, float], centre: tuple[float, float], reach: tuple[int, int]
    ) -> Floats:
        """Pixels −reach to reach of a rectangle of unit contrast. Each pair is (y, x).

        The optics are those of one camera. Diffraction spreads a share of about 0.2·q/reach of the
        light beyond these pixels.
        """
        waves, frequencies = [], []
        for side, at, far in zip(size, centre, reach, strict=True):
            period = 2 * (far + abs(at)) + side + 16 + 16 * self.spread
            f = (np.arange(math.ceil(self.band(side, lobes=8) * period)) + 0.5) / period
            phases = 2 * np.pi * np.outer(np.arange(-far, far + 1) - at, f)
            waves.append(np.cos(phases) * bar_spectrum(side, f) * (2 / period))
            frequencies.append(f)
        return waves[0] @ self.transfer(frequencies[0][:, None], frequencies[1]) @ waves[1].T


def bar_spectrum(width: Numbers, f: Floats) -> Floats:
    """The spectrum of a bar of unit contrast, averaged over a pixel, at frequencies above 0."""
    angle = math.pi * f
    return np.sin(angle * width) * (np.sin(angle) / (angle * angle))
