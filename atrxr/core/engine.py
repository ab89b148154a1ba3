"""The one engine that sweeps: functions of a frame, over a stack and the grid of their arguments.

A scalar argument adds no dimension. Any other adds its own, but for those of the stack, along which
it gives each frame its own value.
"""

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
    """A call as it travels to the tasks. An argument is a column, with a value for each cell."""

    function: CellFunction
    outputs: Mapping[str, Output]
    grid: tuple[int, ...]
    columns: Mapping[str, list[Any]]
    per_frame: Mapping[str, str]
    """For each argument whose column differs between frames, the input that holds it."""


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
    ds = ds.drop_vars([dim for dim in swept if dim in ds.coords and not ds[dim].ndim])
    plans = []
    outputs: dict[str, Output] = {}
    coords: dict[Hashable, xr.Variable] = {}
    for number, call in enumerate(calls):
        grid = _grid(call, places)
        columns, per_frame = {}, {}
        for name, argument in call.arguments.items():
            own = {dim: argument.sizes[dim] for dim in places if dim in argument.dims}
            spread = argument.variable.set_dims(own | grid)
            if own:
                per_frame[name] = f"{number}.{name}"
                inputs[per_frame[name]] = xr.DataArray(spread)
            else:
                columns[name] = spread.values.ravel().tolist()
            coords |= {k: c.variable for k, c in argument.coords.items() if k not in ds.coords}
        plans.append(Plan(call.function, call.outputs, tuple(grid.values()), columns, per_frame))
        outputs |= {n: replace(o, sizes={**grid, **o.sizes}) for n, o in call.outputs.items()}
    function = partial(_run_all, plans)
    if window:
        return map_windows(ds, function, outputs, inputs, window).assign_coords(coords)
    return map_frames(ds, function, outputs, inputs, reach).assign_coords(coords)


def _grid(call: Call, places: tuple[Hashable, ...]) -> dict[Any, int]:
    sizes = (item for argument in call.arguments.values() for item in argument.sizes.items())
    return {dim: size for dim, size in sizes if dim not in places}


def _run_all(plans: Sequence[Plan], frame: Frame) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for plan in plans:
        results.update(_run(plan, frame))
    return results


def _run(plan: Plan, frame: Frame) -> Mapping[str, Any]:
    columns = dict(plan.columns)
    for name, key in plan.per_frame.items():
        columns[name] = np.ravel(frame.inputs[key]).tolist()
    rows = zip(*columns.values(), strict=True) if columns else [()]
    cells = [plan.function(frame, **dict(zip(columns, row, strict=True))) for row in rows]
    if len(cells) == 1:  # it fills its place as it is, and a plane is not copied
        return cells[0]
    results = {}
    for cell, index in zip(cells, np.ndindex(plan.grid), strict=True):
        for name, value in cell.items():
            if name not in results:
                output = plan.outputs[name]
                shape = plan.grid + (np.shape(value) if output.sizes else ())
                results[name] = np.full(shape, output.fill, output.dtype)
            results[name][index] = value
    return results
