"""What a sensor does to a scene: weighted means of rows, and noise that is a function of place."""

import math

import numpy as np
from numpy import float32, int32, int64, uint64

from .forms import Int64s, Plane
from .jit import inlined, kernel

GOLDEN = uint64(0x9E3779B97F4A7C15)
ROOT_HALF = 0x3F3504F3  # the bits of √½ as a float32
LOG_TERMS = tuple(float32(2 / n) for n in (9, 7, 5, 3, 1))
SINE_TERMS = tuple(float32((-1) ** (n // 2) / math.factorial(n)) for n in (11, 9, 7, 5, 3, 1))


@kernel
def mix_rows(image: Plane, rows: Int64s, weights: Plane, out: Plane) -> None:
    """Make row i of `out` the sum of the image's `rows[i]` by `weights[i]`, which come in fours."""
    for i in range(out.shape[0]):
        line = out[i]
        line[:] = 0
        for k in range(0, rows.shape[1], 4):
            a, b = image[rows[i, k]], image[rows[i, k + 1]]
            c, d = image[rows[i, k + 2]], image[rows[i, k + 3]]
            p, q, r, s = weights[i, k], weights[i, k + 1], weights[i, k + 2], weights[i, k + 3]
            for j in range(line.size):
                line[j] += (p * a[j] + q * b[j]) + (r * c[j] + s * d[j])


@kernel
def add_noise(image: Plane, sigma: float, key: uint64, top: int, left: int) -> None:
    """Add white Gaussian noise that depends only on `key` and on each pixel's place.

    SplitMix64 scrambles the place, and Box and Muller's transform makes it normal, out to 7.5
    deviations. No pixel waits for another, so the loop is compiled to vector instructions.
    """
    deviation = float32(sigma)
    for i in range(image.shape[0]):
        line, first = image[i], key + uint64(((top + i) << 32) + left) * GOLDEN
        for j in range(line.size):
            bits = _scrambled(first + uint64(j) * GOLDEN)
            uniform = (float32(int64(bits >> uint64(24))) + float32(0.5)) * float32(2.0**-40)
            turn = float32(int32(bits & uint64(0xFFFFFF))) - float32(2.0**23 - 0.5)
            radius = np.sqrt(abs(float32(2) * _log(uniform)))
            line[j] += deviation * radius * _sine(turn * float32(math.pi / 2**24))


@inlined
def _scrambled(bits: uint64) -> uint64:
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@inlined
def _log(value: float32) -> float32:
    """The bits give the exponent. The log of the rest, from √½ to √2, is a series of artanh."""
    bits = float32(value).view(int32)
    exponent = int32((bits - ROOT_HALF) >> 23)
    rest = int32(bits - (exponent << 23)).view(float32)
    ratio = (rest - float32(1)) / (rest + float32(1))
    return float32(exponent) * float32(math.log(2)) + _odd_series(ratio, LOG_TERMS)


@inlined
def _sine(angle: float32) -> float32:
    """For angles within a quarter turn of 0."""
    return _odd_series(angle, SINE_TERMS)


@inlined
def _odd_series(x: float32, terms: tuple[float32, ...]) -> float32:
    total = float32(0)
    for term in terms:
        total = total * (x * x) + term
    return total * x
