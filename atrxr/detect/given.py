"""Detectors that have been run elsewhere: stacks of responses, and tables of detections."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import PIXEL_DIMS, frame_sizes, place_dims, swept_dims
from ..core.frame import Frame
from ..core.parameters import look_up
from ..core.targets import counts_outside
from ..core.types import Source, StorageOptions
from ..io.files import redact
from ..io.labels import detections, masks
from ..io.stack import as_stack, check_strict
from ..io.swept import cells, check_tells_cells, rows_of_cell
from .model import Boxes, Detector, without_no_data
from .reference import DETECTORS


def detector_from(given: Any, ds: xr.Dataset, by_class: bool = True) -> Detector:
    """Line a table or a stack of responses up with the frames of `ds`."""
    name = str(given) if isinstance(given, str | os.PathLike) else None
    if is_table(given):
        name = given.name if isinstance(given, detections.Read) else redact(name or "detections")
        tables = [
            detections.read(_of_cell(given, cell, ds), cell, name, by_class)
            for cell in cells(ds, swept_dims(ds))
        ]
        return _from_table(name, tables, ds)
    try:
        return Detector(name or "response", _response, {"response": _aligned(given, ds)})
    except FileNotFoundError:
        if not (name or "").replace("-", "_").isidentifier():
            raise
        raise ValueError(
            f"detector {name!r} is neither a file nor one of {', '.join(DETECTORS)}"
        ) from None


def _of_cell(given: Any, cell: xr.Dataset, ds: xr.Dataset) -> Any:
    if isinstance(given, Mapping):
        return {sensor: _of_cell(each, cell, ds) for sensor, each in given.items()}
    check_tells_cells(given, swept_dims(ds))
    return rows_of_cell(given, cell) if isinstance(given, pd.DataFrame) else given


def is_table(given: object, storage_options: StorageOptions | None = None) -> bool:
    """Tell boxes from a stack of responses, and from the name of a reference detector."""
    if isinstance(given, Mapping) and not isinstance(given, xr.Dataset):
        return all(is_table(each, storage_options) for each in given.values())
    if isinstance(given, str | os.PathLike) and given not in DETECTORS:
        if PurePath(given).suffix.lower()[1:] in detections.LABEL_SUFFIXES:
            return True
        with suppress(FileNotFoundError):
            return detections.holds_boxes(given, storage_options)
    return isinstance(given, pd.DataFrame | detections.Read)


def _aligned(given: Source, ds: xr.Dataset) -> xr.DataArray:
    """Match a DataArray to the stack by its labels, files by their names, and all else in order."""
    if isinstance(given, xr.DataArray) and {"frame", *PIXEL_DIMS} <= set(given.indexes):
        if lacking := {*swept_dims(ds)} - {*given.dims}:
            raise ValueError(f"the response must be over the stack's dimensions {lacking} too")
        return look_up(ds, given, tuple(map(str, ds.image.dims)), "the response")
    check_tells_cells(given, swept_dims(ds))
    stack = as_stack(given)
    check_strict(stack, "the response")
    if set(stack.sensor.values) >= set(ds.sensor.values):
        stack = stack.sel(sensor=ds.sensor.values)
    image, sizes = stack.image.variable, np.array(frame_sizes(stack))
    if (places := masks.by_name(stack, ds)) is not None:
        parts = [image[[sensor]][:, frames] for sensor, frames in places]
        image = xr.Variable.concat(parts, "sensor")
        sizes = np.stack([sizes[:, sensor, frames] for sensor, frames in places], axis=1)
        sizes *= ds.height.values > 0
    if not np.array_equal(sizes, frame_sizes(ds)):
        raise ValueError(
            "the response needs one frame of the same size for each of the stack's; "
            f"it is {dict(stack.image.sizes)} and the stack is {dict(ds.image.sizes)}"
        )
    image = image[..., : ds.sizes["y"], : ds.sizes["x"]]
    padding = {dim: (0, ds.sizes[dim] - image.sizes[dim]) for dim in PIXEL_DIMS}
    return xr.DataArray(
        image.pad(padding, constant_values=0) if image.shape != ds.image.shape else image
    )


def _response(frame: Frame, k: float) -> NDArray[Any]:
    return without_no_data(frame, frame.inputs["response"])


def places_of(table: pd.DataFrame, ds: xr.Dataset) -> NDArray[np.intp]:
    """The position of each detection's frame in the stack's flattened (sensor, frame)."""
    if any((np.diff(ds.variables[name].values) != 1).any() for name in ("opened_y", "opened_x")):
        raise ValueError(
            "a table of detections fits a stack or a crop, not a flipped or thinned one"
        )
    if not ds.get_index("frame").is_unique:
        raise ValueError("the stack holds a frame label twice; give each frame its own")
    places = ds.get_index("frame").get_indexer(table["frame"])
    if ds.sizes["sensor"] > 1:
        places += ds.get_index("sensor").get_indexer(table["sensor"]) * ds.sizes["frame"]
    return places


def _from_table(name: str, tables: list[pd.DataFrame], ds: xr.Dataset) -> Detector:
    """Hand each frame its own rows, best first, as bytes, which dask hashes and sends quickly.

    There is a table for each cell of the stack.
    """
    table, sizes = pd.concat(tables), {dim: ds.sizes[dim] for dim in place_dims(ds)}
    cell = np.repeat(np.arange(len(tables)), [len(each) for each in tables])
    places = places_of(table, ds) * len(tables) + cell
    codes, classes = pd.factorize(table["class"])
    rows = np.column_stack([table[["score", *detections.EDGES, *detections.EXACT]], codes])
    order = np.lexsort((-rows[:, 0], places))
    used, starts = np.unique(places[order], return_index=True)
    by_frame = np.full(math.prod(sizes.values()), b"", object)
    for place, part in zip(used, np.split(rows[order], starts[1:]), strict=False):
        by_frame[place] = part.tobytes()
    inputs = {"detections": xr.DataArray(by_frame.reshape(*sizes.values()), dims=[*sizes])}
    if any(classes):
        kinds = ds.target_class.variable
        inputs["target_class"] = xr.DataArray(kinds.set_dims({"target": 1} | dict(kinds.sizes)))
    return Detector(name, partial(_boxes, np.array(classes, object)), inputs)


def all_scores(detector: Detector) -> NDArray[np.float64]:
    """The scores of a table's detections, in all frames."""
    return _rows(b"".join(detector.inputs["detections"].values.flat))[:, 0]


