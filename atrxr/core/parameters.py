"""Parameters as dimensions: a scalar adds none, a sequence one, and a DataArray its own."""

from typing import Any

import numpy as np
import xarray as xr

LIMITS = {"p": (0, 100), "z": (0, 1), "edge_sigma": (0.25, 100)}


def as_dimension(name: str, value: Any) -> xr.DataArray:
    """Label a parameter's value or values."""
    if isinstance(value, xr.DataArray):
        return value
    values = np.asarray(value)
    if values.ndim > 1 or values.size == 0:
        raise ValueError(
            f"{name} must be a number, a flat list of numbers or a DataArray; got {value!r}"
        )
    if values.ndim == 0:
        return xr.DataArray(values)
    return xr.DataArray(values, coords={name: values})


def for_stack(name: str, value: Any, ds: xr.Dataset) -> xr.DataArray:
    """Check a metric's parameter, and line it up with the stack along the dimensions they share."""
    array = as_dimension(name, value).compute()
    values, (low, high) = array.values, LIMITS.get(name, (-np.inf, np.inf))
    if name in LIMITS and not (
        values.dtype.kind in "iuf" and ((low <= values) & (values <= high)).all()
    ):
        raise ValueError(f"{name} must lie between {low} and {high}; got {values.tolist()!r}")
    return lined_up(name, array, ds) if array.ndim else array


def lined_up(name: str, array: xr.DataArray, ds: xr.Dataset) -> xr.DataArray:
    """Select the stack's labels along the dimensions that the two share."""
    differing = [
        d for d, i in array.indexes.items() if d in ds.indexes and not i.equals(ds.indexes[d])
    ]
    try:
        array = array.sel({dim: ds[dim].values for dim in differing})
        xr.align(array, ds, join="exact", copy=False)
    except (KeyError, ValueError):
        shared = [dim for dim in array.dims if dim in ds.dims]
        raise ValueError(
            f"{name} needs a value for each of the stack's labels along {shared}"
        ) from None
    return array
