"""The smallest differences that mean anything in a frame."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from ..core.frame import Frame, feature

SAMPLED_ROWS = 8
FEW = 0.02  # if no more of the neighbours differ, it is by a target's edge rather than by a step


class Grain(NamedTuple):
    noise: float
    """The standard deviation of white noise that would make neighbouring pixels differ as much."""
    step: float
    """The least difference between gray levels, such as 257 in 8 bits that were saved as 16."""


@feature
def grain(frame: Frame) -> Grain:
    rows = np.s_[:: max(len(frame.image) // SAMPLED_ROWS, 1)]
    image = frame.filled[rows].astype("f4" if frame.image.itemsize <= 2 else "f8")
    gaps = np.abs(image[:, 1:] - image[:, :-1]).ravel()
    if frame.mask is not None:
        gaps = gaps[(frame.mask[rows, 1:] & frame.mask[rows, :-1]).ravel()]
    gaps.sort()
    noise = 1.05 * gaps.item(gaps.size // 2) if gaps.size else 0
    steps = gaps[gaps.searchsorted(gaps.dtype.type(0), "right") :]
    if frame.image.itemsize == 1 or steps.size <= FEW * gaps.size:
        return Grain(noise, float(frame.image.dtype.kind != "f"))
    return Grain(noise, steps.item(0))


def for_thumbnails(stack: xr.Dataset) -> xr.Dataset:
    """Spare 8-bit frames the search for defective pixels, which are too weak there to matter."""
    return stack.assign_coords(keep_defects=True) if stack.image.dtype.itemsize == 1 else stack
