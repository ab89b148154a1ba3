"""The quantities of `roc` in a sweep over a stack: checked on the way in, named on the way out."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.parameters import for_stack
from ..core.types import Quantity
from ..roc.arguments import aligned, check_not_faded, checked
from ..roc.quantities import NOT_NEGATIVE, PROBABILITY, described

DOMAINS = {"sigma": NOT_NEGATIVE, "goal": PROBABILITY}  # where they differ from those of `roc`


def arguments(ds: xr.Dataset, **given: Quantity) -> dict[str, xr.DataArray]:
    """The arguments, checked and lined up with each other and with the stack."""
    arrays = aligned({name: _argument(name, value, ds) for name, value in given.items()})
    check_not_faded(given)
    return arrays


def known(argument: xr.DataArray) -> NDArray[np.float64]:
    """Its values other than NaN, of which there must be some."""
    if argument.isnull().all():
        raise ValueError(f"{argument.name} is NaN throughout, and so would the result be")
    return argument.values[argument.notnull().values]


def with_quantities(
    result: xr.Dataset, ds: xr.Dataset, arrays: Mapping[str, xr.DataArray]
) -> xr.Dataset:
    """The result with each argument as a described coordinate, whether it was swept or not."""
    coords = {dim: c.variable for a in arrays.values() for dim, c in a.coords.items()}
    coords |= {name: array.variable for name, array in arrays.items() if name not in coords}
    coords = {name: c for name, c in coords.items() if name not in ds.coords}
    return result.assign_coords(described({}, coords).coords)


def _argument(name: str, value: Quantity, ds: xr.Dataset) -> xr.DataArray:
    if isinstance(value, Mapping):
        value = xr.DataArray(list(value.values()), {"sensor": list(value)})
    return for_stack(name, checked(name, value, DOMAINS.get(name)), ds).rename(name)
