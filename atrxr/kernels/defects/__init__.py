"""Defective pixels: those that stand out more sharply than anything seen through optics can.

docs/defects.md gives the rules and their limits.
"""

import numpy as np

from ..forms import Indices, Mask, Plane
from .clusters import REACH, take_clusters
from .lines import take_lines
from .yardsticks import yardsticks


def find_defects(image: Plane, mask: Mask | None) -> Indices:
    """The flat indices, in order, of the defective pixels among those of `mask`, or among all."""
    none = np.empty(0, np.intp)
    if min(image.shape) <= 2 * REACH:
        return none
    compiled_for = image.dtype in (np.uint8, np.uint16, np.float32)
    image = np.require(image, image.dtype if compiled_for else np.float64, ("C", "W"))
    valid = np.ones(image.shape, bool) if mask is None else mask.copy()
    highest = (np.iinfo if image.dtype.kind == "u" else np.finfo)(image.dtype).max
    noise, jump = yardsticks(image, valid, highest)
    if not jump < float(highest):
        return none
    lines = take_lines(image, valid, jump)
    clusters = take_clusters(image, valid, lines or mask is not None, noise, jump)
    if not (lines or clusters):
        return none
    return np.flatnonzero(~valid if mask is None else valid != mask)
