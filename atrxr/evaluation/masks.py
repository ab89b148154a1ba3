"""The outcomes of detectors that give masks or responses: a detection for each blob."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS, place_dims
from ..core.types import StorageOptions, Swept
from ..detect.detectors import DetectorLike, as_detector
from ..detect.model import Detector
from ..detect.reference import DETECTORS
from ..io.stack import open_stack
from .blobs import ABOUT, BLOB, Pixels
from .outcomes import ANY_CLASS, Detections, Targets, outcomes
from .passes import SWEPT_LEVELS, Listing, Passes
from .responses import Meaning
from .slots import Array
from .thresholds import Choice

NOT_RUN = Listing(
    Meaning("mask"), np.nan, np.empty(0, object), np.empty(0, object), np.empty((0, 4), int)
)


def mask_outcomes(
    ds: xr.Dataset,
    was_run: NDArray[np.bool_],
    detectors: Mapping[str, DetectorLike],
    run_coords: Mapping[str, Array],
    choice: Choice,
    rule: str,
    distance: float,
    k: Swept,
) -> xr.Dataset:
    """Each detector, at each value of what the stack sweeps, has a threshold for each sensor."""
    swept = {str(dim): ds[dim].values for dim in place_dims(ds) if dim not in FRAME_DIMS}
    runs = [
        [
            Passes(*part, choice, rule, distance, k).listing() if part else NOT_RUN
            for part in _by_sensor(ds, dict(zip(swept, cell, strict=True)), was_run, name, given)
        ]
        for name, given in detectors.items()
        for cell in np.ndindex(*map(len, swept.values()))
    ]
    places, stride = np.flatnonzero(was_run), ds.sizes["target"]
    pixels = np.zeros((len(runs), *was_run.shape, len(Pixels._fields)))
    pixels[:, was_run] = [np.concatenate([each.pixels for each in run]) for run in runs]
    slots = [_unpacked([each.slots for each in run], places, np.int64) for run in runs]
    keys = np.unique(np.concatenate([place * stride + slot for place, slot in slots]))
    was_given, was_run = was_run, was_run & pixels[..., 0].any(axis=0)
    result = outcomes(
        ds,
        was_run,
        Targets(*np.divmod(keys, stride), np.zeros(keys.size, np.int32)),
        [_detections(run, places, keys, stride, was_run.shape[1]) for run in runs],
        {**run_coords, **swept},
        [ANY_CLASS],
        np.array([[each.threshold for each in run] for run in runs]),
    )
    hits, counts = result.variables["hits"], np.where(was_run[..., None], pixels, np.nan)
    more = _swept(runs, was_given, hits)
    for name, values in zip(Pixels._fields, np.moveaxis(counts, -1, 0), strict=True):
        about = {"long_name": ABOUT[name], "units": "1"}
        more[name] = xr.Variable(hits.dims, values.reshape(hits.shape), about)
    kinds = np.array([[each.meaning.kind for each in run] for run in runs], object)
    about = {"long_name": "what the detector's values are taken for"}
    more["gives"] = xr.Variable(hits.dims[:-1], kinds.reshape(hits.shape[:-1]), about)
    return result.assign(more | {"error": _error(result, more["gives"])})


def opened(given: DetectorLike, storage_options: StorageOptions | None) -> DetectorLike:
    """Responses that take options to reach, as a stack."""
    if storage_options and isinstance(given, str) and given not in DETECTORS:
        return open_stack(given, storage_options=storage_options)
    return given


def _swept(runs: list[list[Listing]], was_run: Array, like: xr.Variable) -> dict[str, xr.Variable]:
    """Each frame's counts at other thresholds, if any run has searched for its own."""
    if not any(each.sweep for run in runs for each in run):
        return {}
    levels = np.full((len(runs), len(was_run), SWEPT_LEVELS), np.nan)
    hits, false = np.zeros((2, len(runs), *was_run.shape, SWEPT_LEVELS), np.int32)
    for run, sensor in np.ndindex(levels.shape[:2]):
        if sweep := runs[run][sensor].sweep:
            at = run, sensor, was_run[sensor]
            levels[run, sensor], hits[at], false[at] = sweep

    def labelled(values: Array, axes: int, long_name: str) -> xr.Variable:
        dims, shape = (*like.dims[:axes], "swept"), (*like.shape[:axes], SWEPT_LEVELS)
        return xr.Variable(dims, values.reshape(shape), {"long_name": long_name, "units": "1"})

    return {
        "swept_threshold": labelled(levels, like.ndim - 1, "threshold that was tried"),
        "swept_hits": labelled(hits, like.ndim, "targets found at swept_threshold"),
        "swept_false_alarms": labelled(false, like.ndim, "false alarms at swept_threshold"),
    }


