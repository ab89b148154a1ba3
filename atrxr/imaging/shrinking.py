"""Blur and area mean as one banded matrix for each axis, evaluated only at the new pixels."""

import math
from functools import lru_cache
from typing import Any, TypeVar

import cv2
import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse

from ..kernels.sensing import mix_rows

Array = NDArray[Any]
Sizes = TypeVar("Sizes", int, xr.Variable)
SLIVER = 1e-9  # of a pixel; less is an error of rounding
REACH = 4  # standard deviations
STRIP = 128  # new rows at a time, so that what lies between the two passes stays in the cache
READ_AS_THEY_ARE = np.uint8, np.uint16, np.float32, np.float64


def shrunk_size(size: Sizes, r: float | xr.Variable) -> Any:
    """How many new pixels cover `size` old ones. The last may cover only what is left."""
    return np.ceil(size / r - SLIVER).astype("i4")


def shrink(image: Array, r: float, blur: float = 0) -> Array:
    """The mean of the blurred image over each new pixel, as a new array of floats."""
    dtype = np.result_type(image.dtype, np.float32)
    if r == 1 and not blur:
        return image.astype(dtype, order="C")
    image = np.ascontiguousarray(image, None if image.dtype in READ_AS_THEY_ARE else dtype)
    (rows, down), across = (_taps(size, r, blur, dtype) for size in image.shape)
    result = np.empty((len(rows), len(across[0])), dtype)
    for top in range(0, len(rows), STRIP):
        strip = slice(top, top + STRIP)
        turned = cv2.transpose(_mixed(image, rows[strip], down[strip]))
        cv2.transpose(_mixed(turned, *across), result[strip])
    return result


def _mixed(image: Array, rows: Array, weights: Array) -> Array:
    mixed = np.empty((len(rows), image.shape[1]), weights.dtype)
    mix_rows(image, rows, weights, mixed)
    return mixed


@lru_cache(256)
def matrix(size: int, r: float, blur: float = 0) -> sparse.csr_array:
    """The weight of each old pixel in each new one, along one axis. Each row sums to 1."""
    places, weights = _spread(_edges(size, r), blur * r)
    places %= 2 * size  # those beyond the frame are mirrored into it, so that blur loses no flux
    places = np.minimum(places, 2 * size - 1 - places)
    rows, taps = np.nonzero(weights)
    return sparse.csr_array((weights[rows, taps], (rows, places[rows, taps])), (len(places), size))


def noise_left(r: float, blur: float) -> float:
    """The share of white noise's standard deviation that outlasts `shrink`, in the mean."""
    edges, rim = _edges(math.ceil(r * (64 + 2 * REACH * blur)), r), math.ceil(REACH * blur)
    return float((_spread(edges[rim : -1 - rim], blur * r)[1] ** 2).sum(axis=1).mean())


def _edges(size: int, r: float) -> Array:
    edges = np.minimum(np.arange(shrunk_size(size, r) + 1.0) * r, size)
    return np.where(abs(edges - edges.round()) < SLIVER, edges.round(), edges)


def _spread(edges: Array, sigma: float) -> tuple[Array, Array]:
    """For each stretch between `edges`, the old pixels that a blur lets into it, and their weights.

    The share of a pixel's light that falls short of an edge is a running sum of the bell.
    """
    bell, lengths = _bell(sigma), np.diff(edges)[:, None]
    steps = np.arange(bell.size + 1) - bell.size // 2
    firsts = np.floor(edges[:-1, None]).astype(int)
    places = firsts + np.arange(steps[0], steps[-1] + math.ceil(lengths.max()))
    shares = np.append(0, bell.cumsum())
    low, high = (np.interp(e[:, None] - places, steps, shares) for e in (edges[:-1], edges[1:]))
    return places, (high - low) / lengths


def _bell(sigma: float) -> Array:
    """Samples of a Gaussian. A narrow one is widened until they have the variance asked for."""
    steps = np.arange(-math.ceil(REACH * sigma), math.ceil(REACH * sigma) + 1)

    def sampled(width: float) -> Array:
        weights = np.exp(-0.5 * (steps / width) ** 2)
        return weights / weights.sum()

    if sigma >= 1:
        return sampled(sigma)
    low, high = 0.0, 1.1
    for _ in range(40):
        width = (low + high) / 2
        low, high = (width, high) if sampled(width) @ steps**2 < sigma**2 else (low, width)
    return sampled(high)


@lru_cache(256)
def _taps(size: int, r: float, blur: float, dtype: np.dtype) -> tuple[Array, Array]:
    """`matrix` as the kernel takes it: the old pixels of each new one, and their weights."""
    weights = matrix(size, r, blur)
    counts = np.diff(weights.indptr)[:, None]
    steps = np.arange(counts.max())
    at = weights.indptr[1:, None] - np.minimum(steps + 1, counts)
    return weights.indices[at].astype(np.int64), (weights.data[at] * (steps < counts)).astype(dtype)
