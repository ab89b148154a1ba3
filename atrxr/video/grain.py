"""The smallest differences that mean anything in a frame."""

from typing import NamedTuple

import numpy as np

from ..core.frame import Frame, feature

SAMPLED_ROWS = 8


class Grain(NamedTuple):
    noise: float
    """The standard deviation of white noise that would make neighbouring pixels differ as much."""
    step: float
    """The least difference between gray levels, such as 257 in 8 bits that were saved as 16."""


@feature
def grain(frame: Frame) -> Grain:
    rows = np.s_[:: max(len(frame.image) // SAMPLED_ROWS, 1)]
    image, valid = frame.filled[rows].astype(float), frame.valid[rows]
    gaps = np.sort(np.abs(np.diff(image))[valid[:, 1:] & valid[:, :-1]])
    if not gaps.size or not gaps[-1]:
        return Grain(0, float(frame.image.dtype.kind != "f"))
    return Grain(1.05 * gaps.item(gaps.size // 2), gaps.item(gaps.searchsorted(0, "right")))
