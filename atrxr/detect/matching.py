"""The rules that decide, in one frame, which targets are found and what is a false alarm."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.detection.blobs import first_of_each, match_blobs
from ..kernels.detection.filters import highest, mirrored
from ..metrics import Frame, feature
from ..metrics.shapes import on_target, target_pixels
from ..metrics.targets import outlines
from .detectors import Boxes
from .reference import odd

Array = NDArray[Any]


class Counts(NamedTuple):
    """What one frame gives at each of the ascending thresholds."""

    detected: Array
    """As (target, threshold), in the order of `targets(frame)`."""
    false_alarms: Array
    false_pixels: Array


def by_centroid(frame: Frame, found: Array | Boxes, thresholds: Array, distance: float) -> Counts:
    """Match blobs or boxes one to one with targets whose centroid is nearer than `distance`."""
    target, pixel = target_pixels(frame)
    sums = [np.bincount(target, axis) for axis in np.divmod(pixel, frame.valid.shape[1])]
    centres = np.column_stack(sums) / np.bincount(target)[:, None]
    if not isinstance(found, Boxes):
        return Counts(*match_blobs(found, thresholds, centres, distance))
    gaps = np.linalg.norm(found.centres[:, None] - centres, axis=2)
    return _one_to_one(found, np.where(gaps < distance, gaps, np.inf), thresholds)


def by_overlap(frame: Frame, found: Boxes, thresholds: Array, iou: float) -> Counts:
    """Match boxes one to one with targets whose box they overlap by at least `iou`."""
    corner, size = np.hsplit(outlines(frame).boxes, 2)
    bounds = np.hstack([corner, corner + size])
    ours = found.bounds[:, None]
    corners = np.maximum(ours, bounds)[..., :2], np.minimum(ours, bounds)[..., 2:]
    shared = _area(np.concatenate(corners, axis=2))
    overlap = shared / (_area(ours) + _area(bounds) - shared)
    return _one_to_one(found, np.where(overlap >= iou, -overlap, np.inf), thresholds)


def by_peak(frame: Frame, found: Array | Boxes, thresholds: Array, k: float) -> Counts:
    """Count the targets' highest responses, and the peaks that are far from every target."""
    far = _far(frame, k)
    if isinstance(found, Boxes):
        false = far[found.pixels]
        alarms, pixels = found.score[false], _area(found.bounds[false])
        false_pixels = _above(alarms, thresholds, pixels)
    else:
        alarms = false_peaks(frame, found, k, thresholds[0])
        false_pixels = _above(found[far & (found > thresholds[0])], thresholds)
    detected = target_scores(frame, found)[:, None] > thresholds
    return Counts(detected, _above(alarms, thresholds), false_pixels)


def target_scores(frame: Frame, found: Array | Boxes) -> Array:
    """The highest response on each target, or score of a box centred on it; −∞ for none."""
    if isinstance(found, Boxes):
        boxes, found = found, np.full(frame.valid.shape, -np.inf)
        np.fmax.at(found, boxes.pixels, boxes.score)
    target, pixel = target_pixels(frame)
    scores = np.full(outlines(frame).slots.size, -np.inf)
    np.fmax.at(scores, target, found.take(pixel).astype(float))
    return scores


def false_peaks(frame: Frame, found: Array | Boxes, k: float, least: float) -> Array:
    """The heights of the local maxima, or scores of the boxes, that are false and reach `least`."""
    if isinstance(found, Boxes):
        return found.score[_far(frame, k)[found.pixels] & (found.score >= least)]
    size = odd(7 * k)
    plane = mirrored(found, size // 2)
    if np.isnan(plane.max()):
        np.fmax(plane, -np.inf, out=plane)
    peaks = np.flatnonzero((found == highest(plane, size, size)) & _far(frame, k))
    peaks = peaks[found.ravel()[peaks] >= np.float64(least)]
    return found.ravel()[first_of_each(peaks, found.shape[1])]


@feature
def _far(frame: Frame, k: float) -> NDArray[np.bool_]:
    """True more than int(3k) city-block steps from every target."""
    (height, width), steps = frame.valid.shape, int(3 * k)
    plane = np.ones((height, stride := width + steps), bool)  # so that no row reaches the next
    far = plane.ravel()
    plane[:, :width] = ~on_target(frame)
    for _ in range(steps):
        last = far.copy()
        for shift in 1, stride:
            far[shift:] &= last[:-shift]
            far[:-shift] &= last[shift:]
    return plane[:, :width].copy()


def _one_to_one(found: Boxes, cost: Array, thresholds: Array) -> Counts:
    """From the best score down, each box takes the cheapest free target of finite cost."""
    scores, false = np.full(cost.shape[1], -np.inf), np.ones(len(cost), bool)
    for box in np.flatnonzero(np.isfinite(cost).any(axis=1)):
        target = cost[box].argmin()
        if np.isfinite(cost[box, target]):
            scores[target], false[box], cost[:, target] = found.score[box], False, np.inf
    alarms, areas = found.score[false], _area(found.bounds[false])
    return Counts(
        scores[:, None] > thresholds, _above(alarms, thresholds), _above(alarms, thresholds, areas)
    )


def _above(scores: Array, thresholds: Array, weights: Array | None = None) -> Array:
    """The number, or the total weight, of the scores above each threshold."""
    if weights is None:
        return scores.size - np.searchsorted(np.sort(scores), thresholds, "right")
    return np.rint(weights @ (scores[:, None] > thresholds))


def _area(bounds: Array) -> Array:
    return (bounds[..., 2:] - bounds[..., :2]).clip(0).prod(axis=-1)
