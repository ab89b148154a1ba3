"""From what a call asks of an archive's store to the job that does it."""

import inspect
import json
import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import dask.array as da
import numpy as np
import xarray as xr
from dask.tokenize import tokenize

from ...core.scales import check_fit
from ...core.types import Source
from ...io import open_stack
from ...io.notes import NOTE, lasting
from ...metrics.registry import FROM_TARGETS, INPUTS, METRICS
from ...scoring.forecast import Forecast
from ...scoring.scores import score, segment
from ...video.deriving import Derivation
from .. import layout
from ..batching import as_index
from ..job import Job, lengths_of
from ..location import Location
from ..record import Record
from . import forecasting, ignoring, labelling, remembering
from .opening import INDEX, load_index, open_grown
from .remembering import Arguments

# Arguments of `open_stack` that change no value, or whose effect shows in the coordinates.
UNRECORDED = {"on_error", "max_pixels", "ignore", "scales", "gray_range"}
UNRECORDED |= {"pattern", "targets", "classes", "format", "box_origin", "frame_origin"}


@dataclass(frozen=True)
class Request:
    """A call: its `source`, the arguments for `reading` that, and those `given` to the command."""

    command: Literal["score", "segment"]
    source: Source
    reading: Arguments
    given: Arguments
    append: bool
    detecting: Arguments = field(default_factory=dict)
    """How the detections for a model are read."""


def plan(request: Request, record: Record, location: Location) -> Job:
    """Return the job of a request. The `record` is blank unless the store is to be built on."""
    started, asked = time.time_ns(), request.reading  # before the store's own arguments join them
    if grows := bool(request.append and record.recipe):
        request = replace(request, reading=remembering.reading(record, request.reading))
        given = remembering.arguments(record, request.given, _has_labels(request.reading))
        request = replace(request, given=given)

    index = load_index(record, location, request.append, _adds_metrics(request, record))
    _, opening = Derivation.split(request.reading)
    if index.growing:
        stack = open_grown(request.source, opening, _has_labels(asked), index, record, location)
        stack = labelling.with_slots(stack, record.sizes.get("target", 0))
    else:
        stack = open_stack(request.source, index=index, **opening)

    carried = _carried_along(record, stack, location, grows)
    request = with_forecast(request, stack)
    forecasting.check_given(request.given.get("model"), carried, record, location)
    job = _job(request, stack, record, carried)
    if any("scale" in variable.dims for variable in job.ds.values()):
        check_fit(asked.get("scales", stack.scale.min()), stack.height, stack.width)
    job.followed, job.lost, job.keep = index.followed, index.lost, {INDEX: index.to_bytes}
    job.checked = record.checked if index.unnamed else started
    if record.recipe:
        job.ds.attrs[NOTE] = remembering.with_earlier_labels(job.ds.attrs.get(NOTE, "{}"), location)
    if grows:
        labelling.keep_stored(job, stack, record, location)
        forecasting.keep_stored(job, index.unnamed, record, location)
    return job


def with_forecast(request: Request, stack: xr.Dataset) -> Request:
    """Line any model and detections up with the whole stack, so that they are read only once."""
    given = dict(request.given)
    model, detector = given.pop("model", None), given.pop("detector", None)
    forecast = Forecast.of(stack, model, detector, **request.detecting)
    return replace(request, given=given | ({"model": forecast} if forecast else {}))


def _job(request: Request, stack: xr.Dataset, record: Record, carried: list[str]) -> Job:
    """Return the job of computing what is asked for, and the `carried` variables too."""
    if ((stack.source == "") & (stack.height > 0)).any():
        raise ValueError(
            f"{request.command}_archive takes files; give a result of arrays to atrxr.write"
        )
    has_status = "status" in record.arrays
    job = Job(_compute(request, stack, has_status), append=request.append)
    given = {**remembering.parameters_of_others(record, job), **request.given}
    job.part = partial(_compute, replace(request, given=given), stack, has_status)

    shown = remembering.shown(request.reading)
    job.recipe = {"command": request.command, "window": job.parameters.get("window")}
    job.recipe |= _how_read(stack, shown, record)
    job.reading = lasting(request.reading)
    is_partial = labelling.PARTIAL in stack.attrs  # they would be taken for the whole archive's
    if is_partial or (_has_labels(request.reading) and not _has_labels(job.reading)):
        job.reading["targets"] = None  # and those that were remembered are out of date

    if others := [name for name in carried if name not in job.graphs]:
        job.ds = job.part([*job.graphs, *others])
    if request.command == "score":
        forecast = request.given.get("model")
        job.methods = {name: _method(job.ds[name], stack, forecast) for name in job.graphs}
    job.ds.attrs["parameters"] = json.dumps(record.parameters | job.parameters, sort_keys=True)
    job.ds.attrs["reading"] = json.dumps(shown, sort_keys=True)
    return job


