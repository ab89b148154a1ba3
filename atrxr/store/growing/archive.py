"""Stores that follow an archive of files: they can gain its new frames, and further metrics.

`write` sees only a finished dask graph, which changes as a whole when a file or a metric is added.
These functions make the graph themselves, so they know that the rest of it has not changed.
"""

import inspect
import json
import time
from collections.abc import Callable, Mapping
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.tokenize import tokenize

from ...core.scales import check_fit
from ...core.types import Source, StorageOptions
from ...io import open_stack
from ...metrics.registry import FROM_TARGETS, INPUTS, METRICS, choose
from ...scoring.scores import score, segment
from .. import layout
from ..batching import as_index
from ..job import Job, lengths_of
from ..location import Location, StoreLike
from ..record import Record
from ..writing import carry_out, find, plain_job
from . import labelling, remembering
from .opening import INDEX, load_index, open_grown

# Arguments of `open_stack` that change no value, or whose effect shows in the coordinates.
UNRECORDED = {"on_error", "max_pixels", "ignore", "scales", "gray_range"}
UNRECORDED |= {"pattern", "targets", "classes", "format", "box_origin", "frame_origin"}

# Makes a result from a stack and its arguments: what they ask for, or else the variables named.
Compute = Callable[[xr.Dataset, dict[str, Any], list[str] | None], xr.Dataset | xr.DataArray]


