"""Target labels, from masks or boxes, as slots along a `target` dimension of each frame."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ...core.dims import FRAME_DIMS
from ...core.types import AnyArray
from ..model import Options
from ..sensors import Sensor, per_sensor
from . import mask_targets, masks
from .boxes import Boxed, Labels, Listing, listed, read_labels
from .classes import Classes
from .edges import EDGES
from .formats.table import EXACT
from .settings import LABEL_SUFFIXES, FixedOrigin, Reading
from .slots import ReadFrames, Slots, in_short_chunks

Given: TypeAlias = Boxed | AnyArray
FEW = 0.5  # of the frames
MEANINGS = "first row", "first column", "row after the last", "column after the last"
NOTES = {
    "target_image_id": ("image_id", "", object, "the frame's id in the COCO ground truth"),
    "target_frame_number": ("number", -1, int, "the picture's place in its sequence, from 0"),
}


def with_targets(
    stack: xr.Dataset,
    sensors: Mapping[str, Sensor],
    targets: Given | Mapping[str, Given],
    classes: str | Sequence[str] | None,
    options: Options,
    read: ReadFrames,
    **how: Any,
) -> xr.Dataset:
    """Return the stack with the targets that `open_stack` was given. `how` is as for `Reading`."""
    reading, jobs = Reading(**how), [(list(sensors), targets)]
    if isinstance(targets, Mapping):
        jobs = [([n], given) for n, given in per_sensor(targets, list(sensors), "targets").items()]
    if not jobs:
        return stack
    masked: dict[str, Sensor] = {}
    boxed, unmatched = [], 0
    for names, given in jobs:
        given = listed(given, {*LABEL_SUFFIXES, *masks.SUFFIXES}, options.storage_options)
        own = {name: sensors[name] for name in names}
        found, missed = ({}, 0) if reading.format else masks.align(given, own, options)
        if found:
            covered = sum(int((each.sizes()[0] > 0).sum()) for each in found.values())
            _report_coverage(covered, sum(sensor.length for sensor in own.values()))
        else:
            boxed.append((given, stack.sel(sensor=names)))
        masked, unmatched = masked | found, unmatched + missed
    labels = _read_all(boxed, reading)
    known = Classes.union([each.classes for each in labels])
    if classes is not None:
        if masked:
            raise ValueError("classes selects among boxes, but masks have no class names")
        known = known.choose(str(name) for name in np.atleast_1d(classes))
    tables = [_chosen(each.boxes, known) for each in labels]
    if masked:
        measured = mask_targets.measure(stack, masked, options)
        tables.append(measured.boxes)
    table = _outside_last(pd.concat(tables, ignore_index=True))
    stack = in_short_chunks(stack, table, read)
    if masked:
        stack = _with_masks(stack, measured, [name in masked for name in sensors])
    slots = Slots(table[~table["ignored"]], stack, "target")
    ignored = Slots(_ignored(table), stack, "ignored")
    stack = _with_ignored(_with_slots(stack, slots, known), ignored)
    checksum = {"long_name": "checksum of the frame's labels", "units": "1"}
    digest = (_digest(slots) - _digest(ignored)).view("i8")
    stack = stack.assign_coords(target_digest=(FRAME_DIMS, digest, checksum))
    stack = with_notes(stack, labels)
    unmatched += sum(each.unmatched for each in labels)
    if sequences := {name for each in labels for name in each.sequences}:
        stack = stack.assign_attrs(sequences_labelled="/".join(sorted(sequences)))
    return stack.assign_attrs(targets_unmatched=unmatched, frames_opened=stack.height.size)


def _read_all(
    jobs: list[tuple[Listing | pd.DataFrame, xr.Dataset]], reading: Reading
) -> list[Labels]:
    """Read each sensor's boxes. An origin need suit only some of them."""
    found, refused = [], 0
    for given, stack in jobs:
        try:
            found.append(read_labels(given, stack, reading))
        except FixedOrigin:
            if (refused := refused + 1) == len(jobs):
                raise
            found.append(read_labels(given, stack, replace(reading, box_origin=None)))
        _report_coverage(found[-1].frames["covered"].sum(), len(found[-1].frames))
    return found


def _report_coverage(covered: int, frames: int) -> None:
    if covered < FEW * frames:
        message = "The labels cover only %d of %d frames. The others count as having no target."
        logging.getLogger("atrxr").warning(message, covered, frames)


def _chosen(boxes: pd.DataFrame, classes: Classes) -> pd.DataFrame:
    """Return the boxes of the chosen classes and the ignored regions, each with a checksum."""
    if classes.chosen is not None:
        is_region = boxes["ignored"] & (boxes["class"] == "")
        boxes = boxes[boxes["class"].isin(classes.chosen) | is_region]
    return boxes.assign(digest=pd.util.hash_pandas_object(boxes[[*EDGES, "class"]], index=False))


