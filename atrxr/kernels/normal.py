"""Tails of the standard normal distribution, to 3e-13 relative, in loops that vectorise.

Q(x) = exp(−x²/2)·R(x), where R is smooth enough in 1/(x + 4) for one polynomial to serve all x ≥ 0.
The exponential and the logarithm are spelt out, since a call to libm would stop the vectoriser.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from ..private.numba import BaseContext, Signature
from .forms import Float64s
from .jit import helper, kernel

LN2 = math.log(2)
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
ONE = 1023 << 52  # the bits of 1.0
UNDERFLOW = -708.0


def _smooth(u: Any) -> Any:
    x = 8 / (u + 1) - 4
    return erfcx(x / math.sqrt(2)) / 2 * (x + 4)


# Coefficients from the constant term up; an even number of each.
RATIO = tuple(chebyshev.cheb2poly(chebyshev.chebinterpolate(_smooth, 21)))
EXP = tuple(1 / math.factorial(i) for i in range(12))
ATANH = tuple(1 / i for i in range(1, 28, 2))


def _unrolled(typing_context: object, coefficients: types.UniTuple, x: types.Float) -> tuple:
    """Horner's rule on the even and on the odd terms, unrolled, with fused multiply-adds."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]
    ) -> ir.Value:
        def step(total: ir.Value, factor: ir.Value, term: ir.Value) -> ir.Value:
            product = builder.fmul(total, factor, flags=["contract"])
            return builder.fadd(product, term, flags=["contract"])

        def in_squares(terms: list[ir.Value]) -> ir.Value:
            return reduce(lambda total, term: step(total, square, term), reversed(terms))

        terms, x = cgutils.unpack_tuple(builder, arguments[0]), arguments[1]
        square = builder.fmul(x, x)
        return step(in_squares(terms[1::2]), x, in_squares(terms[::2]))

    return x(coefficients, x), generate


_polynomial: Any = intrinsic(_unrolled)


@helper
def _ratio(x: float) -> float:
    t = 1 / (x + 4)
    return t * _polynomial(RATIO, 8 * t - 1)


@helper
def _exp(y: float) -> float:
    shifted = y * (1 / LN2) + ROUNDER
    power = np.int64((np.float64(shifted).view(np.int64) << 52) + ONE).view(np.float64)
    return 0.0 if y < UNDERFLOW else power * _polynomial(EXP, y - (shifted - ROUNDER) * LN2)


@kernel
def upper_tail(z: Float64s) -> None:
    """Replace each z by Q(z)."""
    for i in range(z.size):
        x = abs(z[i])
        q = _exp(-0.5 * x * x) * _ratio(x)
        z[i] = 1 - q if z[i] < 0 else q


@kernel
def log_lower_tail(z: Float64s) -> None:
    """Replace each z by ln(1 − Q(z)), using ln m = 2·atanh((m − 1)/(m + 1))."""
    for i in range(z.size):
        y, ratio = -0.5 * z[i] * z[i], _ratio(abs(z[i]))
        q = _exp(y) * ratio
        bits = np.float64(ratio).view(np.int64)
        mantissa = np.int64(bits & (2**52 - 1) | ONE).view(np.float64)
        exponent = np.int32(bits >> 52) - np.int32(1023)
        left = z[i] < 0
        excess = mantissa - 1 if left else -q
        s = excess / (excess + 2)
        z[i] = (y + np.int32(exponent) * LN2 if left else 0.0) + 2 * s * _polynomial(ATANH, s * s)
