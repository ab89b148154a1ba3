"""Stores that follow an archive of files: they can gain its new frames, and further metrics.

`write` sees only a finished dask graph, which changes as a whole when a file or a metric is added.
These functions make the graph themselves, so they know that the rest of it has not changed.
"""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from dask.tokenize import tokenize

from ..io import Index, open_stack
from ..io.files import redact
from ..metrics.registry import FROM_TARGETS, INPUTS, METRICS, choose
from ..scales import check_fit
from ..scoring import score, segment
from . import layout
from .job import Job
from .location import Location, StoreLike
from .record import FOLDER, Record
from .writing import carry_out, find

INDEX = f"{FOLDER}/index"
# Arguments of `open_stack` that change no value, or whose effect shows in the coordinates.
UNRECORDED = {"on_error", "max_pixels", "ignore", "scales", "gray_range"}
UNRECORDED |= {"pattern", "targets", "classes", "box_origin", "frame_origin"}

# Makes a result from a stack: what was asked for, or else the variables named, which take any
# parameters that were not asked for from those of the store.
Compute = Callable[[xr.Dataset, dict[str, Any], list[str] | None], xr.Dataset | xr.DataArray]


def score_archive(
    source: Any,
    path: StoreLike,
    *,
    reading: Mapping[str, Any] | None = None,
    append: bool = False,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
    **scoring: Any,
) -> int:
    """Score files into a store, computing only the frames and metrics that it lacks.

    This is ``write(score(open_stack(source)), path)`` for a store that may grow. The index of the
    files is saved with the store, and used again by the next call.

    Parameters
    ----------
    source : path, list or mapping
        Files, folders, globs or URLs, as for `open_stack`.
    path, overwrite, storage_options
        As for `write`.
    reading : dict, optional
        Further arguments of `open_stack`.
    append : bool
        Add the files that the store lacks at the end of their sensors, with every metric that the
        store has. Files that it has need not be named again, nor exist any more.
    **scoring
        Arguments of `score`. Metrics that the store lacks are added to it. With inputs such as
        `labels`, the store can be resumed but cannot grow.

    Returns
    -------
    int
        The number of frames for which anything was computed.
    """

    def compute(stack: xr.Dataset, stored: dict[str, Any], names: list[str] | None) -> xr.Dataset:
        if names is None:
            return score(stack, **scoring)
        metrics = choose(names, INPUTS)
        full = {name for metric in metrics for name in metric.parameters}
        short = {p.name for metric in metrics for p in metric.parameters.values()}
        known = {*full, *short, *inspect.signature(score).parameters}
        given = {name: value for name, value in stored.items() if name in full}
        given |= {name: value for name, value in scoring.items() if name in known}
        given["metrics"] = names
        return score(stack, **given)

    location = Location(path, storage_options)
    if supplied := [name for name in INPUTS if scoring.get(name) is not None]:
        if append:
            raise ValueError(f"a store that is scored with {supplied[0]} cannot be appended to")
        stack = open_stack(source, **reading or {})  # only the whole graph can vouch for them
        before = carry_out(Job(layout.prepare(score(stack, **scoring))), location, overwrite)
        return _count_pending(before, stack)
    return _follow("score", compute, source, reading or {}, location, append, overwrite)


def segment_archive(
    source: Any,
    path: StoreLike,
    *,
    reading: Mapping[str, Any] | None = None,
    append: bool = False,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
    nested: bool = False,
) -> int:
    """Write the labels of `segment` to a store that may grow. See `score_archive`."""

    def compute(stack: xr.Dataset, stored: dict[str, Any], names: list[str] | None) -> xr.DataArray:
        return segment(stack, nested=nested)

    location = Location(path, storage_options)
    return _follow("segment", compute, source, reading or {}, location, append, overwrite)