def _rows(data: bytes) -> NDArray[np.float64]:
    """Each detection's score, four whole edges, four exact sides, and class."""
    return np.frombuffer(data).reshape(-1, 10)


def _boxes(classes: NDArray[np.object_], frame: Frame, k: float) -> Boxes:
    rows = _rows(frame.inputs["detections"])
    bounds = rows[:, 1:5] - np.tile([frame.y[0], frame.x[0]], 2)
    boxes = Boxes(rows[:, 0], bounds, rows[:, 5:9], classes[rows[:, 9].astype(int)])
    return boxes[counted(frame, boxes)]


def counted(frame: Frame, boxes: Boxes) -> NDArray[np.bool_]:
    """Which boxes have their centre on a valid or a defective pixel, or count though outside."""
    y, x = boxes.pixels
    kept = (y >= 0) & (y < frame.y.size) & (x >= 0) & (x < frame.x.size)
    searched = frame.valid[y[kept], x[kept]]
    if not searched.all() and frame.defects is not None:
        searched |= np.isin(y[kept] * frame.x.size + x[kept], frame.defects)
    kept[kept] = searched
    is_outside = (boxes.bounds[:, :2] == boxes.bounds[:, 2:]).any(axis=1)
    kept[is_outside] = counts_outside(frame)
    return kept
