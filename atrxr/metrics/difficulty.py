"""The false alarms that contrast detectors would raise in order to find the likeliest target.

Sizes are in cells, squares of two thirds of the scale, and gray values in units of the frame's own
range. docs/prediction.md says how the constants were chosen.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.complexity.alarms import expected_alarms
from ..kernels.complexity.responses import cell_sums, respond
from .frame import Frame, Regions, feature
from .registry import metric

CANDIDATES = 200
THRESHOLDS = np.array([0.4, 0.5, 0.6], np.float32)  # as parts of the target's response
SHARES = np.array([2, 2, 2, 1]) / 7  # of the four detectors


@metric(
    "expected false alarms, from 0 to 1",
    family="complexity",
    dims=("scale",),
    default=True,
    higher_is="harder",
    reference="atrxr, docs/prediction.md",
)
def difficulty(regions: Regions) -> float:
    """1 − (1 + n)^(−1/4), with n the false alarms expected at half the likely target's response."""
    gray, valid = _cropped(regions.frame)
    size = round(2 * regions.scale / 3)
    cells = known = cell_sums(gray, size)
    has_data: Any = True
    if valid is not None:
        counts = cell_sums(valid, size)
        cells, has_data = cells / np.maximum(counts, 1), counts > 0
        known = cells[has_data]
    if not known.size:
        return np.nan
    low, high = float(known.min()), float(known.max())
    if not high - low > 1e-14 * (abs(high) + abs(low)):  # equal means can differ by rounding
        return np.nan
    found = respond(cells if valid is None else _filled(cells, has_data), has_data, low, high)
    if not found.places.size:
        return np.nan
    return 1 - math.exp(-expected_alarms(found, CANDIDATES, THRESHOLDS, SHARES) / 4)


@feature
def _cropped(frame: Frame) -> tuple[NDArray[Any], NDArray[np.uint8] | None]:
    """The box that holds all valid pixels, with 0 for any others, and their mask if need be."""
    if frame.mask is None:
        return frame.gray, None
    rows, columns = (np.flatnonzero(frame.valid.any(axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return frame.gray[box] * frame.valid[box], frame.valid[box].astype(np.uint8)


def _filled(cells: NDArray[np.float64], known: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Give each unknown cell the mean of the smallest aligned square that holds a known one."""
    if known.all():
        return cells
    even = [(0, length % 2) for length in cells.shape]
    sums, counts = (cell_sums(np.pad(a, even), 2) for a in (cells * known, known.view(np.uint8)))
    coarse = _filled(sums / np.maximum(counts, 1), counts > 0)
    return np.where(known, cells, coarse.repeat(2, 0).repeat(2, 1)[: len(cells), : cells.shape[1]])