def _follow(
    command: str,
    compute: Compute,
    source: Any,
    reading: Mapping[str, Any],
    location: Location,
    append: bool,
    overwrite: bool,
) -> int:
    if append and overwrite:
        raise ValueError("append keeps a store and overwrite replaces it; choose one")
    record = find(location)
    if overwrite or not record.recipe or record.recipe["command"] != command:
        record = Record()
    stack, keep = _open(source, reading, location if record.recipe else None, append)
    if ((stack.source == "") & (stack.height > 0)).any():
        raise ValueError(f"{command}_archive takes files; give a result of arrays to atrxr.write")

    job = Job(layout.prepare(compute(stack, {}, None)), append=append, keep=keep)
    if any("scale" in variable.dims for variable in job.ds.values()):
        check_fit(reading.get("scales", stack.scale.min()), stack.height, stack.width)
    stored = {
        scoped: method.get(parameter.name, parameter.default)
        for name, method in record.methods.items()
        if name in METRICS and name not in job.ds
        for scoped, parameter in METRICS[name].parameters.items()
        if scoped not in job.parameters
    }
    job.part = lambda names, start: layout.prepare(
        compute(stack.isel(frame=slice(start, None)) if start else stack, stored, names)
    )
    reading = _redacted({name: v for name, v in reading.items() if name != "storage_options"})
    job.recipe = {"command": command, "window": job.parameters.get("window")}
    job.recipe |= _how_read(stack, reading)
    unfinished = dict(zip(record.graphs, map(np.any, record.pending()), strict=True))
    if also := [n for n, left in unfinished.items() if n not in job.graphs and (append or left)]:
        job.ds = job.part([*job.graphs, *also], 0)
    job.methods = {name: _method(job.ds[name], stack) for name in job.graphs if command == "score"}
    job.ds.attrs["parameters"] = json.dumps(record.parameters | job.parameters, sort_keys=True)
    job.ds.attrs["reading"] = json.dumps(reading, sort_keys=True)
    return _count_pending(carry_out(job, location, overwrite), stack)


def _count_pending(record: Record, stack: xr.Dataset) -> int:
    exists = (stack.source.values != "") | (stack.height.values > 0)
    return int((exists & ~record.written(np.minimum)).sum())


def _method(scores: xr.DataArray, stack: xr.Dataset) -> dict[str, Any]:
    """Return what a metric's values depend on besides the frames, however it was spelled."""
    metric = METRICS[str(scores.name)]
    given = json.loads(scores.attrs["parameters"])
    method = {p.name: given.get(name, given.get(p.name)) for name, p in metric.parameters.items()}
    reads_targets = bool(metric.inputs & {"targets", *FROM_TARGETS})
    method["use of targets"] = reads_targets and "target" in stack.dims
    return method if metric.built_in else method | {"the code": tokenize(metric)}


def _open(
    source: Any, reading: Mapping[str, Any], stored: Location | None, append: bool
) -> tuple[xr.Dataset, dict[str, Callable[[], bytes]]]:
    """Open a stack by the index of an archive's store, if there is one, and keep the new index."""
    saved = stored and stored.get(INDEX)
    index = Index.from_bytes(saved) if saved else Index()
    if stored and saved and append:
        index.growing = True
        source = _with_stored_sensors(source, list(index.order), stored)
    return open_stack(source, index=index, **reading), {INDEX: index.to_bytes}


def _with_stored_sensors(source: Any, stored: list[str], location: Location) -> Any:
    """Name the store's sensors first, so that they keep their places, with new files or none."""
    named = isinstance(source, Mapping)
    if named == (stored == [""]):
        has = "one sensor without a name" if named else f"the sensors {', '.join(stored)}"
        raise ValueError(f"{location} was made from {has}; name the new sources in the same way")
    return {name: [] for name in stored} | dict(source) if named else source


def _how_read(stack: xr.Dataset, reading: Mapping[str, Any]) -> dict[str, Any]:
    """Return all of a stack that bears on a frame's values and is not in its coordinates."""
    recipe = {name: value for name, value in reading.items() if name not in UNRECORDED and value}
    if "ignore" in stack.variables:
        mask = stack.ignore.data  # a fixed one is known by positions, which padding does not change
        recipe["ignore"] = tokenize(mask if stack.ignore.chunks else np.nonzero(mask))
    return recipe | {"scales": stack.scale.values.tolist()}


def _redacted(value: Any) -> Any:
    """Return arguments as JSON can hold them, with no credentials in URLs."""
    if isinstance(value, Mapping):
        return {str(key): _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return value if isinstance(value, int | float | None) else redact(str(value))
