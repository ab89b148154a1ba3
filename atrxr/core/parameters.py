"""Parameters as dimensions: a scalar adds none, a sequence one, and a DataArray its own."""

import json
from collections.abc import Mapping

import numpy as np
import xarray as xr

LIMITS = {"p": (0, 100), "z": (0, 1), "edge_sigma": (0.25, 100)}


def as_dimension(name: str, value: object) -> xr.DataArray:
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


def for_stack(name: str, value: object, ds: xr.Dataset) -> xr.DataArray:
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


def look_up(ds: xr.Dataset, key: object, dims: tuple[str, ...], argument: str) -> xr.DataArray:
    """A variable of `ds` by its name, or a DataArray lined up with `ds`, over some of `dims`."""
    if isinstance(key, str) and key in ds.variables:
        key = ds[key]
    if not isinstance(key, xr.DataArray):
        known = [str(name) for name, c in ds.coords.items() if set(c.dims) <= set(dims)]
        raise ValueError(
            f"{argument} must be a DataArray or one of {', '.join(known)}; got {key!r}"
        )
    if extra := set(key.dims) - (set(dims) & set(ds.dims)):
        raise ValueError(f"{argument} has the further dimensions {extra}; select one of each")
    return lined_up(argument, key, ds)


def as_json(parameters: Mapping[str, object]) -> str:
    return json.dumps(parameters, default=_plain, sort_keys=True)


def _plain(value: object) -> object:
    """An array as lists, and a function or other object by its name."""
    if hasattr(value, "__array__") or isinstance(value, range):
        return np.asarray(value).tolist()
    return getattr(value, "__name__", type(value).__name__)
