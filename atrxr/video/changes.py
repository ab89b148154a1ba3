"""What `events` measures in each frame, and against the one before it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, feature
from .grain import grain
from .steps import in_clip, step
from .views import counts, middle

MEASURES = ("blank", "cut", "change", "levels", "cells")
CELLS = 16
SAME_VIEW = 0.98  # the correlation of thumbnails above which registering is not worth its time
ROUNDING = 1.5  # gray levels by which compression leaves a flat frame uneven
CHANCE = 6  # standard deviations that noise does not reach
SNOW = 0.05  # of the gray range: a frame that varies more is not blank, however randomly


def measures(frame: Frame) -> dict[str, NDArray[np.float64]]:
    """The `MEASURES`. The last three are NaN where footage begins, or begins again.

    `change` is the pixels' root mean square change, in gray levels. `cells` is the median change of
    a thumbnail's cells, and `levels` that of their sorted values, which motion hardly alters; both
    are shares of the frame's contrast.
    """
    before, blank = in_clip(frame, -1), is_blank(frame)
    if blank or before is None or is_blank(before):
        values = [blank, False, np.nan, np.nan, np.nan]
    elif _is_cut(before, frame):
        values = [False, True, np.nan, np.nan, np.nan]
    else:
        values = [False, False, *_differences(before, frame)]
    return {"measures": np.array(values, float)}


@feature
def is_blank(frame: Frame) -> bool:
    """Whether a frame is one gray level, but for noise."""
    noise, least = grain(frame)
    if _thumbnail(frame).std() > max(noise, least):
        return False
    image = counts(frame)
    mean, spread = (each.item() for each in cv2.meanStdDev(image - image[0, 0]))
    mean += image.item(0)
    is_snow = spread > SNOW * max(frame.gray_range, abs(mean))
    if is_snow or spread > max(1.5 * noise, least):
        return False
    known = np.where(frame.valid, image - np.float32(mean), 0)
    for side in 1, 3, 7:
        spots = np.abs(cv2.blur(known, (side, side), borderType=cv2.BORDER_CONSTANT))
        usual = 1.48 * middle(spots[frame.valid][::7])
        if spots.max() > max(CHANCE * usual, ROUNDING * least, CHANCE * least / 2 / side):
            return False
    return True


def _is_cut(before: Frame, frame: Frame) -> bool:
    a, b = (cells - cells.mean() for cells in map(_thumbnail, (before, frame)))
    return a @ b < SAME_VIEW * np.sqrt((a @ a) * (b @ b)) and step(before, frame).is_cut


def _differences(before: Frame, frame: Frame) -> tuple[float, float, float]:
    noise, least = grain(frame)
    valid = None if frame.mask is None and before.mask is None else frame.valid & before.valid
    mask, size = (None, frame.valid.size) if valid is None else (valid.view("u1"), valid.sum())
    change = cv2.norm(counts(before), counts(frame), cv2.NORM_L2, mask) / max(size, 1) ** 0.5
    a, b = _thumbnail(before), _thumbnail(frame)
    contrast = max(min(a.std(), b.std()), 10 * _level(noise, least), 1e-30)
    levels, cells = middle(np.abs([np.sort(b) - np.sort(a), b - a])) / contrast
    return change / max(_level(noise, least), 1e-30), levels, cells


def _level(noise: float, least: float) -> float:
    """One gray level, or its like in frames whose levels are far finer than their noise."""
    return max(least, noise / 8)


@feature
def _thumbnail(frame: Frame) -> NDArray[np.float64]:
    cells = cv2.resize(counts(frame), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    return cells.astype(float).ravel()
