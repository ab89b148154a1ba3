"""Taking a frame's defective pixels out, unless they are a labelled target instead."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..kernels.defects import find_defects
from .frame import Frame, feature
from .targets import Target, outlines, targets

SMALL = 49  # pixels, beside the defective ones, in a label that may be drawn around just those
MARGIN = 3


def without_defects(frame: Frame) -> Frame:
    """The frame with its defective pixels as no data."""
    suspects = find_defects(frame.image, frame.mask)
    if not suspects.size:
        return replace(frame, defects=suspects)
    spared = _labelled(frame, suspects)
    return frame.without(suspects[~spared], suspects[spared])


@feature
def with_defects(frame: Frame) -> Frame:
    """The frame with its defects valid again, for what reads the labels and no gray value."""
    if frame.defects is None or not frame.defects.size:
        return frame
    valid = frame.valid.copy()
    valid.flat[frame.defects] = True
    whole = replace(frame, valid=valid, defects=None, features={})
    same = outlines(whole).slots.size == outlines(frame).slots.size  # a window can cut one down
    return whole if same else frame


def _labelled(frame: Frame, suspects: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which of the suspected pixels are all that there is to see of a labelled target or line."""
    if not (targets(frame) or "lines" in frame.inputs):
        return np.zeros(suspects.size, bool)
    sound, spared = frame.valid.copy(), np.zeros(frame.valid.shape, bool)
    sound.flat[suspects] = False
    if (lines := frame.inputs.get("lines")) is not None:
        spared |= (lines > 0) & ~np.isin(lines, lines[sound & (lines > 0)])
    for target in targets(frame):
        if (target.mask & ~sound[target.box]).any() and _vanishes(frame, target, sound):
            spared[target.box] |= target.mask
    return spared.take(suspects)


def _vanishes(frame: Frame, target: Target, sound: NDArray[np.bool_]) -> bool:
    """Whether a target's sound pixels are few, and much like those around them."""
    rest = frame.image[target.box][target.mask & sound[target.box]].astype(float)
    if rest.size >= SMALL:
        return False
    others = sound.copy()
    others[target.box] &= ~target.mask
    near = tuple(slice(max(part.start - MARGIN, 0), part.stop + MARGIN) for part in target.box)
    around = frame.image[near][others[near]].astype(float)
    return not (rest.size and around.size and abs(rest.mean() - around.mean()) > 3 * around.std())
