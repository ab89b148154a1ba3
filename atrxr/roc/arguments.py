"""Checking arguments, labelling them and lining them up."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any

import numpy as np
import xarray as xr

from ..core.parameters import as_dimension
from .quantities import FINITE, QUANTITIES, Domain, attributes, described


def is_lazy(value: Any) -> bool:
    return getattr(value, "chunks", None) is not None and hasattr(value, "compute")


def checked(name: str, value: Any, domain: Domain | None = None) -> Any:
    """The value as float64, refused if it is outside its domain.

    A dask array is checked block by block when it is computed. NaN in an array is missing data,
    and passes; as a plain number or in a list it is a mistake.
    """
    domain = domain or (QUANTITIES[name].domain if name in QUANTITIES else FINITE)
    if isinstance(value, xr.DataArray):
        return value.copy(deep=False, data=checked(name, value.data, domain))
    if is_lazy(value):
        meta = np.empty((0,) * value.ndim)
        return value.map_blocks(partial(_checked_block, name, domain), meta=meta)
    values = np.asarray(value)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a real number or an array of them; got {value!r:.60}")
    values = values.astype(float, copy=False)
    wrong = ~((domain.low <= values) & (values <= domain.high))
    if wrong.any() and isinstance(value, np.ndarray):
        wrong &= ~np.isnan(values)
    if wrong.any():
        raise ValueError(f"{name} must be {domain.text}; got {values[wrong][0]:g}")
    return values


def _checked_block(name: str, domain: Domain, block: Any) -> Any:
    return checked(name, np.asarray(block), domain)


def swept(name: str, value: Any) -> xr.DataArray:
    """Check and label a number, a sequence, a mapping from sensor to number, or a DataArray."""
    if isinstance(value, Mapping):
        return xr.DataArray(checked(name, list(value.values())), {"sensor": list(value)})
    if isinstance(value, xr.DataArray):
        return checked(name, value)
    values = checked(name, value)
    if np.isnan(values).any():
        raise ValueError(f"{name} must be free of NaN, since its values are labels")
    return as_dimension(name, value).astype(float)


def aligned(arrays: Mapping[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    """Put the labels of shared dimensions in one order. No label may be missing from any array."""
    first: dict[Any, str] = {}
    result = {  # quantities that an earlier result left as coordinates may no longer hold
        name: array.drop_vars((array.coords.keys() & QUANTITIES.keys()) - set(array.dims))
        for name, array in arrays.items()
    }
    for name, array in arrays.items():
        for dim in array.dims:
            other = first.setdefault(dim, name)
            ours, theirs = array.indexes.get(dim), arrays[other].indexes.get(dim)
            same = array.sizes[dim] == arrays[other].sizes[dim]
            if same and ours is not None and theirs is not None and not ours.equals(theirs):
                if same := ours.is_unique and set(ours) == set(theirs):
                    result[name] = result[name].reindex({dim: theirs})
            elif theirs is None:
                first[dim] = name
            if not same:
                raise ValueError(f"{other} and {name} must have the same labels along {dim}")
    return result


def labelled(arrays: Mapping[str, xr.DataArray] | None = None, **values: Any) -> dict[str, Any]:
    """Line up the swept `values` with each other and with `arrays`, which are checked already."""
    lined_up = aligned({**(arrays or {}), **{name: swept(name, v) for name, v in values.items()}})
    check_not_faded(values)
    return lined_up


def check_not_faded(given: Mapping[str, Any]) -> None:
    """Refuse a bare array of contrasts that falls along the ranges: it would be swept apart."""
    r, contrast = given.get("r"), given.get("contrast")
    if r is None or not (isinstance(contrast, np.ndarray) and contrast.size > 1):
        return
    if (
        np.shape(r) == contrast.shape
        and (np.diff(abs(contrast[np.argsort(np.asarray(r))])) <= 0).all()
    ):
        raise ValueError(
            "contrast is a bare array that falls along r, so it may hold one value for each range; "
            "if so, give the contrast at zero range and extinction, or label it as "
            "xarray.DataArray(contrast, {'r': r}); for every contrast at every range, give a list"
        )


def either(**pair: Any) -> dict[str, Any]:
    """The one of two arguments that was given."""
    given = {name: value for name, value in pair.items() if value is not None}
    if len(given) != 1:
        raise ValueError(f"give either {' or '.join(pair)}; got {'both' if given else 'neither'}")
    return given


def elementwise(result: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Let a formula take numbers, lists and NumPy, dask or xarray arrays, and check them.

    Numbers and bare arrays broadcast as in NumPy. Once any argument is a list, a mapping or a
    DataArray, all are `swept` and the result is a DataArray called `result`.
    """

    def decorate(formula: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(formula)
        def function(*args: Any, **kwargs: Any) -> Any:
            bound = inspect.signature(formula).bind(*args, **kwargs)
            bound.apply_defaults()
            given = bound.arguments
            if any(
                isinstance(v, list | tuple | range | Mapping | xr.DataArray) for v in given.values()
            ):
                arrays = labelled(**given).values()
                value = xr.apply_ufunc(_blockwise, formula, *arrays, dask="allowed")
                coords = described({}, value.coords).coords
                return xr.DataArray(value.data, coords, value.dims, result, attributes(result))
            return _blockwise(formula, *(checked(name, v) for name, v in given.items()))

        function.__wrapped__.__qualname__ += ".__wrapped__"  # so that pickle finds the formula
        return function

    return decorate


def _blockwise(formula: Callable[..., Any], *arrays: Any) -> Any:
    if not any(map(is_lazy, arrays)):
        return formula(*arrays)
    import dask.array as da

    return da.apply_gufunc(
        formula,
        ",".join(["()"] * len(arrays)) + "->()",
        *arrays,
        output_dtypes=float,
        allow_rechunk=True,
    )
