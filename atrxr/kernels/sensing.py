"""What a sensor does to a scene: weighted means of rows, and noise that is a function of place."""

import math

import numpy as np
from numpy import float32, int32, int64, uint64

from .forms import Int64s, Plane
from .jit import inlined, kernel
from .simd import convert, load, store
from .vectors import LANES

GOLDEN = uint64(0x9E3779B97F4A7C15)
ROOT_HALF = 0x3F3504F3  # the bits of √½ as a float32
LOG_TERMS = tuple(float32(2 / n) for n in (9, 7, 5, 3, 1))
SINE_TERMS = tuple(float32((-1) ** (n // 2) / math.factorial(n)) for n in (11, 9, 7, 5, 3, 1))


@kernel
def mix_rows(image: Plane, rows: Int64s, weights: Plane, out: Plane) -> None:
    """Make row i of `out` the sum of the image's `rows[i]` by `weights[i]`."""
    width, kind = image.shape[1], out.dtype.type
    for i in range(out.shape[0]):
        for j in range(0, width if width >= LANES else 0, LANES):
            left = min(j, width - LANES)  # the last vector overlaps the one before
            sums = convert(load(image, rows[i, 0] * width + left), kind) * weights[i, 0]
            for k in range(1, rows.shape[1]):
                sums = sums + convert(load(image, rows[i, k] * width + left), kind) * weights[i, k]
            store(out, i * width + left, sums)
        for j in range(width if width < LANES else 0):
            out[i, j] = 0
            for k in range(rows.shape[1]):
                out[i, j] += kind(image[rows[i, k], j]) * weights[i, k]


@kernel
def add_noise(image: Plane, sigma: float, key: uint64, top: int, left: int) -> None:
    """Add white Gaussian noise that depends only on `key` and on each pixel's place.

    SplitMix64 scrambles the place, and Box and Muller's transform makes it normal, out to 7.4
    deviations. Its sine goes to an even row, and its cosine to the next. No pixel waits for
    another, so the loop is compiled to vector instructions.
    """
    (height, width), deviation = image.shape, float32(sigma)
    outside = np.zeros(width, image.dtype)
    for i in range(-(top % 2), height, 2):
        even = image[i] if i >= 0 else outside
        odd = image[i + 1] if i + 1 < height else outside
        first = key + uint64(((top + i) << 32) + left) * GOLDEN
        for j in range(width):
            bits = _scrambled(first + uint64(j) * GOLDEN)
            uniform = (float32(int64(bits >> uint64(25))) + float32(0.5)) * float32(2.0**-39)
            turn = float32(int32(bits & uint64(0xFFFFFF))) - float32(2.0**23 - 0.5)
            angle = turn * float32(math.pi / 2**24)
            radius = deviation * np.sqrt(abs(float32(2) * _log(uniform)))
            radius = -radius if bits & uint64(2**24) else radius
            even[j] += radius * _sine(angle)
            odd[j] += radius * _sine(float32(math.pi / 2) - abs(angle))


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
