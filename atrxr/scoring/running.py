"""Run metrics over a stack: each at every scale and every combination of its parameters."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from dask.tokenize import normalize_token

from ..core.blocks import FRAME_DIMS, Output, frame_sizes, map_frames
from ..core.fingerprint import fingerprint
from ..core.parameters import for_stack
from ..core.scales import DEFAULT_SCALES, check_fit, check_scales
from ..core.targets import outlines
from ..core.windows import map_windows, window_shape
from ..metrics import Frame, Metric, Regions
from ..metrics.registry import COMMON_PARAMETERS
from .supplied import Inputs


@dataclass(frozen=True)
class Call:
    """One metric, with what it needs to run on a frame."""

    metric: Metric
    grid: dict[str, int]
    """The dimensions that the function is called along: `scale` first, if it is one."""
    fixed: dict[str, Any]
    swept: tuple[str, ...]
    """Arguments that vary. They travel with the frame as inputs named <metric>.<argument>."""
    slots: int
    """The length of the `target` dimension."""

    def __dask_tokenize__(self) -> Any:
        fixed = {name: fingerprint(value) for name, value in self.fixed.items()}
        return normalize_token((self.metric, self.grid, fixed, self.swept, self.slots))


def evaluate(
    ds: xr.Dataset,
    metrics: Sequence[Metric],
    given: Mapping[str, Any],
    nested: bool = False,
    coords: Mapping[str, Any] | None = None,
    window: Any = None,
    inputs: Mapping[str, Inputs] | None = None,
) -> xr.Dataset:
    """A lazy Dataset of `metrics`, with the parameters `given`.

    `coords` label new axes. `inputs` are as from `supplied`; only those in use are read.
    """
    inputs = {k: v for k, v in (inputs or {}).items() if any(k in m.inputs for m in metrics)}
    scales = check_scales(ds.scale.values)
    shape = None if window is None else window_shape(window)
    if any("scale" in metric.dims for metric in metrics) and "labels" not in inputs:
        if unusual := sorted({*scales} - {*DEFAULT_SCALES}):
            check_fit(unusual, *frame_sizes(ds))
        if shape:
            check_fit(scales, *shape, what="window")
    _check_names(metrics, given)
    ds = ds.assign_coords(coords) if coords else ds
    if "targets" in inputs and "target" not in ds.dims:  # one slot was selected
        ds = ds.assign_coords(target=[ds.target.item() if "target" in ds.coords else 0])
    calls, outputs, record = [], {}, {"nested": nested, "scales": scales.tolist()}
    record |= {"inputs": sorted(inputs)} if inputs else {}
    parameters: Inputs = {}
    for metric in metrics:
        values = _values(metric, given)
        call, swept = _plan(ds, metric, values)
        calls.append(call)
        parameters |= swept
        used = values | ({"nested": nested} if "scale" in metric.dims else {})
        used |= {"window": shape} if shape else {}
        record |= used
        attrs = {key: getattr(metric, key) for key in ("long_name", "units")}
        about = ("higher_is", "reference", "revision") if metric.family else ()
        attrs |= {key: getattr(metric, key) for key in about}
        sizes = call.grid | {dim: ds.sizes[dim] for dim in metric.dims if dim != "scale"}
        outputs[metric.name] = Output(sizes, metric.dtype, attrs | {"parameters": as_json(used)})

    descending = tuple(sorted(scales.tolist(), reverse=True)) if nested else ()
    function = partial(_evaluate_frame, calls, scales.tolist(), descending)
    mapper = partial(map_windows, shape=shape) if shape else map_frames
    arrays = {name: array for kind in inputs.values() for name, array in kind.items()}
    result = mapper(ds, function, outputs, arrays | parameters)
    for array in parameters.values():
        result = result.assign_coords(
            {k: c.variable for k, c in array.coords.items() if k not in ds.coords}
        )
    if "scale" not in result.coords:
        result = result.assign_coords(scale=ds.scale.variable)
    return result.assign_attrs(parameters=as_json(record))


def _check_names(metrics: Sequence[Metric], given: Mapping[str, Any]) -> None:
    known = [name for metric in metrics for name in metric.parameters]
    for name in given:
        if name not in (*known, *COMMON_PARAMETERS):
            nearest = "".join(f"; did you mean {n}?" for n in get_close_matches(name, known, n=1))
            raise ValueError(f"none of the chosen metrics has a parameter {name}{nearest}")


def _values(metric: Metric, given: Mapping[str, Any]) -> dict[str, Any]:
    """The metric's parameters in order, each under the name by which it was given."""
    values = {}
    for scoped, parameter in metric.parameters.items():
        common = scoped not in given and parameter.name in given.keys() & COMMON_PARAMETERS
        name = parameter.name if common else scoped
        if name not in given and parameter.default is parameter.empty:
            raise ValueError(f"{metric.name} needs a value for {name}")
        values[name] = given.get(name, parameter.default)
    return values


