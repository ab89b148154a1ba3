"""A frame's background: the median of other frames of its shot, registered and levelled to it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.defects import with_defects
from ..core.frame import Frame, feature
from .registering import refine
from .steps import walk
from .transforms import Transform, farthest, inverse, moved, warped
from .views import Picture, counts, is_flat, middle, noise, view

NEIGHBOURS = 4
FARTHEST = 0.45  # the share of the frame by which a neighbour may have moved
OWN_ROOM = 0.45  # neighbours may be this much nearer to each other than to the frame
UNMOVED = 0.05  # pixels; interpolation would do more harm than such a shift
SAMPLES = 24  # along each side, of the points at which levels are compared
Shot = dict[int, Transform]
"""For other frames, by how much later they come: the transform to each, from step to step."""


def less_background(frame: Frame, lag: int) -> Picture | None:
    """The frame less its background, or None if it is blank or its shot is too short."""
    if is_flat(frame):
        return None
    shot = _shot(frame, -1) | _shot(frame, 1)
    if max([0, *shot]) - min([0, *shot]) < lag:
        return None
    chosen = _chosen(frame, shot, lag)
    transforms = {offset: _direct(frame, shot, offset, lag) for offset in chosen}
    layers = [_laid_over(frame, frame.neighbours[n], to) for n, to in transforms.items()]
    rest = frame.image.astype("f4", copy=False) - _median(layers)
    if frame.mask is not None:
        passing = _passing(frame, [frame.neighbours[n] for n in chosen])
        rest.flat[np.setdiff1d(frame.holes, passing, assume_unique=True)] = np.nan
    return rest


def _shot(frame: Frame, direction: int) -> Shot:
    """Where there is nothing to register by, the camera is taken to be still."""
    shot, transform = {}, np.eye(3)
    for offset, step in walk(frame, direction):
        if step.is_cut:
            break
        if step.transform is not None:
            transform = (step.transform if direction > 0 else inverse(step.transform)) @ transform
        shot[offset] = transform
    return shot


def _chosen(frame: Frame, shot: Shot, lag: int) -> list[int]:
    """The frames `lag` and twice `lag` away, or the best that there are in their place.

    Those are as far as can be from the frame and from each other, so that a target has moved on.
    They are nearer in a fast pan, and no copies of each other if the video has frozen.
    """
    size = np.array(frame.image.shape[::-1])
    centres = np.array(list(shot.values())) @ (*size / 2, 1)
    drifts = np.abs(centres[:, :2] / size - 0.5).max(axis=1)
    free = [n for n, drift in zip(shot, drifts, strict=True) if drift < FARTHEST or abs(n) == 1]
    room = {n: abs(n) * OWN_ROOM + lag * (n % lag == 0) for n in sorted(free, key=abs)}
    chosen: list[int] = []
    while room and len(chosen) < NEIGHBOURS:
        best = max(room, key=room.__getitem__)
        del room[best]
        taken = (frame, *(frame.neighbours[n] for n in chosen))
        if not any(_are_copies(frame.neighbours[best], other) for other in taken):
            chosen.append(best)
            room = {n: min(left, abs(n - best)) for n, left in room.items()}
    return chosen or [min(shot, key=abs)]


def _are_copies(a: Frame, b: Frame) -> bool:
    return _total(a) == _total(b) and np.array_equal(counts(a), counts(b))


@feature
def _total(frame: Frame) -> float:
    return float(counts(frame).sum())


def _direct(frame: Frame, shot: Shot, offset: int, lag: int) -> Transform:
    """The transform to a neighbour, in leaps of `lag`, since the errors of small steps add up."""
    halfway = lag if offset > 0 else -lag
    stops = (0, halfway, offset) if abs(offset) > lag and halfway in shot else (0, offset)
    transform = np.eye(3)
    for start, end in pairwise(stops):
        leap = _leap({0: frame, **frame.neighbours}, *sorted((start, end)))
        if leap is None:
            return shot[offset]
        transform = (leap if offset > 0 else inverse(leap)) @ transform
    return transform


def _leap(frames: Mapping[int, Frame], first: int, last: int) -> Transform | None:
    """Several frames share a leap, so it depends on nothing but the frames that it spans."""
    key, known = (_leap, last - first), frames[last].features
    if key not in known:
        between = {n - first: frame for n, frame in frames.items() if first < n <= last}
        guess = _shot(replace(frames[first], neighbours=between), 1).get(last - first)
        known[key] = None if guess is None else refine(frames[first], frames[last], guess)
    return known[key]


def _laid_over(frame: Frame, other: Frame, transform: Transform) -> Picture:
    """Another frame in this one's place, gain and offset. It is NaN where it has not been."""
    gain, offset = _levels(frame, other, transform)
    layer = _known(other)
    if farthest(transform, frame.image.shape) > UNMOVED:
        layer = warped(layer, transform, frame.image.shape)
    return layer * np.float32(gain) + np.float32(offset)


