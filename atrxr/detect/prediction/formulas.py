"""Formulas of a frame and of the quantities that they name, as calls of the sweeping engine."""

import inspect
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...core.engine import Call, sweep
from ...core.frame import Frame
from ...core.targets import target_inputs
from ...core.unpacking import Output
from ..swept import with_quantities

Value = float | NDArray[np.float64]


class Formula(NamedTuple):
    """A function of a frame and of numbers that it names, which gives None where undefined."""

    function: Callable[..., Value | None]
    long_name: str
    units: str = "1"
    sizes: Mapping[str, int] = {}
    """The dimensions of one value."""


def over_grid(
    ds: xr.Dataset, formulas: Mapping[str, Formula], arrays: Mapping[str, xr.DataArray]
) -> xr.Dataset:
    """Each formula, lazily, over the frames and the dimensions of the arguments that it names."""
    calls = []
    for name, formula in formulas.items():
        named = inspect.signature(formula.function).parameters
        attrs = {"long_name": formula.long_name, "units": formula.units}
        outputs = {name: Output(formula.sizes, attrs=attrs)}
        used = {each: array for each, array in arrays.items() if each in named}
        calls.append(Call(partial(_where_defined, name, formula.function), outputs, used))
    return with_quantities(sweep(ds, calls, target_inputs(ds)), ds, arrays)


def _where_defined(
    name: str, function: Callable[..., Value | None], frame: Frame, /, **values: float
) -> dict[str, Value]:
    value = function(frame, **values) if all(map(math.isfinite, values.values())) else None
    return {} if value is None else {name: value}
