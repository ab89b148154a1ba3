"""The one engine that sweeps: functions of a frame, over a stack and the grid of their arguments.

A scalar argument adds no dimension. Any other adds its own, but for those of the stack, along which
it gives each frame its own value.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .blocks import map_frames
from .dims import place_dims
from .frame import Frame
from .unpacking import Output
from .windows import map_windows

CellFunction = Callable[..., Mapping[str, Any]]
"""Takes a frame and one value of each argument, by name. An output that it leaves out is NaN."""


@dataclass(frozen=True)
class Call:
    """A function to run at each cell of the grid that its arguments span."""

    function: CellFunction
    outputs: Mapping[str, Output]
    """What it gives for one cell. The grid's dimensions go before these outputs' own."""
    arguments: Mapping[str, xr.DataArray] = field(default_factory=dict)
    """Each is lined up with the stack, and with the others."""


class Plan(NamedTuple):
    """A call as it travels to the tasks."""

    function: CellFunction
    outputs: Mapping[str, Output]
    grid: tuple[int, ...]
    cells: list[dict[str, Any]]
    """For each cell of the grid in turn, the arguments that are the same in all frames."""
    per_frame: Mapping[str, str]
    """For each other argument, the input that holds it."""


def sweep(
    ds: xr.Dataset,
    calls: Sequence[Call],
    inputs: Mapping[str, xr.DataArray] | None = None,
    *,
    window: tuple[int, int] | None = None,
    reach: int = 0,
) -> xr.Dataset:
    """The lazy outputs of all calls, which share each frame and its features.

    `inputs` and `reach` are as for `map_frames`. With `window`, each window stands for a frame.
    """
    places, inputs = place_dims(ds), dict(inputs or {})
    swept = {dim for call in calls for dim in _grid(call, places)}
    if selected := [dim for dim in swept if dim in ds.coords and not ds.variables[dim].ndim]:
        ds = ds.drop_vars(selected)
    plans = []
    outputs: dict[str, Output] = {}
    coords: dict[Hashable, xr.Variable] = {}
    for number, call in enumerate(calls):
        grid = _grid(call, places)
        columns, per_frame = {}, {}
        for name, argument in call.arguments.items():
            own = {dim: argument.sizes[dim] for dim in places if dim in argument.dims}
            spread = argument.variable
            if spread.dims != (*own, *grid):
                spread = spread.set_dims(own | grid)
            if own:
                per_frame[name] = f"{number}.{name}"
                inputs[per_frame[name]] = xr.DataArray(spread)
            else:
                columns[name] = spread.values.ravel().tolist()
            coords |= {k: c for k, c in argument.coords.variables.items() if k not in ds.coords}
        shape = tuple(grid.values())
        cells = [{n: column[i] for n, column in columns.items()} for i in range(math.prod(shape))]
        plans.append(Plan(call.function, call.outputs, shape, cells, per_frame))
        outputs |= {n: replace(o, sizes={**grid, **o.sizes}) for n, o in call.outputs.items()}
    function = partial(_run_all, plans)
    if window:
        result = map_windows(ds, function, outputs, inputs, window)
    else:
        result = map_frames(ds, function, outputs, inputs, reach)
    return result.assign_coords(coords) if coords else result


def _grid(call: Call, places: tuple[Hashable, ...]) -> dict[Any, int]:
    sizes = (item for argument in call.arguments.values() for item in argument.sizes.items())
    return {dim: size for dim, size in sizes if dim not in places}


def _run_all(plans: Sequence[Plan], frame: Frame) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for plan in plans:
        results.update(_run(plan, frame))
    return results


def _run(plan: Plan, frame: Frame) -> Mapping[str, Any]:
    cells = plan.cells
    for name, key in plan.per_frame.items():
        column = np.ravel(frame.inputs[key]).tolist()
        cells = [cell | {name: value} for cell, value in zip(cells, column, strict=True)]
    if len(cells) == 1:  # it fills its place as it is, and a plane is not copied
        return plan.function(frame, **cells[0])
    results = {}
    for number, cell in enumerate(cells):
        for name, value in plan.function(frame, **cell).items():
            if name not in results:
                output = plan.outputs[name]
                shape = len(cells), *(np.shape(value) if output.sizes else ())
                results[name] = np.full(shape, output.fill, output.dtype)
            results[name][number] = value
    return {name: rows.reshape(plan.grid + rows.shape[1:]) for name, rows in results.items()}
