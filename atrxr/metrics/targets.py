"""The labelled targets of one frame, as masks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.survey.outlines import Outlines, cut_out
from .frame import Frame, feature

BOUNDS = ("target_top", "target_left", "target_bottom", "target_right")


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


def target_inputs(ds: Any) -> dict[str, Any]:
    """The arrays of a stack that `targets` reads, as `inputs` for `map_frames`; none without."""
    names = (*BOUNDS, "target_mask", "target_masked")
    inputs = {name: ds[name] for name in names if name in ds.variables}
    if "target_top" not in inputs:
        return {}
    if "target" not in ds.dims:  # one slot was selected
        inputs |= {name: ds[name].expand_dims("target") for name in BOUNDS}
    if "target_mask" in inputs and "target" in ds.coords:
        inputs["target_slot"] = inputs["target_top"].target
    return inputs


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
