"""The frames that make a frame's background, and the transform to each."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..core.frame import Frame, feature
from ..kernels.video.layers import LAYERS
from .registering import SHARE, refine, unguided
from .steps import CLIP, CORRELATED, likeness, walk
from .transforms import Transform, inverse
from .views import counts

FARTHEST = 0.45  # the share of the frame by which a neighbour may have moved
OWN_ROOM = 0.45  # neighbours may be this much nearer to each other than to the frame
UNBROKEN = 0.6  # the least `likeness` of consecutive frames that a leap passes over unregistered
Shot = dict[int, Transform]
"""For other frames, by how much later they come: the transform to each."""
Later = Mapping[int, Frame]
Leap = Callable[[Later, int, int], Transform | None]


def registered_neighbours(frame: Frame, lag: int) -> Shot:
    """Up to four frames of the same shot, or none if it has no more than `lag`."""
    frames = {0: frame, **frame.neighbours}
    if shot := _by_sure_leaps(frames, lag):
        return shot
    shot = _stepwise(frame, -1) | _stepwise(frame, 1)
    if max([0, *shot]) - min([0, *shot]) < lag:
        return {}
    return {n: _direct(frames, shot, n, lag) for n in _chosen(frame, shot, lag)}


def _by_sure_leaps(frames: Mapping[int, Frame], lag: int) -> Shot:
    """The usual four, if they will do and the frames between them need no registering."""
    leaps = []
    for first in range(-2 * lag, 2 * lag, lag):
        if (leap := _sure_leap(frames, first, first + lag)) is None:
            return {}
        leaps.append(leap)
    back = inverse(leaps[1])
    shot = {-2 * lag: inverse(leaps[0]) @ back, -lag: back}
    shot |= {lag: leaps[2], 2 * lag: leaps[3] @ leaps[2]}
    return shot if len(_chosen(frames[0], shot, lag)) == LAYERS else {}


def _stepwise(frame: Frame, direction: int) -> Shot:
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
    while room and len(chosen) < LAYERS:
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


def _direct(frames: Mapping[int, Frame], shot: Shot, offset: int, lag: int) -> Transform:
    """The transform to a neighbour, in leaps of `lag`, since the errors of small steps add up."""
    halfway = lag if offset > 0 else -lag
    stops = (0, halfway, offset) if abs(offset) > lag and halfway in shot else (0, offset)
    transform = np.eye(3)
    for first, last in map(sorted, pairwise(stops)):
        leap = _sure_leap(frames, first, last)
        if leap is None and (leap := _guided_leap(frames, first, last)) is None:
            return shot[offset]
        transform = (leap if offset > 0 else inverse(leap)) @ transform
    return transform


def _shared(leap: Callable[[Frame, Later], Transform | None]) -> Leap:
    """Several frames share a leap, so it depends on nothing but the frames that it spans."""

    def between(frames: Mapping[int, Frame], first: int, last: int) -> Transform | None:
        if first not in frames or last not in frames:
            return None
        key, known = (leap, last - first), frames[last].features
        if key not in known:
            later = {n - first: frames[n] for n in range(first + 1, last + 1) if n in frames}
            known[key] = leap(frames[first], later)
        return known[key]

    return between


@_shared
def _sure_leap(first: Frame, later: Later) -> Transform | None:
    """From its ends alone, if the footage between them is unbroken and they leave no doubt."""
    run = [first, *later.values()]
    if len(later) < max(later) or any(other.inputs[CLIP] != first.inputs[CLIP] for other in run):
        return None
    if any(likeness(*pair) < UNBROKEN for pair in pairwise(run)):
        return None
    is_still = likeness(first, run[-1]) > CORRELATED
    return unguided(first, run[-1], SHARE if is_still else 1 - SHARE)


@_shared
def _guided_leap(first: Frame, later: Later) -> Transform | None:
    """From where the steps between its ends lead."""
    guess = _stepwise(replace(first, neighbours=later), 1).get(max(later))
    return None if guess is None else refine(first, later[max(later)], guess)
