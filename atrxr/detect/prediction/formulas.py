"""Map functions of a frame over a stack and over the grid of their arguments."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...core.blocks import FRAME_DIMS, Output, map_frames
from ...core.parameters import for_stack
from ...core.targets import target_inputs
from ...metrics import Frame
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
    outputs, inputs, calls = {}, target_inputs(ds), {}
    for name, result in results.items():
        used = [each for each in arrays if each in inspect.signature(result.function).parameters]
        grid = {
            str(dim): size
            for each in used
            for dim, size in arrays[each].sizes.items()
            if dim not in FRAME_DIMS
        }
        for each in used:
            lacking = {dim: size for dim, size in grid.items() if dim not in arrays[each].dims}
            inputs[f"{name}.{each}"] = arrays[each].expand_dims(lacking).transpose(..., *grid)
        attrs = {"long_name": result.long_name, "units": result.units}
        outputs[name] = Output(grid | dict(result.sizes), attrs=attrs)
        calls[name] = result.function, used, tuple(grid.values()), tuple(result.sizes.values())
    coords = {dim: c.variable for a in arrays.values() for dim, c in a.coords.items()}
    coords |= {name: array.variable for name, array in arrays.items() if name not in coords}
    coords = {name: c for name, c in coords.items() if name not in ds.coords}
    found = map_frames(ds, partial(_on_frame, calls), outputs, inputs)
    return found.assign_coords(described({}, coords).coords)


def _argument(name: str, value: Any, ds: xr.Dataset) -> xr.DataArray:
    if isinstance(value, Mapping):
        value = xr.DataArray(list(value.values()), {"sensor": list(value)})
    return for_stack(name, checked(name, value, DOMAINS.get(name)), ds).rename(name)


def _on_frame(calls: Mapping[str, Any], frame: Frame) -> dict[str, Any]:
    found = {}
    for name, (function, used, grid, shape) in calls.items():
        found[name] = np.full(grid + shape, np.nan)
        for index in np.ndindex(grid):
            values = {each: float(frame.inputs[f"{name}.{each}"][index]) for each in used}
            if np.isfinite([*values.values()]).all():
                found[name][index] = function(frame, **values)  # None becomes NaN
    return found