def _plan(
    ds: xr.Dataset, metric: Metric, values: Mapping[str, Any]
) -> tuple[Call, dict[str, xr.DataArray]]:
    """Sort a metric's parameters into fixed ones, and swept ones spread over one grid."""
    fixed, swept = {}, {}
    for (name, value), parameter in zip(values.items(), metric.parameters.values(), strict=True):
        plain = value is parameter.default and np.isscalar(value)
        if plain or value is None or callable(value) or parameter.name in metric.whole:
            fixed[parameter.name], each = value, [value]
        elif (array := for_stack(name, value, ds)).ndim:
            swept[parameter.name], each = array, np.unique(array).tolist()
        else:
            fixed[parameter.name], each = array.item(), [array.item()]
        if value is not parameter.default and parameter.name in metric.checks:
            for item in each:
                try:
                    metric.checks[parameter.name](item)
                except ValueError as error:
                    raise ValueError(f"{name} {error}; got {item}") from None
    grid = {"scale": ds.sizes["scale"]} if "scale" in metric.dims else {}
    for array in swept.values():
        grid |= {str(dim): size for dim, size in array.sizes.items() if dim not in FRAME_DIMS}
    inputs = {
        f"{metric.name}.{argument}": array.expand_dims(
            {d: n for d, n in grid.items() if d not in array.dims}
        ).transpose(..., *grid)
        for argument, array in swept.items()
    }
    return Call(metric, grid, fixed, tuple(swept), ds.sizes.get("target", 0)), inputs


def _evaluate_frame(
    calls: Sequence[Call], scales: Sequence[int], nested: tuple[int, ...], frame: Frame
) -> dict[str, Any]:
    label_free = frame.label_free
    by_scale = {each: [Regions(each, s, nested) for s in scales] for each in {frame, label_free}}
    results = {}
    for call in calls:
        metric, values, arguments = call.metric, [], dict(call.fixed)
        if "target" in metric.dims and not outlines(frame).slots.size:
            continue
        view = frame if metric.inputs & {"targets", "lines"} else label_free
        for index in product(*map(range, call.grid.values())):
            subject = by_scale[view][index[0]] if "scale" in metric.dims else view
            for name in call.swept:
                arguments[name] = frame.inputs[f"{metric.name}.{name}"][index].item()
            values.append(_checked(call, frame, metric.function(subject, **arguments)))
        if len(values) == 1:  # it fills its place as it is, and a plane is not copied
            results[metric.name] = values[0]
        else:
            results[metric.name] = np.reshape(values, (*call.grid.values(), *np.shape(values[0])))
    return results


def _checked(call: Call, frame: Frame, value: Any) -> Any:
    """A function's result, with the values of the frame's targets moved to their slots."""
    metric = call.metric
    if "target" in metric.dims:
        if np.shape(value) != (used := outlines(frame).slots).shape:
            raise ValueError(f"{metric.name} must return one number for each of targets(frame)")
        if used.size == call.slots:
            return np.array(value, float)
        slots = np.full(call.slots, np.nan)
        slots[used] = value
        return slots
    if (
        metric.dims in ((), ("scale",))
        and not isinstance(value, float)
        and (value is None or np.ndim(value))
    ):
        raise ValueError(f"{metric.name} must return one number, or NaN if it has none")
    return value


def as_json(parameters: Mapping[str, Any]) -> str:
    return json.dumps(parameters, default=_plain, sort_keys=True)


def _plain(value: Any) -> Any:
    """An array as lists, and a function or other object by its name."""
    if hasattr(value, "__array__") or isinstance(value, range):
        return np.asarray(value).tolist()
    return getattr(value, "__name__", type(value).__name__)
