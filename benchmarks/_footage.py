"""Clips with known motion and targets, filmed from still pictures, and a plain residual."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import ndimage

SIDE = 256
Path = Callable[[int], tuple[float, float, float, float]]
"""For a frame's number: the scene's shift down and right, its turn in degrees, and its zoom."""


def camera(path: Path, count: int, picture: np.ndarray, shape=(SIDE, SIDE)) -> np.ndarray:
    """For each frame, the transform from the picture's pixels to the frame's."""
    centre, middle = (np.array(picture.shape[::-1]) - 1) / 2, (np.array(shape[::-1]) - 1) / 2
    transforms = np.tile(np.eye(3), (count, 1, 1))
    for number, transform in enumerate(transforms):
        down, right, turn, zoom = path(number)
        transform[:2] = cv2.getRotationMatrix2D(centre, turn, zoom)
        transform[:2, 2] += middle - centre + (right, down)
    return transforms


def film(picture: np.ndarray, transforms: np.ndarray, shape=(SIDE, SIDE), relief=0.0) -> np.ndarray:
    """The frames. With `relief`, hills move faster than valleys, by that share of the motion."""
    y, x = np.indices(shape, float)
    hills = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(picture.shape), (0, 0), 25)
    hills = (hills * relief / hills.std()).astype("f4")
    spline = ndimage.spline_filter(picture, output="f4")
    places = [
        cv2.perspectiveTransform(np.dstack([x, y]), np.linalg.inv(transform)).astype("f4")
        for transform in transforms
    ]
    frames = []
    for place in places:
        if relief:
            travel = (place - places[len(places) // 2]).mean(axis=(0, 1))
            place = (
                place + ndimage.map_coordinates(hills, place.T[::-1], order=1).T[..., None] * travel
            )
        frames.append(
            ndimage.map_coordinates(spline, place.T[::-1], mode="mirror", prefilter=False).T
        )
    return np.array(frames)


def true_motion(transforms: np.ndarray, shape=(SIDE, SIDE)) -> np.ndarray:
    """The shift down and right, the rotation and the zoom of each frame but the first."""
    steps = transforms[1:] @ np.linalg.inv(transforms[:-1])
    centre = np.append((np.array(shape[::-1]) - 1) / 2, 1)
    right, down, _ = (steps @ centre - centre).T
    cosine, sine = steps[:, 0, 0], steps[:, 0, 1]
    return np.array([down, right, np.degrees(np.arctan2(sine, cosine)), np.hypot(sine, cosine)])


def spot(y: float, x: float, sigma: float, shape=(SIDE, SIDE)) -> np.ndarray:
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * sigma**2))


def flight(picture: np.ndarray, seed: int, count: int = 48) -> tuple[np.ndarray, np.ndarray]:
    """A camera over terrain with one dim target: 8-bit frames, and the target's y and x in each."""
    rng = np.random.default_rng(seed)
    speed = rng.choice([0.3, 1, 2, 4]) * rng.normal(size=2) / 1.4
    turn, zoom = rng.normal(0, 0.15), rng.normal(0, 0.0015)
    shake = rng.normal(0, rng.choice([0, 0.5, 2]), (count, 2))

    def path(number: int) -> tuple[float, float, float, float]:
        time = number - count / 2
        return *(speed * time + shake[number]), turn * time, np.exp(zoom * time)

    tilt = np.eye(3)
    tilt[2, 1] = rng.choice([0, 3e-4, 6e-4])
    transforms = tilt @ camera(path, count, picture)
    frames = 0.7 * film(picture, transforms, relief=rng.choice([0, 0.01, 0.03])) + 10
    heading = rng.uniform(0, 2 * np.pi)
    own = rng.choice([0.4, 1, 2]) * np.array([np.sin(heading), np.cos(heading)])
    time = np.arange(count)[:, None] - count / 2
    places = SIDE / 2 + rng.normal(0, 10, 2) + np.clip(own + speed, -2, 2) * time + shake
    sigma, peak = rng.uniform(0.7, 1.5), rng.uniform(15, 40)
    frames += [peak * spot(y, x, sigma) for y, x in places]
    frames += rng.normal(0, rng.uniform(1, 3), frames.shape) + rng.normal(0, 1, (SIDE, SIDE))
    return frames.round().clip(0, 255).astype("u1"), places


def plain_residual(frames: np.ndarray, number: int) -> np.ndarray:
    """A frame less the median of those 8 and 16 away, each registered by corners and RANSAC."""
    frame, layers = frames[number], []
    for other in (number + step for step in (-16, -8, 8, 16)):
        if not 0 <= other < len(frames):
            continue
        transform = None
        corners = cv2.goodFeaturesToTrack(frame, 300, 0.01, 8)
        if corners is not None:
            found, status, _ = cv2.calcOpticalFlowPyrLK(frame, frames[other], corners, None)
            if (tracked := status.ravel() > 0).sum() >= 6:
                transform, _ = cv2.estimateAffinePartial2D(found[tracked], corners[tracked])
        transform = np.eye(2, 3) if transform is None else transform
        size, border = frame.shape[::-1], cv2.BORDER_REPLICATE
        layers.append(
            cv2.warpAffine(frames[other].astype("f4"), transform, size, borderMode=border)
        )
    return frame - np.median(layers, axis=0)


def false_alarms(image: np.ndarray, box: tuple[float, ...], sigma: float, border: int = 0) -> int:
    """The peaks of a Laplacian of Gaussian, off the target's box, above half of those on it."""
    smooth = cv2.GaussianBlur(np.nan_to_num(image).astype("f4"), (0, 0), sigma)
    response = -cv2.Laplacian(smooth, -1)
    top, left, bottom, right = (max(round(side), 0) for side in box)
    peaks = response == cv2.dilate(response, np.ones((5, 5)))
    peaks &= response > response[top:bottom, left:right].max() / 2
    peaks[max(top - 3, 0) : bottom + 3, max(left - 3, 0) : right + 3] = False
    return int(peaks[border : -border or None, border : -border or None].sum())
