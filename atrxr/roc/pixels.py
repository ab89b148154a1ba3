"""Arguments that describe a window: a value for each pixel, or a covariance between pixels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core.types import Quantity
from .arguments import checked, labelled
from .quantities import POSITIVE, Domain, Floats

PIXEL, PIXEL2 = "pixel", "pixel2"
VECTOR, MATRIX = [PIXEL], [PIXEL, PIXEL2]
PLANE = ["y", "x"]
MAX_PIXELS = 4096


def values(
    name: str, value: ArrayLike, domain: Domain | None = None, dims: list[str] = VECTOR
) -> xr.DataArray:
    """Check an array, and name its axes if it is bare: `dims` last, with cases before them."""
    if isinstance(value, xr.DataArray):
        return checked(name, value, domain).drop_vars(dims, errors="ignore")
    bare = checked(name, value, domain)
    cases = [f"case{i or ''}" for i in reversed(range(bare.ndim - len(dims)))]
    array = xr.DataArray(bare, dims=[*cases, *dims][: bare.ndim])
    return array.squeeze([dim for dim in cases if array.sizes[dim] == 1])


def plane(name: str, value: ArrayLike) -> xr.DataArray:
    """An array over (y, x). A flat one is a single row."""
    if not isinstance(value, xr.DataArray) and np.ndim(value) == 1:
        value = np.atleast_2d(value)
    array = values(name, value, dims=PLANE)
    if not (set(PLANE) <= set(array.dims) and array.size):
        raise ValueError(f"{name} must be an array over y and x; got {dict(array.sizes)}")
    return array


def apply(
    function: Callable[..., object],
    arguments: Sequence[tuple[xr.DataArray, list[str]]],
    outputs: Sequence[list[str]] = ([],),
    vectorize: bool = False,
    **sizes: int,
) -> Any:
    """Apply a function to arrays, each with the dimensions that it needs whole as its last axes."""
    return xr.apply_ufunc(
        function,
        *(array for array, _ in arguments),
        input_core_dims=[dims for _, dims in arguments],
        output_core_dims=outputs,
        vectorize=vectorize,
        keep_attrs=False,
        dask="parallelized",
        output_dtypes=[float] * len(outputs),
        dask_gufunc_kwargs={"allow_rechunk": True, "output_sizes": sizes},
    )


def window(
    vectors: Mapping[str, ArrayLike], covariances: Mapping[str, ArrayLike], **swept: Quantity
) -> dict[str, xr.DataArray]:
    """Line up a window's statistics as whole vectors and matrices, and parameters to sweep."""
    arrays = {name: values(name, value) for name, value in vectors.items()}
    arrays |= {name: values(name, value, dims=MATRIX) for name, value in covariances.items()}
    for name, array in arrays.items():
        if array.ndim and PIXEL not in array.dims:
            raise ValueError(f"{name} needs a dimension called {PIXEL}; it has {array.dims}")
    arrays = labelled(arrays, **swept)
    size = max(array.sizes.get(PIXEL, 0) for array in arrays.values())
    if not 1 <= size <= MAX_PIXELS:
        names = ", ".join([*vectors, *covariances])
        raise ValueError(
            f"one of {names} must list the window's 1 to {MAX_PIXELS} pixels; got {size}"
        )
    ones = xr.DataArray(np.ones(size), dims=VECTOR)
    arrays |= {name: arrays[name] * ones for name in vectors}
    for name in covariances:
        array = arrays[name]
        if PIXEL2 in array.dims:
            arrays[name] = apply(partial(_definite, name), [(array, MATRIX)], [MATRIX])
        else:
            variances = checked(f"the variances in {name}", array, POSITIVE)
            arrays[name] = variances * xr.DataArray(np.eye(size), dims=MATRIX)
    return arrays


def hypotheses(
    mean0: ArrayLike,
    mean1: ArrayLike,
    cov0: ArrayLike,
    cov1: ArrayLike | None,
    weights: ArrayLike | None = None,
    **swept: Quantity,
) -> dict[str, xr.DataArray]:
    """The `window` of both hypotheses. `cov1` defaults to `cov0`."""
    vectors, covariances = {"mean0": mean0, "mean1": mean1}, {"cov0": cov0}
    if weights is not None:
        vectors["weights"] = weights
    if cov1 is not None:
        covariances["cov1"] = cov1
    arrays = window(vectors, covariances, **swept)
    return {"cov1": arrays["cov0"]} | arrays


def _definite(name: str, matrix: Floats) -> Floats:
    if matrix.shape[-1] != matrix.shape[-2]:
        raise ValueError(f"{name} must be square; got the shape {matrix.shape[-2:]}")
    scale = np.sqrt(abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    if (abs(matrix - matrix.mT) > 1e-6 * scale[..., None] * scale[..., None, :]).any():
        raise ValueError(f"{name} must be symmetric and positive definite; it is not symmetric")
    try:
        pivots = np.diagonal(np.linalg.cholesky(matrix), axis1=-2, axis2=-1)
    except np.linalg.LinAlgError:
        pivots = np.zeros(1)
    if not (pivots > 1e-7 * scale).all():  # less is the rounding error of a singular matrix
        raise ValueError(f"{name} must be positive definite; it has an eigenvalue of 0 or less")
    return (matrix + matrix.mT) / 2
