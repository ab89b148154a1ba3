"""The rules that decide, in one frame, which targets are found and what is a false alarm.

A box finds only targets of its own class. What finds none, but lies on an ignored label, is no
false alarm.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, feature
from ..core.targets import (
    exact_boxes,
    has_ignored,
    ignored,
    on_ignored,
    outlines,
    target_classes,
    void,
)
from ..detect.model import Boxes
from ..detect.reference import odd
from ..kernels.detection.blobs import first_of_each, match_blobs
from ..kernels.detection.filters import highest, mirrored
from ..metrics.shapes import on_target, target_pixels

Array = NDArray[Any]


class Counts(NamedTuple):
    """What one frame gives at each of the ascending thresholds."""

    detected: Array
    """As (target, threshold), in the order of `counted_slots(frame)`."""
    false_alarms: Array
    false_pixels: Array


def by_centroid(frame: Frame, found: Array | Boxes, thresholds: Array, distance: float) -> Counts:
    """Match blobs or boxes one to one with targets whose centroid is nearer than `distance`."""
    target, pixel = target_pixels(frame)
    sums = [np.bincount(target, axis) for axis in np.divmod(pixel, frame.valid.shape[1])]
    centres = np.column_stack(sums) / np.bincount(target)[:, None]
    if not isinstance(found, Boxes):
        excused = on_ignored(frame, "", distance) if has_ignored(frame) else None
        return Counts(*match_blobs(found, thresholds, centres, distance, excused))
    excused = np.zeros(found.score.size, bool)
    for kind, own in _by_class(found) if has_ignored(frame) else ():
        excused[own] = on_ignored(frame, kind, distance)[found[own].pixels]
    gaps = np.subtract.outer(found.centres[:, 0], centres[:, 0]) ** 2
    gaps += np.subtract.outer(found.centres[:, 1], centres[:, 1]) ** 2
    gaps[np.sqrt(gaps, out=gaps) >= distance] = np.inf
    return _one_to_one(frame, found, gaps, excused, thresholds)


def by_overlap(frame: Frame, found: Boxes, thresholds: Array, iou: float) -> Counts:
    """Match boxes one to one with targets whose exact box they overlap by at least `iou`."""
    least, excused = min(iou, 1 - 1e-10), np.zeros(found.score.size, bool)
    if (others := ignored(frame)).crowd.size:
        is_on = overlaps(found.exact, others.boxes, others.crowd) >= least
        excused |= (is_on & _agree(found.classes, others.classes)).any(axis=1)
    if (undecided := void(frame)) is not None:
        excused |= _shares(undecided, found.bounds) >= least
    cost = -overlaps(found.exact, exact_boxes(frame))
    cost[cost > -least] = np.inf
    return _one_to_one(frame, found, cost, excused, thresholds, last_of_equals=True)


def overlaps(found: Array, labels: Array, crowd: Array | bool = False) -> Array:
    """The intersection over the union of boxes given as (top, left, height, width), as in COCO.

    With a `crowd`, it is over the detection's own area.
    """
    shared = _shared_length(found[:, ::2], labels[:, ::2])
    shared *= _shared_length(found[:, 1::2], labels[:, 1::2])
    own = found[:, 2:3] * found[:, 3:4]
    whole = own + labels[:, 2] * labels[:, 3]
    whole -= shared
    np.copyto(whole, own, where=crowd)
    return np.divide(shared, whole, out=shared, where=shared > 0)


def _shared_length(found: Array, labels: Array) -> Array:
    """Of each pair of spans, given as (start, length). A crowded frame has very many pairs."""
    length = np.minimum.outer(found.sum(axis=1), labels.sum(axis=1))
    length -= np.maximum.outer(found[:, 0], labels[:, 0])
    return length.clip(0, out=length)


def _shares(plane: NDArray[np.bool_], bounds: Array) -> Array:
    """The share of each box's pixels that are set."""
    corners = bounds.clip(0).astype(int)
    counts = [
        np.count_nonzero(plane[top:bottom, left:right]) for top, left, bottom, right in corners
    ]
    return np.divide(counts, np.maximum(_area(bounds), 1))


def by_peak(frame: Frame, found: Array | Boxes, thresholds: Array, k: float) -> Counts:
    """Count the targets' highest responses, and the peaks that are far from every target."""
    if isinstance(found, Boxes):
        false = _far_boxes(frame, found, k)
        alarms = false.score
        false_pixels = _above(alarms, thresholds, _area(false.bounds))
    else:
        alarms = false_peaks(frame, found, k, thresholds[0])
        false_pixels = _above(found[_far(frame, k, "") & (found > thresholds[0])], thresholds)
    detected = target_scores(frame, found)[:, None] > thresholds
    return Counts(detected, _above(alarms, thresholds), false_pixels)


