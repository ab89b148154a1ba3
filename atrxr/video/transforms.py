"""Transforms: 3×3 matrices that take (x, y, 1) in one frame to its place in another."""

import cv2
import numpy as np
from numpy.typing import NDArray

from .views import Picture

Transform = NDArray[np.float64]
Points = NDArray[np.float64]
"""The x and y of each."""
Shape = tuple[int, ...]
UNIT_SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])


def shift(x: float, y: float) -> Transform:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def inverse(transform: Transform) -> Transform:
    return cv2.invert(transform)[1]


def rescaled(transform: Transform, factor: float) -> Transform:
    """The same transform for pictures that are larger by a factor."""
    scale = np.array([factor, factor, 1])
    return transform * scale[:, None] / scale


def moved(transform: Transform, points: NDArray[np.number]) -> Points:
    places = np.asarray(points, float) @ transform[:, :2].T + transform[:, 2]
    return places[:, :2] / places[:, 2:]


def farthest(transform: Transform, shape: Shape) -> float:
    """The most that a corner of the frame moves along either axis."""
    corners = UNIT_SQUARE * shape[::-1]
    return float(np.abs(moved(transform, corners) - corners).max())


def travel(transform: Transform, shape: Shape) -> NDArray[np.float64]:
    """How far the frame's centre moves down and right."""
    centre = (np.array([shape[::-1]]) - 1) / 2
    return (moved(transform, centre) - centre)[0, ::-1]


def overlap(first: Picture, second: Picture, transform: Transform) -> tuple[Picture, Picture]:
    """The parts of two pictures that show the same, as far as a shift by whole pixels tells."""
    size = np.array(first.shape)
    steps = travel(transform, first.shape).round().astype(int).clip(1 - size, size - 1)
    left, come = np.maximum(-steps, 0), np.maximum(steps, 0)
    return first[*map(slice, left, size - come)], second[*map(slice, come, size - left)]


def warped(image: Picture, transform: Transform, out: Picture | None = None) -> Picture:
    """For each pixel, the image where the transform takes it, or NaN if that is outside."""
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, image.shape[::-1]
    used = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)  # in this thread; IPP rounds by how OpenCV deals rows to its threads
    try:
        return cv2.warpPerspective(image, transform, size, out, flags, borderValue=np.nan)
    finally:
        cv2.ipp.setUseIPP(used)


def terms_at(points: Points, shape: Shape) -> NDArray[np.float64]:
    """How far each term of a small change moves each point along x, and along y.

    The first four terms make a similarity, and all eight a homography. Each is in pixels at the
    frame's edge.
    """
    x, y = (points.T - np.array(shape[::-1])[:, None] / 2) / (max(shape) / 2)
    one, zero = np.ones_like(x), np.zeros_like(x)
    along_x = one, zero, x, -y, x, y, -x * x, -x * y
    along_y = zero, one, y, x, -y, x, -x * y, -y * y
    return np.array([along_x, along_y])


def change_of(terms: NDArray[np.float64], shape: Shape) -> Transform:
    """The transform of the first four of those terms, or of all."""
    half, (y, x) = max(shape) / 2, np.array(shape) / 2
    right, down, zoom, turn, stretch, shear, *tilt = np.append(terms / half, [0] * (8 - terms.size))
    change = [1 + zoom + stretch, shear - turn, right], [shear + turn, 1 + zoom - stretch, down]
    return shift(x, y) @ rescaled(np.array([*change, [*tilt, 1]]), half) @ shift(-x, -y)
