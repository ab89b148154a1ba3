"""Formulas of a frame and of a design's quantities, checked and labelled as `roc` does."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...core.engine import Call, sweep
from ...core.frame import Frame
from ...core.parameters import for_stack
from ...core.targets import target_inputs
from ...core.unpacking import Output
from ...roc.arguments import aligned, check_not_faded, checked
from ...roc.quantities import NOT_NEGATIVE, PROBABILITY, described

DOMAINS = {"sigma": NOT_NEGATIVE, "goal": PROBABILITY}  # where they differ from those of `roc`


class Result(NamedTuple):
    """A function of a frame and of numbers that it names, which gives None where undefined."""

    function: Callable[..., Any]
    long_name: str
    units: str = "1"
    sizes: Mapping[str, int] = {}
    """The dimensions of one value."""


def arguments(ds: xr.Dataset, **given: Any) -> dict[str, xr.DataArray]:
    """The arguments, checked and lined up with each other and with the stack."""
    arrays = aligned({name: _argument(name, value, ds) for name, value in given.items()})
    check_not_faded(given)
    return arrays


def known(argument: xr.DataArray) -> NDArray[np.float64]:
    """Its values other than NaN, of which there must be some."""
    if argument.isnull().all():
        raise ValueError(f"{argument.name} is NaN throughout, and so would the result be")
    return argument.values[argument.notnull().values]


def over_grid(
    ds: xr.Dataset, results: Mapping[str, Result], arrays: Mapping[str, xr.DataArray]
) -> xr.Dataset:
    """Each result, lazily, over the frames and the dimensions of the arguments that it names."""
    calls = []
    for name, result in results.items():
        named = inspect.signature(result.function).parameters
        output = Output(result.sizes, attrs={"long_name": result.long_name, "units": result.units})
        used = {each: array for each, array in arrays.items() if each in named}
        calls.append(Call(partial(_where_defined, name, result.function), {name: output}, used))
    return with_quantities(sweep(ds, calls, target_inputs(ds)), ds, arrays)


def with_quantities(
    result: xr.Dataset, ds: xr.Dataset, arrays: Mapping[str, xr.DataArray]
) -> xr.Dataset:
    """The result with each argument as a described coordinate, whether it was swept or not."""
    coords = {dim: c.variable for a in arrays.values() for dim, c in a.coords.items()}
    coords |= {name: array.variable for name, array in arrays.items() if name not in coords}
    coords = {name: c for name, c in coords.items() if name not in ds.coords}
    return result.assign_coords(described({}, coords).coords)


def _argument(name: str, value: Any, ds: xr.Dataset) -> xr.DataArray:
    if isinstance(value, Mapping):
        value = xr.DataArray(list(value.values()), {"sensor": list(value)})
    return for_stack(name, checked(name, value, DOMAINS.get(name)), ds).rename(name)


def _where_defined(
    name: str, function: Callable[..., Any], frame: Frame, /, **values: float
) -> dict[str, Any]:
    value = function(frame, **values) if all(map(math.isfinite, values.values())) else None
    return {} if value is None else {name: value}
