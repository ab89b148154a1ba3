"""Metrics as calls for the engine: their parameters, their outputs and the record of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import xarray as xr
from dask.tokenize import normalize_token

from ..core.dims import frame_sizes
from ..core.engine import Call, sweep
from ..core.fingerprint import fingerprint
from ..core.frame import Frame, Regions
from ..core.parameters import as_json, for_stack
from ..core.scales import DEFAULT_SCALES, check_fit, check_scales
from ..core.targets import Inputs, outlines
from ..core.unpacking import Output
from ..core.windows import Window, window_shape
from ..io.notes import for_results
from ..metrics import Metric
from ..metrics.registry import COMMON_PARAMETERS
from .forecast import Forecast

SCALE = "@scale"  # the argument that carries it, named as no parameter can be


def run_metrics(
    ds: xr.Dataset,
    metrics: Sequence[Metric],
    given: Mapping[str, Any],
    nested: bool = False,
    coords: Mapping[str, Any] | None = None,
    window: Window | None = None,
    inputs: Mapping[str, Inputs] | None = None,
    forecast: Forecast | None = None,
) -> xr.Dataset:
    """A lazy Dataset of `metrics`, with the parameters `given`, and of a model's `forecast`.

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

    descending = tuple(sorted(scales.tolist(), reverse=True)) if nested else ()
    by_scale = {SCALE: xr.DataArray(scales, dims="scale")}
    calls, record = [], {"nested": nested, "scales": scales.tolist()}
    record |= {"inputs": sorted(inputs)} if inputs else {}
    for metric in metrics:
        values = _values(metric, given)
        fixed, swept = _sorted_out(metric, values, ds)
        used = values | ({"window": shape} if shape else {})
        if "scale" in metric.dims:
            swept = by_scale | swept
            used |= {"nested": nested}
        labelled = not metric.inputs.isdisjoint({"targets", "lines"})
        measure = Measure(metric, fixed, descending, ds.sizes.get("target", 0), labelled)
        calls.append(Call(measure, {metric.name: _output(metric, used, ds)}, swept))
        record |= used
    arrays = {name: array for kind in inputs.values() for name, array in kind.items()}
    if forecast:
        if shape:
            raise ValueError("a model is fitted on whole frames; leave out either it or window")
        if twice := [metric.name for metric in metrics if metric.name in forecast.methods]:
            raise ValueError(f"both the model and a metric give {twice[0]}; rename the metric")
        record["model"] = forecast.digest
        calls, arrays = [*calls, *forecast.calls], arrays | forecast.inputs
    result = sweep(ds, calls, arrays, window=shape)
    result = result.assign_coords(forecast.coords) if forecast else result
    if "scale" not in result.coords:
        result = result.assign_coords(scale=ds.scale.variable)
    result.attrs.update(parameters=as_json(record), **for_results(ds))
    return result


@dataclass(frozen=True)
class Measure:
    """One metric as a function of a frame and of its swept arguments."""

    metric: Metric
    fixed: Mapping[str, Any]
    nested: tuple[int, ...]
    slots: int
    """The length of the `target` dimension."""
    sees_labels: bool

    def __call__(self, frame: Frame, /, **swept: Any) -> dict[str, Any]:
        metric = self.metric
        if "target" in metric.dims and not outlines(frame).slots.size:
            return {}
        view = frame if self.sees_labels else frame.label_free
        subject = Regions(view, swept.pop(SCALE), self.nested) if SCALE in swept else view
        value = metric.function(subject, **self.fixed, **swept)
        if "target" in metric.dims:
            value = self._in_slots(frame, value)
        elif metric.dims in ((), ("scale",)) and not _is_one_number(value):
            raise ValueError(f"{metric.name} must return one number, or NaN if it has none")
        return {metric.name: value}

    def _in_slots(self, frame: Frame, values: Any) -> Any:
        used = outlines(frame).slots
        if np.shape(values) != used.shape:
            raise ValueError(
                f"{self.metric.name} must return one number for each of targets(frame)"
            )
        slots = np.full(self.slots, np.nan)
        slots[used] = values
        return slots

    def __dask_tokenize__(self) -> object:
        fixed = {name: fingerprint(value) for name, value in self.fixed.items()}
        return normalize_token((self.metric, fixed, self.nested, self.slots))


def _is_one_number(value: Any) -> bool:
    return isinstance(value, float) or (value is not None and not np.ndim(value))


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


def _sorted_out(
    metric: Metric, values: Mapping[str, Any], ds: xr.Dataset
) -> tuple[dict[str, Any], dict[str, xr.DataArray]]:
    """Check a metric's parameters, and part the fixed ones from the swept."""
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
    return fixed, swept


def _output(metric: Metric, used: Mapping[str, Any], ds: xr.Dataset) -> Output:
    about = (
        "long_name",
        "units",
        *(("higher_is", "reference", "revision") if metric.family else ()),
    )
    attrs = {key: getattr(metric, key) for key in about} | {"parameters": as_json(used)}
    return Output(
        {dim: ds.sizes[dim] for dim in metric.dims if dim != "scale"}, metric.dtype, attrs
    )
