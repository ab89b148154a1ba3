"""Windows whose values lie a step apart: their weighted sums, and their covariance."""

import numpy as np
from numpy.typing import NDArray

from ..forms import Float64s, Indices, Vector
from ..jit import inlined, kernel
from ..planes import blank, scratch
from ..simd import LANES, full_like, load, load4, multiply_add, pointer, store, total

BATCH = 5 * LANES  # windows that are multiplied together while they are in the cache

Three = tuple[Vector, Vector, Vector]


def weighted_sums(plane: Float64s, weights: NDArray[np.floating], step: int = 1) -> Float64s:
    """Correlate with `weights` that lie `step` pixels apart, wherever all of them fit.

    `plane` is float64 and comes from `blank`, as the result does.
    """
    rows, columns = step * np.indices(weights.shape).reshape(2, -1)
    out = blank((plane.shape[0] - rows[-1], plane.shape[1] - columns[-1]))
    _weighted_sums(plane, rows * plane.shape[1] + columns, weights.flatten(), out)
    return out


def window_covariance(plane: Float64s, corners: Indices, size: int, step: int) -> Float64s:
    """Between the values of the square windows that start at the flat indices `corners`.

    `size` is a multiple of 3. A matrix product would start BLAS's own threads, which spin against
    dask's.
    """
    rows, columns = step * np.indices((size, size)).reshape(2, -1)
    sums, products = np.zeros(size**2), np.zeros((size**2, size**2))
    offsets, batch = rows * plane.shape[1] + columns, scratch(size**2 * BATCH, float)
    _moments(plane.ravel(), corners, offsets, batch, sums, products)
    products = np.where(np.tri(size**2, dtype=bool), products, products.T)
    return (products - np.outer(sums, sums) / len(corners)) / (len(corners) - 1)


@kernel
def _moments(
    plane: Float64s,
    corners: Indices,
    offsets: Indices,
    batch: Float64s,
    sums: Float64s,
    products: Float64s,
) -> None:
    """Sums and lower products of the windows less one pixel's value, which spares precision."""
    origin = plane[corners[0]]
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
                zero = full_like(load4(rows, 0), 0)
                a = b = c = zero, zero, zero  # nine sums share six loads
                for n in range(0, BATCH, 4):
                    three = load4(others, n), load4(others, BATCH + n), load4(others, 2 * BATCH + n)
                    a = _add_products(a, load4(rows, n), three)
                    b = _add_products(b, load4(rows, BATCH + n), three)
                    c = _add_products(c, load4(rows, 2 * BATCH + n), three)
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
