"""Checking arguments, labelling them and lining them up."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, TypeVar, overload

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core.parameters import as_dimension
from ..core.types import Quantity
from .quantities import FINITE, QUANTITIES, Domain, Floats

T = TypeVar("T")


def is_lazy(value: object) -> bool:
    return getattr(value, "chunks", None) is not None and hasattr(value, "compute")


@overload
def checked(name: str, value: xr.DataArray, domain: Domain | None = None) -> xr.DataArray: ...
@overload
def checked(name: str, value: ArrayLike, domain: Domain | None = None) -> Floats: ...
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
    try:
        values = np.asarray(value)
    except ValueError:  # lists of unequal depth
        values = np.asarray(None)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a real number or an array of them; got {value!r:.60}")
    values = values.astype(float, copy=False)
    wrong = ~((domain.low <= values) & (values <= domain.high))
    if wrong.any() and isinstance(value, np.ndarray):
        wrong &= ~np.isnan(values)
    if wrong.any():
        raise ValueError(f"{name} must be {domain.text}; got {values[wrong][0]:g}")
    return values


def _checked_block(name: str, domain: Domain, block: ArrayLike) -> Floats:
    return checked(name, np.asarray(block), domain)


def swept(name: str, value: Quantity, domain: Domain | None = None) -> xr.DataArray:
    """Check and label a number, a sequence, a mapping from sensor to number, or a DataArray."""
    if isinstance(value, Mapping):
        return xr.DataArray(checked(name, list(value.values()), domain), {"sensor": list(value)})
    if isinstance(value, xr.DataArray):
        return checked(name, value, domain)
    values = checked(name, value, domain)
    if np.isnan(values).any():
        raise ValueError(f"{name} must be free of NaN, since its values are labels")
    return as_dimension(name, value).astype(float)


def aligned(arrays: Mapping[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    """Put the labels of shared dimensions in one order. No label may be missing from any array."""
    first: dict[Hashable, str] = {}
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


def labelled(
    arrays: Mapping[str, xr.DataArray] | None = None, /, **values: Quantity
) -> dict[str, xr.DataArray]:
    """Line up the swept `values` with each other and with `arrays`, which are checked already."""
    lined_up = aligned({**(arrays or {}), **{name: swept(name, v) for name, v in values.items()}})
    check_not_faded(values)
    return lined_up


def check_not_faded(given: Mapping[str, Quantity | None]) -> None:
    """Refuse a bare array of contrasts that falls along the ranges: it would be swept apart."""
    r, contrast = given.get("r"), given.get("contrast")
    if r is None or not (isinstance(contrast, np.ndarray) and contrast.size > 1):
        return
    ranges = np.asarray(r)
    if ranges.shape != contrast.shape:
        return
    near_to_far = np.abs(contrast[ranges.argsort()])
    if (np.diff(near_to_far) <= 0).all():
        raise ValueError(
            "contrast is a bare array that falls along r, so it may hold one value for each range; "
            "if so, give the contrast at zero range and extinction, or label it as "
            "xarray.DataArray(contrast, {'r': r}); for every contrast at every range, give a list"
        )


def either(**pair: T | None) -> dict[str, T]:
    """The one of two arguments that was given."""
    given = {name: value for name, value in pair.items() if value is not None}
    if len(given) != 1:
        raise ValueError(f"give either {' or '.join(pair)}; got {'both' if given else 'neither'}")
    return given
