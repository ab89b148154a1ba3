"""The rules that decide, in one frame, which targets are found and what is a false alarm.

A box finds only targets of its own class. What finds none, but lies on an ignored label, is no
false alarm.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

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
from ..kernels.detection.matching import (
    BACKGROUND,
    CROWD,
    HIT,
    REGION,
    TARGET,
    Found,
    Labels,
    Matches,
    match_by_distance,
    match_by_overlap,
)
from ..metrics.shapes import on_target, target_pixels
from .slots import Array


class Counts(NamedTuple):
    """What one frame gives at each of the ascending thresholds."""

    detected: Array
    """As (target, threshold), in the order of `counted_slots(frame)`."""
    false_alarms: Array
    false_pixels: Array


def by_centroid(frame: Frame, found: Array | Boxes, thresholds: Array, distance: float) -> Counts:
    """Match blobs or boxes one to one with targets whose centroid is nearer than `distance`."""
    centres = centroids(frame)
    if not isinstance(found, Boxes):
        excused = on_ignored(frame, "", distance) if has_ignored(frame) else None
        return Counts(*match_blobs(found, thresholds, centres, distance, excused))
    boxes, targets = (np.hstack([each, 0 * each]) for each in (found.centres, centres))
    others = ignored(frame).boxes - [frame.y[0], frame.x[0], 0, 0]
    sides = _sides(frame, found, boxes, np.vstack([targets, others]), centred_on_void(frame, found))
    return _counts(found, match_by_distance(*sides, distance), len(targets), thresholds)


def by_overlap(frame: Frame, found: Boxes, thresholds: Array, iou: float) -> Counts:
    """Match boxes one to one with targets whose exact box they overlap by at least `iou`."""
    targets = exact_boxes(frame)
    labels = np.vstack([targets, ignored(frame).boxes])
    sides = _sides(frame, found, found.exact, labels, shares_of_void(frame, found))
    matches = match_by_overlap(*sides, np.array([iou], float))
    return _counts(found, matches, len(targets), thresholds)


def centroids(frame: Frame) -> Array:
    """The mean row and column of each target's valid pixels."""
    target, pixel = target_pixels(frame)
    sums = [np.bincount(target, axis) for axis in np.divmod(pixel, frame.valid.shape[1])]
    return np.column_stack(sums) / np.bincount(target)[:, None]


def centred_on_void(frame: Frame, found: Boxes) -> Array:
    """1 for each box whose centre is on the void of the frame's mask, and 0 for the others."""
    plane = void(frame)
    return np.zeros(found.score.size) if plane is None else plane[found.pixels].astype(float)


def shares_of_void(frame: Frame, found: Boxes) -> Array:
    """The share of each box's pixels that the frame's mask leaves undecided."""
    if (plane := void(frame)) is None:
        return np.zeros(found.score.size)
    corners = found.bounds.clip(0).astype(int)
    counts = [
        np.count_nonzero(plane[top:bottom, left:right]) for top, left, bottom, right in corners
    ]
    return np.divide(counts, np.maximum(_area(found.bounds), 1))


def _sides(
    frame: Frame, found: Boxes, boxes: Array, labels: Array, on_void: Array
) -> tuple[Found, Labels]:
    """One frame as the matcher takes it. `labels` holds the targets, then what is ignored."""
    count, others, kinds = len(boxes), ignored(frame), target_classes(frame)
    numbers = {"": -1}
    names = chain(found.classes, kinds, others.classes)
    classes = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
    roles = np.append(np.full(kinds.size, TARGET), np.where(others.crowd, CROWD, REGION))
    boxes, labels = (np.array(each, float, order="C") for each in (boxes, labels))
    areas, order = np.zeros(len(labels)), np.arange(count)
    return (
        Found(np.array([0, count]), order, boxes, classes[:count], on_void, order),
        Labels(np.array([0, len(labels)]), labels, classes[count:], areas, roles.astype(np.int8)),
    )


def _counts(found: Boxes, matches: Matches, targets: int, thresholds: Array) -> Counts:
    hit, false = matches.kind == HIT, matches.kind >= BACKGROUND
    scores = np.full(targets, -np.inf)
    scores[matches.label[hit]] = found.score[hit]
    alarms, areas = found.score[false], _area(found.bounds[false])
    detected = scores[:, None] > thresholds
    return Counts(detected, _above(alarms, thresholds), _above(alarms, thresholds, areas))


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


def _above(scores: Array, thresholds: Array, weights: Array | None = None) -> Array:
    """The number, or the total weight, of the scores above each threshold."""
    if weights is None:
        return scores.size - np.searchsorted(np.sort(scores), thresholds, "right")
    return np.rint(weights @ (scores[:, None] > thresholds))


def _area(bounds: Array) -> Array:
    return (bounds[..., 2:] - bounds[..., :2]).clip(0).prod(axis=-1)
