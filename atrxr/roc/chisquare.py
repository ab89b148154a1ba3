"""Tails of a generalised chi-square, with relative accuracy however far out.

The Laplace transform is inverted along a ray from the saddle point, where the integrand neither
oscillates nor cancels. The methods of Imhof and Davies control only the absolute error.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from .quantities import Floats

Complexes = NDArray[np.complex128]

STEP = 0.05
NODES = np.arange(-6.5 / STEP, 60 / STEP) * STEP
RADII = np.exp(NODES - np.exp(-NODES - 3))  # sparse next to the saddle, where little changes
WIDTHS = STEP * (1 + np.exp(-NODES - 3))
RAYS = np.exp(1j * np.pi * np.array([3 / 8, 5 / 8]))
STRIDE = 256  # points of a ray taken at a time
NEGLIGIBLE = 1e-18


class Form(NamedTuple):
    """The sum of a·u² + b·u + c over independent standard normal u.

    Where `centred`, c is taken to be b²/4a, so that the term is exactly a square. Values near the
    extreme of a sum of squares then keep their relative precision.
    """

    a: Floats
    b: Floats
    c: Floats
    centred: NDArray[np.bool_]

    @property
    def mean(self) -> float:
        return float(np.sum(self.a + self.c))

    @property
    def deviation(self) -> float:
        return math.sqrt(np.sum(2 * self.a**2 + self.b**2))

    def log_tails(self, t: float) -> tuple[float, float]:
        """ln P(sum > t) and ln P(sum ≤ t)."""
        if t >= self.mean:
            upper = self._log_upper(t)
            return upper, math.log1p(-math.exp(upper))
        lower = Form(-self.a, self.b, -self.c, self.centred)._log_upper(-t)
        return math.log1p(-math.exp(lower)), lower

    def _cumulant(self, s: Complexes) -> Complexes:
        """The conjugate of q = 1 − 2as is kept as two real arrays, which is many times faster."""
        real, imaginary = 1 - s.real[..., None] * (2 * self.a), s.imag[..., None] * (2 * self.a)
        norm = real**2 + imaginary**2
        over_q = np.column_stack([self.c * self.centred, self.b**2 / 2 * ~self.centred])
        squares, others = ((real / norm) @ over_q + 1j * ((imaginary / norm) @ over_q)).T
        log_q = np.log(norm).sum(axis=-1) / 2 - 1j * np.arctan2(imaginary, real).sum(axis=-1)
        return s * (self.c @ ~self.centred + squares + s * others) - log_q / 2

    def _slope(self, s: float) -> float:
        q = 1 - 2 * self.a * s
        plain = self.c + self.b**2 * (s / q) * ((1 - self.a * s) / q)
        return (np.where(self.centred, self.c / q / q, plain) + self.a / q).sum()

    @np.errstate(all="ignore")
    def _log_upper(self, t: float) -> float:
        def excess(log_s: float) -> float:
            s = math.exp(log_s)
            return math.asinh(s * (self._slope(s) - t) - 1)

        highest = math.log(1e100 / self.deviation)
        if self.a.max() > 0:
            highest = min(highest, -math.log(2 * self.a.max()) - 1e-13)
        if excess(highest) <= 0:
            return -math.inf
        lowest = -math.log(1e3 * (self.deviation + abs(t - self.mean)))
        saddle = math.exp(optimize.brentq(excess, lowest, highest, xtol=1e-14, maxiter=500))
        peak = float(self._cumulant(np.array(saddle)).real) - saddle * t
        if peak < -1e13:  # the rest is below the last digits of the logarithm
            return peak
        q = 1 - 2 * self.a * saddle
        curvature = np.sum(2 * (self.a * saddle / q) ** 2 + (self.b * saddle / q) ** 2 / q) + 1
        rays = [self._terms(t, saddle, peak, ray * saddle / math.sqrt(curvature)) for ray in RAYS]
        terms = [np.empty(0, complex) for _ in rays]
        while True:  # follow whichever ray is smaller so far, since it will cancel less
            best = int(np.fmin([abs(each).sum() for each in terms], np.inf).argmin())
            if (more := next(rays[best], None)) is None:
                return peak + math.log(terms[best].imag.sum() / math.pi)
            terms[best] = more

    def _terms(
        self, t: float, saddle: float, peak: float, direction: complex
    ) -> Iterator[Complexes]:
        """Ever more of the integrand along a ray, until it is negligible."""
        terms = np.empty(0, complex)
        for start in range(0, RADII.size, STRIDE):
            part = slice(start, start + STRIDE)
            z = direction * RADII[part]
            s = saddle + z
            terms = np.append(
                terms, np.exp(self._cumulant(s) - s * t - peak) * z / s * WIDTHS[part]
            )
            small = abs(terms) < NEGLIGIBLE * np.maximum.accumulate(abs(terms))
            if small.any():
                yield terms[: small.argmax()]
                return
            yield terms
