"""A frame's background: the median of other frames of its shot, registered and levelled to it."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.defects import with_defects
from ..core.frame import Frame, feature
from ..kernels.video.layers import LAYERS, subtract_median
from .neighbours import registered_neighbours
from .transforms import Transform, farthest, moved, warped
from .views import Picture, counts, is_flat, middle, noise, view

UNMOVED = 0.05  # pixels; interpolation would do more harm than such a shift
SAMPLES = 24  # along each side, of the points at which levels are compared


def less_background(frame: Frame, lag: int) -> Picture | None:
    """The frame less its background, or None if it is blank or its shot is too short."""
    if is_flat(frame) or not (transforms := registered_neighbours(frame, lag)):
        return None
    layers, levels = (
        np.empty((LAYERS, *frame.image.shape), "f4"),
        np.full((LAYERS, 2), np.nan, "f4"),
    )
    for number, (offset, transform) in enumerate(transforms.items()):
        levels[number] = _levels(frame, frame.neighbours[offset], transform)
        _lay_over(frame.neighbours[offset], transform, layers[number])
    rest = frame.image.astype("f4", "C")
    subtract_median(rest.ravel(), layers.reshape(LAYERS, -1), levels)
    if frame.mask is not None:
        passing = _passing(frame, [frame.neighbours[n] for n in transforms])
        rest.flat[np.setdiff1d(frame.holes, passing, assume_unique=True)] = np.nan
    return rest


def _lay_over(other: Frame, transform: Transform, layer: Picture) -> None:
    """Put another frame in this one's place. It is NaN where it has not been."""
    if farthest(transform, layer.shape) > UNMOVED:
        warped(_known(other), transform, layer)
    else:
        layer[:] = _known(other)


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


def _passing(frame: Frame, others: Sequence[Frame]) -> NDArray[np.intp]:
    """The pixels that look defective but not in most other frames, as a point target does."""
    if frame.defects is None or not frame.defects.size:
        return np.empty(0, np.intp)
    sound = sum(other.valid.take(frame.defects).astype(int) for other in others)
    return frame.defects[2 * sound > len(others)]