def _outside_last(table: pd.DataFrame) -> pd.DataFrame:
    """A box outside its frame keeps only its exact edges, in a slot behind the others."""
    if not (outside := table["outside"]).any():
        return table
    table.loc[outside, [*EDGES, "digest"]] = 0
    return table.sort_values("outside", kind="stable")


def _ignored(table: pd.DataFrame) -> pd.DataFrame:
    """The ignored labels, with their place among the frame's targets, which decides COCO's ties."""
    if not (is_ignored := table["ignored"]).any():
        return table[:0].assign(after=0)
    after = (~is_ignored).groupby([table["sensor"], table["frame"]], observed=True).cumsum()
    return table[is_ignored].assign(after=after[is_ignored])


def _with_masks(stack: xr.Dataset, masked: mask_targets.Masked, flags: list[bool]) -> xr.Dataset:
    step = stack.image.data.chunksize[1]
    mask = masked.slots(step)
    if masked.void:
        void = {"long_name": "1 where the mask says neither target nor background", "units": "1"}
        stack = stack.assign_coords(target_void=(stack.image.dims, masked.void(step), void))
    slot = {"long_name": "target's slot plus 1, or 0 for background", "units": "1"}
    applies = {"long_name": "the sensor's targets come from masks", "units": "1"}
    return stack.assign_coords(
        target_mask=(stack.image.dims, mask, slot), target_masked=("sensor", flags, applies)
    )


def _with_slots(stack: xr.Dataset, slots: Slots, classes: Classes) -> xr.Dataset:
    """Every labelled stack has the same arrays, whatever its labels say, so that any two concat."""
    arrays = _exact(slots, "target_exact_", "the target's box")
    for edge, meaning in zip(EDGES, MEANINGS, strict=True):
        about = f"{meaning} of the target's box"
        arrays[f"target_{edge}"] = slots.variable(edge, 0, "i4", about, "pixel")
    kinds = slots.variable("class", "", object, "class of the target")
    kinds.attrs |= classes.as_attrs()
    return stack.assign_coords(arrays).assign_coords(
        target=("target", np.arange(slots.shape[2]), {"long_name": "target slot", "units": "1"}),
        target_exact_area=slots.variable(
            "exact_area", np.nan, float, "area that COCO gives", "pixel"
        ),
        target_class=kinds,
        target_track=slots.variable("track", -1, "i8", "id of the target's track"),
        target_occluded=slots.variable("occluded", False, bool, "the target is partly hidden"),
    )


def _digest(slots: Slots) -> np.ndarray:
    """Add up the checksums of each frame's boxes, so that their order counts too."""
    digest = np.zeros(slots.shape[:2], "u8")
    weighted = slots.table["digest"].to_numpy("u8") * (2 * slots.slots + 1).astype("u8")
    np.add.at(digest, (slots.sensors, slots.frames), weighted)
    return digest


def _with_ignored(stack: xr.Dataset, slots: Slots) -> xr.Dataset:
    """Ignored labels have slots of their own, so that nothing can take them for targets."""
    if len(slots.table):
        message = "%d of the labels are marked as ignored, and are no targets."
        logging.getLogger("atrxr").info(message, len(slots.table))
    about = {"long_name": "slot of an ignored label", "units": "1"}
    return stack.assign_coords(_exact(slots, "target_ignored_", "the ignored box")).assign_coords(
        ignored=("ignored", np.arange(slots.shape[2]), about),
        target_ignored_class=slots.variable("class", "", object, "class, or none for all classes"),
        target_ignored_crowd=slots.variable("crowd", False, bool, "the box holds many objects"),
        target_ignored_after=slots.variable("after", 0, "i4", "targets that are listed before it"),
    )


def _exact(slots: Slots, prefix: str, whose: str) -> dict[str, xr.Variable]:
    sides = {column.removeprefix("exact_"): column for column in EXACT}
    return {
        prefix + side: slots.variable(column, np.nan, float, f"exact {side} of {whose}", "pixel")
        for side, column in sides.items()
    }


def with_notes(stack: xr.Dataset, labels: list[Labels]) -> xr.Dataset:
    """Keep the ids and numbers by which detections find their frames in any selection."""
    notes = {}
    for name, (column, fill, dtype, long_name) in NOTES.items():
        values = np.full(stack.height.shape, fill, dtype)
        for frames in (each.frames for each in labels):
            sensors = stack.indexes["sensor"].get_indexer(frames["sensor"])
            values[sensors, frames["frame"]] = frames[column].to_numpy(dtype)
        about = {"long_name": long_name, "units": "1"}
        notes[name] = xr.Variable(FRAME_DIMS, values, about, fastpath=True)
    return stack.assign_coords(notes)