def score_archive(
    source: Source,
    path: StoreLike,
    *,
    reading: Mapping[str, object] | None = None,
    append: bool = False,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
    **scoring: object,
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
        store has, and try again those that could not be read. Files that it has need not be named
        again, nor exist any more. Arguments that are left out are the store's own.
    **scoring
        Arguments of `score`. Metrics that the store lacks are added to it. With inputs such as
        `labels`, the store can be resumed but cannot grow.

    Returns
    -------
    int
        The number of frames for which anything was computed.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr.store import score_archive
    >>> frames = np.random.default_rng(0).integers(0, 256, (5, 32, 32), dtype="uint8")
    >>> np.save("monday.npy", frames[:3])
    >>> score_archive("monday.npy", "scores.zarr", metrics="m2", reading={"scales": 3})
    3
    >>> np.save("tuesday.npy", frames[3:])
    >>> score_archive("tuesday.npy", "scores.zarr", append=True)
    2
    """
    location = Location(path, storage_options)
    if supplied := [name for name in INPUTS if scoring.get(name) is not None]:
        if append:
            raise ValueError(f"a store that is scored with {supplied[0]} cannot be appended to")
        stack = open_stack(source, **reading or {})  # only the whole graph can vouch for them
        job = plain_job(score(stack, **scoring))
        return _count_computed(*carry_out(job, location, overwrite), stack)
    return _follow("score", _score, scoring, source, reading or {}, location, append, overwrite)


def segment_archive(
    source: Source,
    path: StoreLike,
    *,
    reading: Mapping[str, object] | None = None,
    append: bool = False,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
    nested: bool | None = None,
) -> int:
    """Write the labels of `segment` to a store that may grow. See `score_archive`.

    `nested` is False by default, and with `append` the store's own.

    Examples
    --------
    >>> import numpy as np
    >>> import xarray as xr
    >>> from atrxr.store import segment_archive
    >>> np.save("clip.npy", np.random.default_rng(0).integers(0, 256, (2, 32, 40), dtype="uint8"))
    >>> segment_archive("clip.npy", "labels.zarr", reading={"scales": 3})
    2
    >>> dict(xr.open_zarr("labels.zarr").labels.sizes)
    {'sensor': 1, 'frame': 2, 'scale': 1, 'y': 32, 'x': 40}
    """
    given = {} if nested is None else {"nested": nested}
    location = Location(path, storage_options)
    return _follow("segment", _segment, given, source, reading or {}, location, append, overwrite)


def _score(stack: xr.Dataset, given: dict[str, Any], names: list[str] | None) -> xr.Dataset:
    if names is None:
        return score(stack, **given)
    metrics = choose(names, INPUTS)
    full = {name for metric in metrics for name in metric.parameters}
    short = {p.name for metric in metrics for p in metric.parameters.values()}
    known = {*full, *short, *inspect.signature(score).parameters}
    return score(stack, names, **{n: v for n, v in given.items() if n in known - {"metrics"}})


def _segment(stack: xr.Dataset, given: dict[str, Any], names: list[str] | None) -> xr.DataArray:
    return segment(stack, **given)


def _follow(
    command: str,
    compute: Compute,
    given: dict[str, Any],
    source: Source,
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
    started, has_own_labels = time.time_ns(), reading.get("targets") is not None
    if append and record.recipe:
        reading = remembering.reading(record, reading)
        given = remembering.arguments(record, given)
    index = load_index(record, location, append, _adds_metrics(record, given, reading))
    if index.growing:
        stack = open_grown(source, reading, has_own_labels, index, record, location)
        stack = labelling.with_slots(stack, record.sizes.get("target", 0))
    else:
        stack = open_stack(source, index=index, **reading)
    if ((stack.source == "") & (stack.height > 0)).any():
        raise ValueError(f"{command}_archive takes files; give a result of arrays to atrxr.write")

    has_status = "status" in record.arrays
    job = Job(_prepare(compute(stack, given, None), has_status), append=append)
    if any("scale" in variable.dims for variable in job.ds.values()):
        check_fit(reading.get("scales", stack.scale.min()), stack.height, stack.width)
    given = remembering.parameters_of_others(record, job) | given

    def part(names: list[str], frames: np.ndarray | None = None) -> xr.Dataset:
        some = stack if frames is None else stack.isel(frame=as_index(frames))
        return _prepare(compute(some, given, names), has_status)

    job.part, job.followed, job.lost = part, index.followed, index.lost
    job.checked = record.checked if index.unnamed else started
    job.keep[INDEX] = index.to_bytes
    del index  # so that the job can free it
    job.reading = remembering.lasting(reading)
    reading = remembering.redacted({n: v for n, v in reading.items() if n != "storage_options"})
    job.recipe = {"command": command, "window": job.parameters.get("window")}
    job.recipe |= _how_read(stack, reading)
    if also := [name for name in _carried_along(record, stack, append) if name not in job.graphs]:
        job.ds = part([*job.graphs, *also])
    if append and record.recipe:
        labelling.keep_stored(job, stack, record, location)
    job.methods = {name: _method(job.ds[name], stack) for name in job.graphs if command == "score"}
    job.ds.attrs["parameters"] = json.dumps(record.parameters | job.parameters, sort_keys=True)
    job.ds.attrs["reading"] = json.dumps(reading, sort_keys=True)
    return _count_computed(*carry_out(job, location, overwrite), stack)


def _adds_metrics(record: Record, given: Mapping[str, Any], reading: Mapping[str, Any]) -> bool:
    inputs = [] if reading.get("targets") is None else ["targets"]
    asked = choose(given.get("metrics"), inputs) if record.methods else []
    return any(metric.name not in record.graphs for metric in asked)


def _carried_along(record: Record, stack: xr.Dataset, append: bool) -> list[str]:
    """Return the store's variables that a run must work on, whether asked for or not."""
    grows = append and (lengths_of(stack) != record.lengths or record.missed.any())
    lacking = record.graphs.keys() if grows else record.unfinished()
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


def _count_computed(before: Record, after: Record, stack: xr.Dataset) -> int:
    """Count the frames that a run has worked on, but for those that it tried again in vain."""
    frames = (stack.source.values != "") | (stack.height.values > 0)
    frames &= (after.written() & ~before.written()).any(axis=0)
    if before.recipe:
        frames &= ~(before.missed & after.missed).all(axis=0)
    return int(frames.sum())


def _method(scores: xr.DataArray, stack: xr.Dataset) -> dict[str, Any]:
    """Return what a metric's values depend on besides the frames, however it was spelled."""
    metric = METRICS[str(scores.name)]
    given = json.loads(scores.attrs["parameters"])
    method = {p.name: given.get(name, given.get(p.name)) for name, p in metric.parameters.items()}
    reads_targets = bool(metric.inputs & {"targets", *FROM_TARGETS})
    method["revision"] = metric.revision
    method["use of targets"] = reads_targets and "target" in stack.dims
    return method if metric.built_in else method | {"the code": tokenize(metric)}


def _how_read(stack: xr.Dataset, reading: Mapping[str, Any]) -> dict[str, Any]:
    """Return all of a stack that bears on a frame's values and is not in its coordinates."""
    recipe = {name: value for name, value in reading.items() if name not in UNRECORDED and value}
    if "ignore" in stack.variables:
        mask = stack.ignore.data  # a fixed one is known by positions, which padding does not change
        recipe["ignore"] = tokenize(mask if stack.ignore.chunks else np.nonzero(mask))
    return recipe | {"scales": stack.scale.values.tolist()}
