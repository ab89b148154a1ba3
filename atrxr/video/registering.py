"""The transform between two frames: corners are tracked, and most of them must agree."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, feature
from .polishing import polished
from .transforms import Points, Transform, change_of, farthest, moved, rescaled, shift, terms_at
from .views import STRONG, WINDOW, Picture, View, middle, view

FEWEST = 8  # corners that agree
SHARE = 0.3  # of the corners that could
SPREAD = 0.12  # their deviation as a share of the frame's side; 0.29 if they fill it
UNLIKE = 0.7  # a patch's mean difference from its match, over its contrast
AGREED = 0.6  # in a view's pixels, as are the next three
AT_REST = 0.04
PINNED = 2  # the shift below which a fixed pattern holds a weak corner back
LEAST_SCATTER = 0.01
STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.01


class Fit(NamedTuple):
    transform: Transform
    support: float
    """The share of the corners that agree with it."""


def register(first: Frame, second: Frame) -> Transform | None:
    """The similarity between two frames, or None if nothing in them gives one."""
    for coarser in range(2 if min(first.image.shape) >= 192 else 1):
        if (fit := _best(first, second, coarser)) and fit.support >= SHARE:
            return rescaled(fit.transform, view(first, coarser).shrink)
    return None


def unguided(first: Frame, second: Frame, support: float) -> Transform | None:
    """The homography between two frames without a guess, if this share of the corners agree."""
    fit = _best(first, second, 0)
    return _bent(first, second, fit.transform) if fit and fit.support >= support else None


def refine(first: Frame, second: Frame, guess: Transform) -> Transform:
    """The homography between two frames, from a guess that may be some pixels out."""
    a, b = view(first, 0), view(second, 0)
    fit = _fitted(a, b, rescaled(guess, 1 / a.shrink))
    if fit and fit.support >= SHARE:
        near = fit.transform
    elif (afresh := register(first, second)) is not None:  # blotches can hold small steps back
        near = rescaled(afresh, 1 / a.shrink)
    else:
        return guess
    return _bent(first, second, near)


def polish(first: Frame, second: Frame, similarity: Transform) -> Transform:
    """What `register` found, as exactly as the frames tell it."""
    finer = -int(view(first, 0).shrink > 1)
    a, b = view(first, finer), view(second, finer)
    return rescaled(polished(a, b, rescaled(similarity, 1 / a.shrink), False, rounds=3), a.shrink)


def has_scenery(frame: Frame) -> bool:
    """Whether a frame has corners enough to register by, as a sky with a target has not."""
    seen = view(frame, 0)
    return _are_spread(seen.corners[seen.strength > STRONG], seen)


def _bent(first: Frame, second: Frame, near: Transform) -> Transform:
    a, b = view(first, 0), view(second, 0)
    return rescaled(polished(a, b, near, bends=True, rounds=2), a.shrink)


def _best(first: Frame, second: Frame, coarser: int) -> Fit | None:
    a, b, best = view(first, coarser), view(second, coarser), None
    for guess in _guesses(first, second, coarser):
        fit = _settled(a, b, guess)
        if fit and (best is None or fit.support >= SHARE):
            best = fit
        if best and (best.support > 1 - SHARE or not _rests(best.transform, a)):
            break
    return best


def _rests(transform: Transform, seen: View) -> bool:
    return farthest(transform, seen.texture.shape) < 2 * AT_REST


def _guesses(first: Frame, second: Frame, coarser: int) -> Iterator[Transform]:
    """Shifts at which the textures correlate: the best, and then the best that is elsewhere."""
    spectra = _spectrum(second, coarser), _spectrum(first, coarser)
    surface = cv2.idft(cv2.mulSpectrums(*spectra, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    size, chance = np.array(surface.shape), 4.5 * surface.std()
    for turn in range(2):
        peak = np.array(np.unravel_index(surface.argmax(), surface.shape))
        if surface[*peak] > chance:
            y, x = 2 * ((peak + size // 2) % size - size // 2)
            yield shift(x, y)
        elif not turn:  # a turn or a zoom smears the peak
            yield np.eye(3)
        surface[np.ix_(*(peak[:, None] + np.arange(-2, 3)) % size[:, None])] = 0


@feature
def _spectrum(frame: Frame, coarser: int) -> Picture:
    small = view(frame, coarser).texture[::2, ::2].astype("f4") - 128
    padded = np.zeros([cv2.getOptimalDFTSize(side) for side in small.shape], "f4")
    padded[: small.shape[0], : small.shape[1]] = small
    return cv2.dft(padded)


def _settled(a: View, b: View, guess: Transform) -> Fit | None:
    """Fit again while the patches were compared at the wrong angle or size."""
    for _ in range(3):
        fit = _fitted(a, b, guess)
        if fit is None or np.abs(fit.transform - guess)[:2, :2].max() < 0.01:
            break
        guess = fit.transform
    return fit


def _fitted(a: View, b: View, guess: Transform) -> Fit | None:
    """Track the corners from a guess, and fit what is left."""
    height, width = a.texture.shape
    corners = a.corners.astype(float)
    expected = moved(guess, corners)
    edge = WINDOW // 2
    usable = ((expected >= edge) & (expected < (width - edge, height - edge))).all(axis=1)
    usable &= (a.strength > STRONG) | (np.abs(expected - corners).max(axis=1) > PINNED)
    if usable.sum() < FEWEST:
        return None
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    back = cv2.warpPerspective(b.texture, guess, (width, height), flags=flags, borderValue=128)
    found, status, error = cv2.calcOpticalFlowPyrLK(
        a.texture,
        back,
        a.corners[usable],
        None,
        winSize=(WINDOW, WINDOW),
        maxLevel=1,
        criteria=STOP,
    )
    alike = (status.ravel() > 0) & (error.ravel() < UNLIKE * a.contrast[usable])
    start, end = corners[usable][alike], found.reshape(-1, 2)[alike].astype(float)
    is_strong = a.strength[usable] > STRONG
    could = max(np.count_nonzero(is_strong | alike), FEWEST)

    # Text and dirt stay where they are, so corners that move have the first say.
    moves = np.abs(moved(guess, end) - start).max(axis=1, initial=0) > AT_REST
    for voters in moves, np.ones_like(moves):
        if voters.sum() < max(FEWEST, SHARE * len(voters)):
            continue
        change, agree = _consensus(start, end, voters, a)
        if _are_spread(start[agree], a):
            transform = guess @ change
            return Fit(transform / transform[2, 2], agree.sum() / could)
    return None


def _consensus(
    start: Points, end: Points, voters: NDArray[np.bool_], seen: View
) -> tuple[Transform, NDArray[np.bool_]]:
    """The small similarity that most voters agree on, refitted to all who do, and who those are."""
    rough, _ = cv2.estimateAffinePartial2D(
        start[voters], end[voters], method=cv2.RANSAC, ransacReprojThreshold=AGREED / 2,
        maxIters=200, refineIters=0,
    )  # fmt: skip
    if rough is None:
        return np.eye(3), np.zeros(len(start), bool)
    shape = seen.texture.shape
    terms, shifts = np.hstack(tuple(terms_at(start, shape)[:, :4])), (end - start).T.ravel()
    misses = np.hypot(*(start @ rough[:, :2].T + rough[:, 2] - end).T)
    for _ in range(3):
        near = misses[voters & (misses < AGREED)]
        scatter = max(float(middle(near)) if near.size else 0, LEAST_SCATTER)
        weights = np.maximum(1 - (misses / (3.5 * scatter)) ** 2, 0) ** 2
        weighted = terms * np.concatenate([weights, weights])
        solved = np.linalg.solve(weighted @ terms.T + 1e-9 * np.eye(4), weighted @ shifts)
        misses = np.hypot(*(solved @ terms - shifts).reshape(2, -1))
    return change_of(solved, shape), misses < AGREED


def _are_spread(points: NDArray[np.floating], seen: View) -> bool:
    """Whether corners are many and far apart, as those of one object are not."""
    if len(points) < FEWEST:
        return False
    deviation = 1.16 * middle(np.abs(points - middle(points.T)).T)
    return bool((deviation / seen.texture.shape[::-1]).max() > SPREAD)