def target_scores(frame: Frame, found: Array | Boxes) -> Array:
    """The highest response on each target, or score of a box centred on it; −∞ for none."""
    target, pixel = target_pixels(frame)
    scores = np.full(outlines(frame).slots.size, -np.inf)
    if not isinstance(found, Boxes):
        np.fmax.at(scores, target, found.take(pixel).astype(float))
        return scores
    for kind, own in _by_class(found):
        plane, alike = np.full(frame.valid.shape, -np.inf), _pixels_of(frame, kind)
        np.fmax.at(plane, found[own].pixels, found.score[own])
        np.fmax.at(scores, target[alike], plane.take(pixel[alike]))
    return scores


def false_peaks(frame: Frame, found: Array | Boxes, k: float, least: float) -> Array:
    """The heights of the local maxima, or scores of the boxes, that are false and reach `least`."""
    if isinstance(found, Boxes):
        return _far_boxes(frame, found[found.score >= least], k).score
    size = odd(7 * k)
    plane = mirrored(found, size // 2)
    if np.isnan(plane.max()):
        np.fmax(plane, -np.inf, out=plane)
    peaks = np.flatnonzero((found == highest(plane, size, size)) & _far(frame, k, ""))
    peaks = peaks[found.ravel()[peaks] >= np.float64(least)]
    return found.ravel()[first_of_each(peaks, found.shape[1])]


def _far_boxes(frame: Frame, found: Boxes, k: float) -> Boxes:
    far = np.empty(found.score.size, bool)
    for kind, own in _by_class(found):
        far[own] = _far(frame, k, kind)[found[own].pixels]
    return found[far]


@feature
def _far(frame: Frame, k: float, kind: str) -> NDArray[np.bool_]:
    """True more than int(3k) city-block steps from every label of a class, or of any for ""."""
    (height, width), steps = frame.valid.shape, int(3 * k)
    plane = np.ones((height, stride := width + steps), bool)  # so that no row reaches the next
    far = plane.ravel()
    if kind:
        plane[np.divmod(target_pixels(frame)[1][_pixels_of(frame, kind)], width)] = False
    else:
        plane[:, :width] = ~on_target(frame)
    if has_ignored(frame):
        plane[:, :width] &= ~on_ignored(frame, kind)
    for _ in range(steps):
        last = far.copy()
        for shift in 1, stride:
            far[shift:] &= last[:-shift]
            far[:-shift] &= last[shift:]
    return plane[:, :width].copy()


def _by_class(found: Boxes) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    return ((kind, found.classes == kind) for kind in set(found.classes))


def _pixels_of(frame: Frame, kind: str) -> NDArray[np.bool_]:
    """Which of `target_pixels` a detection of this class can find."""
    return _agree(np.array([kind], object), target_classes(frame))[0, target_pixels(frame)[0]]


def _agree(found: Array, labels: Array) -> NDArray[np.bool_]:
    return (found[:, None] == labels) | (found == "")[:, None] | (labels == "")


def _one_to_one(
    frame: Frame,
    found: Boxes,
    cost: Array,
    excused: Array,
    thresholds: Array,
    last_of_equals: bool = False,
) -> Counts:
    """From the best score down, each box takes the cheapest free target of finite `cost`.

    `cost` is used up.
    """
    order = slice(None, None, -1 if last_of_equals else 1)
    cost[~_agree(found.classes, target_classes(frame))] = np.inf
    cost = cost[:, order]
    scores, false = np.full(cost.shape[1], -np.inf), ~excused
    for box in np.flatnonzero(np.isfinite(cost).any(axis=1)):
        target = cost[box].argmin()
        if np.isfinite(cost[box, target]):
            scores[target], false[box], cost[:, target] = found.score[box], False, np.inf
    alarms, areas = found.score[false], _area(found.bounds[false])
    detected = scores[order, None] > thresholds
    return Counts(detected, _above(alarms, thresholds), _above(alarms, thresholds, areas))


def _above(scores: Array, thresholds: Array, weights: Array | None = None) -> Array:
    """The number, or the total weight, of the scores above each threshold."""
    if weights is None:
        return scores.size - np.searchsorted(np.sort(scores), thresholds, "right")
    return np.rint(weights @ (scores[:, None] > thresholds))


def _area(bounds: Array) -> Array:
    return (bounds[..., 2:] - bounds[..., :2]).clip(0).prod(axis=-1)