def _error(result: xr.Dataset, gives: xr.Variable) -> xr.Variable:
    """A response is no probability, so each of its blobs weighs 1."""
    error, hits, misses, false = (
        result.variables[name] for name in ("error", "hits", "misses", "false_alarms")
    )
    counted = (misses + false) / np.maximum(hits + misses + false, 1)
    return error.copy(data=np.where((gives == "response").values[..., None], counted, error))


def _by_sensor(
    ds: xr.Dataset, cell: Mapping[str, int], was_run: Array, name: str, given: DetectorLike
) -> Iterator[tuple[xr.Dataset, Detector] | None]:
    """The stack and the detector on each sensor's frames that were run, if any were."""
    if isinstance(given, xr.DataArray):
        given = given.sel(
            {dim: ds[dim].values[at] for dim, at in cell.items() if dim in given.dims}
        )
    ds, frames = ds.isel(cell) if cell else ds, np.flatnonzero(was_run.any(axis=0))
    detector = replace(on_frames(given, ds, was_run, frames), name=name)
    if "response" in detector.inputs:
        ds = _unread(ds)
    for sensor, own in enumerate(was_run):
        if own.any():
            at, among = (_index(each) for each in (own, own[frames]))
            one = slice(sensor, sensor + 1)
            yield ds.isel(sensor=one, frame=at), detector.isel(sensor=one, frame=among)
        else:
            yield None


def _index(kept: Array) -> Array | slice:
    return slice(None) if kept.all() else np.flatnonzero(kept)


def on_frames(given: DetectorLike, ds: xr.Dataset, was_run: Array, frames: Array) -> Detector:
    """The detector on these frames, from responses for all of the stack or for those alone."""
    if (was_run == (ds.height.values > 0)).all() and frames.size == ds.sizes["frame"]:
        return as_detector(given, ds)
    with suppress(ValueError):
        return as_detector(given, ds).isel(frame=frames)
    sizes = {name: (FRAME_DIMS, ds[name].values * was_run) for name in ("height", "width")}
    return as_detector(given, ds.assign_coords(sizes).isel(frame=frames))


def _unread(ds: xr.Dataset) -> xr.Dataset:
    """For a detector that was run elsewhere, a false alarm on a defective pixel is still one.

    So whole numbers, which are all valid, need not be read at all.
    """
    image, ds = ds.variables["image"], ds.assign_coords(keep_defects=True)
    if image.dtype.kind == "f" or image.chunks is None:
        return ds
    blank = da.zeros(image.shape, dtype=np.uint8, chunks=image.chunks)
    return ds.drop_vars("native_dtype", errors="ignore").assign(image=(image.dims, blank))


def _unpacked(parts: list[Array], places: Array, dtype: Any) -> tuple[Array, Array]:
    """The place of each record, and the records, from the bytes of each frame."""
    data = [each or b"" for part in parts for each in part]
    counts = np.fromiter(map(len, data), int) // np.dtype(dtype).itemsize
    return np.repeat(places, counts), np.frombuffer(b"".join(data), dtype)


def _detections(
    run: list[Listing], places: Array, keys: Array, stride: int, frames: int
) -> Detections:
    place, blobs = _unpacked([each.blobs for each in run], places, BLOB)
    sensors = place // frames
    scores = np.concatenate(
        [each.meaning.scores(blobs["peak"][sensors == n]) for n, each in enumerate(run)]
    )
    target = np.where(blobs["slot"] < 0, -1, np.searchsorted(keys, place * stride + blobs["slot"]))
    classes, order = np.zeros(place.size, np.int32), np.lexsort((-scores, sensors))
    return Detections(place, classes, scores, blobs["box"], blobs["kind"].copy(), target, order)
