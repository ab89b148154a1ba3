"""What a response gives in one frame, at one threshold."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core.frame import Frame
from ..core.targets import has_ignored, on_ignored, outlines
from ..detect.model import without_no_data
from ..kernels.detection.blobs import COLUMN, PEAK, RIGHT, ROW, SIZE, TARGET, TOP, list_blobs
from ..kernels.detection.matching import BACKGROUND, BADLY_PLACED, DUPLICATE, HIT, IGNORED
from ..metrics.shapes import on_target
from .matching import by_peak, centroids, false_peaks, target_scores
from .slots import Array

BLOB = np.dtype([("peak", "f8"), ("box", "f4", 4), ("slot", "i4"), ("kind", "i1")])


class Pixels(NamedTuple):
    """Counts of one frame's pixels."""

    pixels: int
    false_pixels: int
    intersection: int
    union: int


ABOUT = {
    "pixels": "valid pixels",
    "false_pixels": "pixels in false alarms",
    "intersection": "pixels that are above the threshold and on a target",
    "union": "pixels that are above the threshold or on a target",
}


def blobs_above(
    frame: Frame, response: Array, cut: float, rule: str, reach: float
) -> tuple[Array, Pixels]:
    """The detections as `BLOB`s. `reach` is the distance for "centroid", and k for "peak"."""
    above = np.flatnonzero(response > _in_type(cut, response.dtype))
    is_true = on_target(frame).take(above)
    if rule == "peak":
        blobs, false_pixels = _peaks(frame, without_no_data(frame, response), cut, reach)
    else:
        blobs, false_pixels = _blobs(frame, response, above, is_true, reach)
    is_extra = ~is_true & ~on_ignored(frame).take(above) if has_ignored(frame) else ~is_true
    counted = frame.valid, is_true, is_extra, on_target(frame)
    valid, both, extra, true = map(np.count_nonzero, counted)
    return blobs, Pixels(int(valid), false_pixels, int(both), int(true + extra))


def _in_type(cut: float, dtype: np.dtype[Any]) -> Any:
    """The cut rounded down for floats or bytes, which the same values exceed."""
    if dtype.kind != "f":
        return math.floor(min(max(cut, -1), 255))
    with np.errstate(over="ignore"):
        rounded = dtype.type(cut)
    return np.nextafter(rounded, -np.inf) if float(rounded) > cut else rounded


def _blobs(
    frame: Frame, response: Array, above: Array, is_true: Array, distance: float
) -> tuple[Array, int]:
    centres = centroids(frame)
    found, numbers = list_blobs(response, above, centres, distance)
    blobs, own = np.empty(len(found), BLOB), found[:, ROW : COLUMN + 1]
    slots = np.append(outlines(frame).slots, -1)
    blobs["peak"], blobs["slot"] = found[:, PEAK], slots[found[:, TARGET].astype(int)]
    blobs["box"] = _boxes(frame, found[:, TOP : RIGHT + 1].astype(int))
    kinds = blobs["kind"]
    kinds[:] = BACKGROUND
    kinds[numbers[is_true]] = BADLY_PLACED
    if (blobs["slot"] < 0).any():
        for centre in centres:
            kinds[np.hypot(*(own - centre).T) < distance] = DUPLICATE
    if has_ignored(frame):
        kinds[on_ignored(frame, "", distance)[*(own + 0.5).astype(int).T]] = IGNORED
    kinds[blobs["slot"] >= 0] = HIT
    return blobs, int(found[kinds > IGNORED, SIZE].sum())


def _boxes(frame: Frame, bounds: Array) -> Array:
    """Top, left, height and width in the stack's positions, whatever was cropped or flipped."""
    top, left, bottom, right = bounds.T
    first = np.array([frame.y[top], frame.x[left]])
    last = np.array([frame.y[bottom - 1], frame.x[right - 1]])
    return np.concatenate([np.minimum(first, last), abs(last - first) + 1]).T


def _peaks(frame: Frame, response: Array, cut: float, k: float) -> tuple[Array, int]:
    """A detection for each target that is found, and for each false peak. They have no box."""
    heights, false = target_scores(frame, response), false_peaks(frame, response, k, cut)
    is_found, false = heights > cut, false[false > np.float64(cut)]
    blobs = np.empty(is_found.sum() + false.size, BLOB)
    blobs["peak"], blobs["box"] = np.append(heights[is_found], false), np.nan
    blobs["slot"] = np.append(outlines(frame).slots[is_found], np.full(false.size, -1))
    blobs["kind"] = np.where(blobs["slot"] < 0, BACKGROUND, HIT)
    return blobs, int(by_peak(frame, response, np.array([cut]), k).false_pixels[0])