@feature
def _known(frame: Frame) -> Picture:
    """The counts, with defects filled in and NaN in any other hole."""
    if frame.mask is None:
        return counts(frame)
    return np.where(with_defects(frame).valid, counts(frame), np.float32("nan"))


def _levels(frame: Frame, other: Frame, transform: Transform) -> tuple[float, float]:
    """The gain and offset that make most of the other frame's counts this one's."""
    own, its = view(frame, 0), view(other, 0)
    grid = _grid(*own.smooth.shape)
    places = (moved(transform, grid * own.shrink) / own.shrink).astype("f4")
    y = own.smooth[grid[:, 1], grid[:, 0]].astype(float)
    x = cv2.remap(its.smooth, places[None], None, cv2.INTER_LINEAR, borderValue=np.nan)[0]
    x, y = x[np.isfinite(x)].astype(float), y[np.isfinite(x)]
    if not x.size:
        return 1, 0
    centres = middle(x), middle(y)
    x, y = x - centres[0], y - centres[1]
    least = noise(frame) / 8  # so that frames with nothing in them keep their gain
    gain = (middle(np.abs(y)) + least) / (middle(np.abs(x)) + least)
    for _ in range(2):
        misses = y - gain * x
        misses = np.abs(misses - middle(misses))
        kept = misses <= 4 * middle(misses) + least
        u, v = x[kept], y[kept]
        means = u.mean(), v.mean()
        u, v = u - means[0], v - means[1]
        gain = ((v @ v + u.size * least**2) / (u @ u + u.size * least**2)) ** 0.5
    return float(gain), float(centres[1] + means[1] - gain * (centres[0] + means[0]))


@cache
def _grid(height: int, width: int) -> NDArray[np.intp]:
    y, x = (np.arange(side // 32, side, -(-side // SAMPLES)) for side in (height, width))
    return np.dstack(np.meshgrid(x, y)).reshape(-1, 2)


def _median(layers: Sequence[Picture]) -> Picture:
    """Of up to four layers at each pixel, without those that are NaN there."""
    nothing = [np.full_like(layers[0], np.nan) for _ in range(NEIGHBOURS - len(layers))]
    ranked = [*layers, *nothing]
    for i, j in (0, 1), (2, 3), (0, 2), (1, 3), (1, 2):  # sorts them, with NaN last
        ranked[i], ranked[j] = np.fmin(ranked[i], ranked[j]), np.maximum(ranked[i], ranked[j])
    first, second, third, fourth = ranked
    lower = np.where(np.isnan(third), first, second)
    upper = np.where(np.isnan(fourth), np.fmax(first, second), third)
    return (lower + upper) / 2


def _passing(frame: Frame, others: Sequence[Frame]) -> NDArray[np.intp]:
    """The pixels that look defective but not in most other frames, as a point target does."""
    if frame.defects is None or not frame.defects.size:
        return np.empty(0, np.intp)
    sound = sum(other.valid.take(frame.defects).astype(int) for other in others)
    return frame.defects[2 * sound > len(others)]
