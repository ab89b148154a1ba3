"""Correlation of a frame with a template, and the targets that its peaks find."""

import numpy as np

from ..forms import Float64s, Int32s, Int64s, Mask
from ..jit import helper, kernel
from ..planes import padded
from .taps import weighted_sums


def correlate(image: Float64s, template: Float64s) -> Float64s:
    """The weighted sum of the window centred on each pixel; NaN if it holds a NaN or an edge.

    It is summed directly, so that whole numbers stay exact.
    """
    (height, width), (rows, columns) = image.shape, template.shape
    result = np.full(image.shape, np.nan)
    if rows <= height and columns <= width:
        sums = weighted_sums(padded(image), template)
        result[rows // 2 :, columns // 2 :][: len(sums), : sums.shape[1]] = sums
    return result


@kernel
def assign(
    ranks: Int32s,
    window: tuple[int, int],
    slots: Int64s,
    boxes: Int64s,
    masks: Mask,
    found: Float64s,
) -> int:
    """Give each target the first free peak whose window overlaps it; count those with any peak.

    `ranks` holds each peak's number, and −1 elsewhere. Such a peak's entry of `found` changes from
    −1 to the target's slot, or to NaN if it is not taken. The targets are as in `Outlines`.
    """
    (rows, columns), count, end = window, 0, 0
    for i, slot in enumerate(slots):
        top, left, height, width = boxes[i]
        start, end = end, end + height * width
        near, first = False, found.size
        mask = masks[start:end].reshape(height, width)
        for y in _reaching(top, height, rows, len(ranks)):
            for x in _reaching(left, width, columns, ranks.shape[1]):
                peak = ranks[y, x]
                if peak < 0:
                    continue
                a, b = y - rows // 2 - top, x - columns // 2 - left
                if mask[max(a, 0) : a + rows, max(b, 0) : b + columns].any():
                    near = True
                    if not found[peak] >= 0:
                        found[peak], first = np.nan, min(first, peak)
        if first < found.size:
            found[first] = slot
        count += near
    return count


@helper
def _reaching(start: int, length: int, size: int, end: int) -> range:
    """The positions whose window of `size` overlaps a span."""
    return range(max(start - (size - 1) // 2, 0), min(start + length + size // 2, end))
