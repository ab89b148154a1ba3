"""A detector's boxes, joined with the frames of results as `evaluate` joins them with a stack."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from ..core.targets import SIDES
from ..io.labels import detections
from ..io.labels.attaching import with_notes
from ..io.labels.boxes import Boxed, as_table, listed, read_labels
from ..io.labels.classes import Classes, join
from ..io.labels.settings import LABEL_SUFFIXES, Reading
from ..results.origins import Origins
from ..results.relabelling import HOW


def read_detections(
    given: Boxed, origins: Origins, stack: xr.Dataset | None, reading: Reading
) -> pd.DataFrame:
    """A row for each box: its `sensor`, `frame`, exact `SIDES`, `class` and any `score`."""
    frames = _labelled(origins) if stack is None else stack
    found = detections.as_read(given, frames, reading, origins.storage_options).labels
    boxes = as_table(found)
    with suppress(ValueError):  # classes that the labels lack keep their own names
        names = join(found.classes, Classes.of(frames), "detector") or {}
        boxes["class"] = boxes["class"].map(lambda own: names.get(own) or own)
    boxes["height"], boxes["width"] = boxes["bottom"] - boxes["top"], boxes["right"] - boxes["left"]
    return boxes.assign(**{s: boxes[f"exact_{s}"] for s in SIDES if f"exact_{s}" in boxes})


def _labelled(origins: Origins) -> xr.Dataset:
    """The frames without pixels, with the labels' ids and classes, by which COCO's results go."""
    results, given = origins.results, origins.reading.get("targets")
    if "source" not in results.variables:
        raise ValueError("the results name no source to match detections with; pass their stack")
    frames = origins.labels.frames
    if not given or not np.array_equal(frames["frame"], np.arange(frames.sizes["frame"])):
        return frames
    jobs = [(frames["sensor"].values.tolist(), given)]
    if isinstance(given, Mapping):
        jobs = [([name], own) for name, own in given.items() if name in frames["sensor"]]
    labels, reading = [], Reading(*(origins.reading.get(name) for name in HOW))
    for sensors, own in jobs:
        with suppress(OSError, ValueError):  # they are masks, or are gone
            listing = listed(own, LABEL_SUFFIXES, origins.storage_options)
            labels.append(read_labels(listing, frames.sel(sensor=sensors), reading))
    classes = Classes.union([each.classes for each in labels]).as_attrs()
    return with_notes(frames, labels).assign_coords(target_class=((), "", classes))
