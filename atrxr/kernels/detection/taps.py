"""The windows of a plane: their weighted sums, and their covariance."""

import math

import numpy as np
from numpy.typing import NDArray

from ..forms import Float64s, Indices, Mask, Plane, Pointer, Vector
from ..jit import inlined, kernel
from ..planes import blank, scratch
from ..simd import LANES, full_like, load, load4, load8, multiply_add, pointer, store, total
from ..vectors import Builder, Context, Kinds, Value, VectorType, instruction

BATCH = 9 * LANES  # windows that are multiplied together while they are in the cache

Three = tuple[Vector, Vector, Vector]


def weighted_sums(plane: Float64s, weights: NDArray[np.floating]) -> Float64s:
    """Correlate with `weights`, wherever all of them fit.

    `plane` is float64 and comes from `blank`, as the result does.
    """
    rows, columns = np.indices(weights.shape).reshape(2, -1)
    out = blank((plane.shape[0] - rows[-1], plane.shape[1] - columns[-1]))
    _weighted_sums(plane, rows * plane.shape[1] + columns, weights.flatten(), out)
    return out


def separable_sums(
    plane: Float64s, down: Float64s, across: Float64s, clear: Mask
) -> tuple[Float64s, float, float]:
    """Correlate with the outer product of `down` and `across`, at the windows that are `clear`.

    It gives the sums, flat and in `scratch`, with their mean and standard deviation. `plane` comes
    from `blank`.
    """
    line, out = np.zeros(plane.shape[1] + 2 * LANES), scratch(clear.size + LANES, float)
    count, mean, variance = _separable_sums(plane, down, across, clear, line, out)
    return out[:count], mean, math.sqrt(max(variance, 0))


def window_covariance(plane: Plane, corners: Indices, size: int, step: int) -> Float64s:
    """Between the values of the square windows that start at the flat indices `corners`.

    `size` is a multiple of 3. A matrix product would start BLAS's own threads, which spin against
    dask's. Products of bytes add up exactly in float32, which takes half the time.
    """
    rows, columns = step * np.indices((size, size)).reshape(2, -1)
    sums, products = np.zeros(size**2), np.zeros((size**2, size**2))
    offsets = rows * plane.shape[1] + columns
    batch = scratch(size**2 * BATCH, np.float32 if plane.dtype == np.uint8 else float)
    _moments(plane.ravel(), corners, offsets, batch, sums, products)
    products = np.where(np.tri(size**2, dtype=bool), products, products.T)
    return (products - np.outer(sums, sums) / len(corners)) / (len(corners) - 1)


@instruction(lambda memory, index: VectorType(memory.dtype, 256 // memory.dtype.bitwidth))
def _load(context: Context, builder: Builder, kinds: Kinds, *values: Value) -> Value:
    """32 bytes of floats, so that the sums and their operands fit the registers of AVX2."""
    return (load8 if kinds[0].dtype.bitwidth == 32 else load4)(context, builder, kinds, *values)


@kernel
def _moments(
    plane: Plane, corners: Indices, offsets: Indices, batch: Plane, sums: Float64s, products: Plane
) -> None:
    """Sums and lower products of the windows less one pixel's value, which spares precision."""
    origin = np.float64(plane[corners[0]])
    for start in range(0, len(corners), BATCH):
        these = corners[start : start + BATCH]
        for i, offset in enumerate(offsets):
            values, row = pointer(plane, offset), pointer(batch, i * BATCH)
            for n in range(BATCH):
                row[n] = values[these[n]] - origin if n < len(these) else 0
            for n in range(0, BATCH, LANES):
                sums[i] += total(load(row, n))
        for i in range(0, len(offsets), 3):
            for j in range(0, i + 1, 3):
                rows, others = pointer(batch, i * BATCH), pointer(batch, j * BATCH)
                zero = full_like(_load(rows, 0), 0)
                a = b = c = zero, zero, zero  # nine sums share six loads
                for n in range(0, BATCH, 32 // batch.itemsize):
                    three = _load(others, n), _load(others, BATCH + n), _load(others, 2 * BATCH + n)
                    a = _add_products(a, _load(rows, n), three)
                    b = _add_products(b, _load(rows, BATCH + n), three)
                    c = _add_products(c, _load(rows, 2 * BATCH + n), three)
                for k, each in enumerate((a, b, c)):
                    for m in range(3):
                        products[i + k, j + m] += total(each[m])


@inlined
def _add_products(sums: Three, value: Vector, three: Three) -> Three:
    return (
        multiply_add(value, three[0], sums[0]),
        multiply_add(value, three[1], sums[1]),
        multiply_add(value, three[2], sums[2]),
    )


@kernel
def _weighted_sums(plane: Float64s, offsets: Indices, weights: Float64s, out: Float64s) -> None:
    height, width = out.shape
    for y in range(height):
        for x in range(0, width, LANES):
            i = y * plane.shape[1] + x
            value = load(plane, i) * weights[0]
            for k in range(1, len(offsets)):
                value = multiply_add(load(plane, i + offsets[k]), weights[k], value)
            store(out, y * width + x, value)


@kernel
def _separable_sums(
    plane: Float64s, down: Float64s, across: Float64s, clear: Mask, line: Float64s, out: Float64s
) -> tuple[int, float, float]:
    """A row at a time, while it is in the cache. The moments are about the first sum."""
    (height, width), stride = clear.shape, plane.shape[1]
    count, first, second = 0, 0.0, 0.0
    for y in range(height):
        row, wanted, kept = pointer(out, count), pointer(clear, y * width), 0
        for x in range(0, stride, LANES):
            store(line, x, _along(pointer(plane, y * stride + x), stride, down))
        for x in range(0, width, LANES):
            store(row, x, _along(pointer(line, x), 1, across))
        for x in range(width):
            kept += wanted[x]
        if kept < width:
            kept = 0
            for x in range(width):
                row[kept] = row[x]
                kept += wanted[x]
        origin = out[0]
        store(row, kept, origin)
        sums = squares = full_like(load8(row, 0), 0)
        for x in range(0, kept, 8):
            value = load8(row, x) - origin
            sums, squares = sums + value, multiply_add(value, value, squares)
        count, first, second = count + kept, first + total(sums), second + total(squares)
    return count, out[0] + first / count, second / count - (first / count) ** 2


@inlined
def _along(start: Pointer, step: int, taps: Float64s) -> Vector:
    value = load(start, 0) * taps[0]
    for k in range(1, len(taps)):
        value = multiply_add(load(start, k * step), taps[k], value)
    return value
