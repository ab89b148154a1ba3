"""The labels of one frame: its targets as masks and exact boxes, and what is to be ignored."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..kernels.survey.outlines import Outlines, cut_out
from .frame import Frame, feature

BOUNDS = ("target_top", "target_left", "target_bottom", "target_right")
SIDES = ("top", "left", "height", "width")
EXACT = tuple(f"target_exact_{side}" for side in SIDES)
IGNORED = tuple(f"target_ignored_{part}" for part in (*SIDES, "class", "crowd"))
Inputs = dict[str, xr.DataArray]


class Target(NamedTuple):
    """A target's valid pixels, in the tightest box. Positions index the frame's own arrays."""

    slot: int
    """Its place along the stack's `target` dimension."""
    top: int
    left: int
    mask: NDArray[np.bool_]

    @property
    def box(self) -> tuple[slice, slice]:
        """An index for the part of the frame that `mask` covers."""
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


class Ignored(NamedTuple):
    """Labels that are no targets, and on which a detection is no false alarm."""

    boxes: NDArray[np.float64]
    """The exact top, left, height and width of each, before any crop."""
    classes: NDArray[np.object_]
    crowd: NDArray[np.bool_]


NOTHING_IGNORED = Ignored(np.empty((0, 4)), np.empty(0, object), np.empty(0, bool))


def target_inputs(ds: xr.Dataset) -> Inputs:
    """The arrays of a stack that `targets` and `ignored` read, as `inputs` for `map_frames`."""
    names = (*BOUNDS, "target_mask", "target_masked", "target_void")
    inputs = {name: ds[name] for name in names if name in ds.variables}
    if "target_top" not in inputs:
        return {}
    if "target" not in ds.dims:  # one slot was selected
        inputs |= {name: ds[name].expand_dims("target") for name in BOUNDS}
    if "target_mask" in inputs and "target" in ds.coords:
        inputs["target_slot"] = inputs["target_top"].target
    return inputs | _if_used(ds, IGNORED, "ignored")


def label_inputs(ds: xr.Dataset) -> Inputs:
    """`target_inputs`, and the arrays that `exact_boxes` reads."""
    inputs = target_inputs(ds)
    return inputs and inputs | _if_used(ds, EXACT, "target")


def outside_inputs(ds: xr.Dataset) -> Inputs:
    """The further inputs by which boxes that lie outside their frames count too."""
    return {"labelled_height": ds.height, "labelled_width": ds.width}


def _if_used(ds: xr.Dataset, names: tuple[str, ...], dim: str) -> Inputs:
    """The arrays along `dim`, unless the first is known to hold nothing."""
    if not all(name in ds.variables for name in names):
        return {}
    first = ds.variables[names[0]]
    if not (first.chunks or first.notnull().values.any()):
        return {}
    return {name: ds[name] if dim in ds.dims else ds[name].expand_dims(dim) for name in names}


@feature
def outlines(frame: Frame) -> Outlines:
    """The same as `targets`, as three arrays."""
    inputs = frame.inputs
    if "target_top" not in inputs:
        return Outlines(np.empty(0, np.int64), np.empty((0, 4), np.int64), np.empty(0, bool))
    numbers = inputs.get("target_slot", np.arange(inputs["target_top"].size))
    bounds = np.column_stack([*(inputs[name] for name in BOUNDS), numbers + 1])
    labels = inputs.get("target_mask") if inputs.get("target_masked", True) else None
    return cut_out(bounds, frame.y, frame.x, frame.valid, labels)


@feature
def targets(frame: Frame) -> list[Target]:
    """The targets that have a valid pixel in the frame, in the order of their slots."""
    (slots, boxes, masks), found, end = outlines(frame), [], 0
    for slot, (top, left, height, width) in zip(slots.tolist(), boxes.tolist(), strict=True):
        start, end = end, end + height * width
        found.append(Target(slot, top, left, masks[start:end].reshape(height, width)))
    return found


def counts_outside(frame: Frame) -> bool:
    """Whether boxes outside the frame count, as in COCO. They belong to no crop of it."""
    size = frame.inputs.get("labelled_height"), frame.inputs.get("labelled_width")
    return size == frame.valid.shape


@feature
def counted_slots(frame: Frame) -> NDArray[np.int64]:
    """The slots of `targets`, and of those outside the frame if they count."""
    inputs, slots = frame.inputs, outlines(frame).slots
    if not (counts_outside(frame) and EXACT[0] in inputs):
        return slots
    outside = np.flatnonzero((inputs["target_bottom"] == 0) & ~np.isnan(inputs[EXACT[0]]))
    return np.union1d(slots, outside) if outside.size else slots


def exact_boxes(frame: Frame) -> NDArray[np.float64]:
    """The top, left, height and width in each of `counted_slots` as labelled, before any crop."""
    inputs, slots = frame.inputs, counted_slots(frame)
    top, left, bottom, right = (inputs[name][slots] for name in BOUNDS)
    whole = np.column_stack([top, left, bottom - top, right - left]).astype(float)
    if EXACT[0] not in inputs:
        return whole
    exact = np.column_stack([inputs[name][slots] for name in EXACT])
    return np.where(np.isnan(exact), whole, exact)


def target_classes(frame: Frame) -> NDArray[np.object_]:
    """The class in each of `counted_slots`, or "" where classes are not compared."""
    slots = counted_slots(frame)
    given = frame.inputs.get("target_class")
    return np.full(slots.size, "", object) if given is None else given[slots]


@feature
def ignored(frame: Frame) -> Ignored:
    if IGNORED[0] not in frame.inputs:
        return NOTHING_IGNORED
    used = ~np.isnan(frame.inputs[IGNORED[0]])
    *sides, classes, crowd = (frame.inputs[name][used] for name in IGNORED)
    return Ignored(np.column_stack(sides), classes, crowd.astype(bool))


@feature
def void(frame: Frame) -> NDArray[np.bool_] | None:
    """The pixels that the frame's mask leaves undecided, if it can have any."""
    given = frame.inputs.get("target_void")
    return None if given is None else given == 1


def has_ignored(frame: Frame) -> bool:
    return bool(ignored(frame).crowd.size) or void(frame) is not None


def on_ignored(frame: Frame, kind: str = "", reach: float = 0) -> NDArray[np.bool_]:
    """The void, and the ignored boxes that bear on a class, each widened to at least `reach`."""
    plane, (boxes, classes, _) = np.zeros(frame.valid.shape, bool), ignored(frame)
    for box in boxes[(classes == kind) | (classes == "") | (kind == "")]:
        centre, half = box[:2] + box[2:] / 2 - 0.5, np.maximum(box[2:] / 2, max(reach, 0.5))
        (top, left), (bottom, right) = centre - half, centre + half
        rows, columns = (top < frame.y) & (frame.y <= bottom), (left < frame.x) & (frame.x <= right)
        plane[np.ix_(rows, columns)] = True
    undecided = void(frame)
    return plane if undecided is None else plane | undecided