def _compute(
    request: Request,
    stack: xr.Dataset,
    has_status: bool,
    names: list[str] | None = None,
    frames: np.ndarray | None = None,
) -> xr.Dataset:
    """Return the lazy result of a request, or only the named variables for some frames."""
    derivation, _ = Derivation.split(request.reading)
    if derivation.residual:
        stack = derivation.of(stack, frames)
    elif frames is not None:
        stack = stack.isel(frame=as_index(frames))
    if request.command == "segment":
        return _prepare(segment(stack, **request.given), has_status)
    if names is None:
        return _prepare(score(stack, **request.given), has_status)
    given, forecast = dict(request.given), request.given.get("model")
    outputs = set(forecast.methods if forecast else ())
    given["model"] = forecast.only(names, stack.frame) if forecast and outputs & {*names} else None
    scores = score(stack, **_for_metrics([name for name in names if name not in outputs], given))
    return _prepare(scores.drop_vars(outputs - {*names}, errors="ignore"), has_status)


def _for_metrics(names: list[str], given: Arguments) -> Arguments:
    """Return the arguments of `score` for only some metrics."""
    known = set(inspect.signature(score).parameters)
    for metric in remembering.chosen(names, INPUTS):
        for scoped, parameter in metric.parameters.items():
            known |= {scoped, parameter.name}
    return {name: value for name, value in given.items() if name in known} | {"metrics": names}


def _has_labels(reading: Arguments) -> bool:
    return reading.get("targets") is not None


def _adds_metrics(request: Request, record: Record) -> bool:
    inputs = ["targets"] if _has_labels(request.reading) else []
    asked = remembering.chosen(request.given.get("metrics"), inputs) if record.methods else []
    adds_forecasts = any(
        request.given.get(name) is not None and not any(name in m for m in record.methods.values())
        for name in ("model", "detector")
    )
    return adds_forecasts or any(metric.name not in record.graphs for metric in asked)


def _carried_along(record: Record, stack: xr.Dataset, location: Location, grows: bool) -> list[str]:
    """Return the store's variables that a run must work on, whether asked for or not."""
    has_more = grows and (
        lengths_of(stack) != record.lengths
        or record.missed.any()
        or labelling.has_late_labels(stack, record, location)
    )
    lacking = record.graphs.keys() if has_more else record.unfinished()
    return [name for name in remembering.variables(record) if name in lacking]


def _prepare(result: xr.Dataset | xr.DataArray, has_status: bool) -> xr.Dataset:
    """Return a result whose only lazy arrays are its values, and `status` if the store has one."""
    lazy = [name for name, coord in result.coords.items() if coord.chunks and name != "status"]
    lazy = [name for name in lazy if not layout.is_lazy_text(result[name].variable)]
    ds = layout.prepare(result.assign_coords({n: result[n].variable.compute() for n in lazy}))
    if has_status and "status" not in ds.variables:
        dims = "sensor", "frame"
        along = next(iter(ds.values())).chunksizes
        shape, chunks = [ds.sizes[dim] for dim in dims], tuple(along[dim] for dim in dims)
        ds["status"] = dims, da.zeros(shape, chunks=chunks, dtype="i1")
    return ds


def _method(
    scores: xr.DataArray, stack: xr.Dataset, forecast: Forecast | None
) -> dict[str, object]:
    """Return what a variable's values depend on besides the frames, however it was spelled."""
    if forecast and scores.name in forecast.methods:
        return {"revision": 1, "fitted": True, **forecast.methods[str(scores.name)]}
    metric = METRICS[str(scores.name)]
    given = json.loads(scores.attrs["parameters"])
    method = {p.name: given.get(name, given.get(p.name)) for name, p in metric.parameters.items()}
    reads_targets = bool(metric.inputs & {"targets", *FROM_TARGETS})
    method["revision"] = metric.revision
    method["use of targets"] = reads_targets and "target" in stack.dims
    return method if metric.built_in else method | {"the code": tokenize(metric)}


def _how_read(stack: xr.Dataset, reading: Arguments, record: Record) -> dict[str, object]:
    """Return all of a stack that bears on a frame's values and is not in its coordinates."""
    recipe = {name: value for name, value in reading.items() if name not in UNRECORDED and value}
    if "ignore" in stack.variables:
        recipe["ignore"] = ignoring.checksum(stack.ignore, (record.recipe or {}).get("ignore"))
    return recipe | {"scales": stack.scale.values.tolist()}
