"""What `events` measures in each frame, and against the one before it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.defects import without_defects
from ..core.frame import Frame, feature
from .grain import grain
from .steps import in_clip, is_cut, step
from .timeline import STEP
from .transforms import overlap
from .views import Picture, counts, middle, opencv_mask

MEASURES = ("blank", "cut", "change", "levels", "cells")
CELLS = 16
SAME_VIEW = 0.98  # the correlation of thumbnails above which registering is not worth its time
BLEMISHES = {1: 7, 3: 4, 7: 3}  # by their side, the gray levels of what compression makes of noise
ROUNDING = 2.2  # the same, where it has removed the noise
CHANCE = 6  # standard deviations that noise does not reach
SNOW = 0.05  # of the gray range: a frame that varies more is not blank, however randomly


def measures(frame: Frame) -> dict[str, NDArray[np.float64]]:
    """The `MEASURES`. The last three are NaN on a clip's first frame, and at or after a blank.

    `change` is the pixels' root mean square change, in gray levels. `cells` is the median change of
    a thumbnail's cells, and `levels` that of their sorted values, which motion hardly alters; both
    are shares of the frame's contrast.
    """
    before, blank = in_clip(frame, -1), is_blank(frame)
    if blank or before is None or is_blank(before):
        values = [blank, False, np.nan, np.nan, np.nan]
    else:
        values = [False, _is_cut(before, frame), *_differences(before, frame)]
    return {"measures": np.array(values, float)}


@feature
def is_blank(frame: Frame) -> bool:
    """Whether a frame is one gray level, but for noise."""
    noise, least = grain(frame)
    if _thumbnail(frame).spread > 1.5 * max(noise, least):
        return False
    frame = without_defects(frame) if frame.defects is None else frame
    image = counts(frame)
    mean, spread = (each.item() for each in cv2.meanStdDev(image - image[0, 0]))
    mean += image.item(0)
    is_snow = spread > SNOW * max(frame.gray_range, abs(mean))
    if is_snow or spread > 1.5 * max(noise, least):
        return False
    known = np.where(frame.valid, image - np.float32(mean), 0)
    is_compressed = not noise and spread > least / 7  # it is uneven, but not from pixel to pixel
    for side, blemish in BLEMISHES.items():
        spots = np.abs(cv2.blur(known, (side, side), borderType=cv2.BORDER_CONSTANT))
        usual = max(1.48 * float(middle(spots[frame.valid][::7])), least / 2 / side)
        rounding = 0 if noise else least * (blemish if is_compressed else ROUNDING)
        if spots.max() > max(CHANCE * usual, rounding):
            return False
    return True


def _is_cut(before: Frame, frame: Frame) -> bool:
    a, b = _thumbnail(before), _thumbnail(frame)
    is_same_view = float(a.centred @ b.centred) >= SAME_VIEW * CELLS**2 * a.spread * b.spread
    return not is_same_view and is_cut(before, frame)


def _differences(before: Frame, frame: Frame) -> tuple[float, float, float]:
    noise, least = grain(frame)
    valid = None if frame.mask is None and before.mask is None else frame.valid & before.valid
    mask, size = (None, frame.valid.size) if valid is None else (opencv_mask(valid), valid.sum())
    is_narrow = before.image.dtype == frame.image.dtype == "u1"
    pair = (before.filled, frame.filled) if is_narrow else (counts(before), counts(frame))
    change = cv2.norm(*pair, cv2.NORM_L2, mask) / max(size, 1) ** 0.5
    level = max(least, noise / 8, 1e-30)  # or its like, where levels are far finer than the noise
    levels, cells = _thumbnail(before).changes_to(_thumbnail(frame), level)
    if levels > STEP and (transform := step(before, frame).transform) is not None:
        # What has come into view may be brighter than what has left it.
        a, b = map(Thumbnail.of, overlap(counts(before), counts(frame), transform))
        levels, cells = a.changes_to(b, level)
    return change / level, levels, cells


class Thumbnail(NamedTuple):
    cells: NDArray[np.float64]
    ordered: NDArray[np.float64]
    centred: NDArray[np.float64]
    spread: float

    @classmethod
    def of(cls, image: Picture) -> "Thumbnail":
        small = cv2.resize(image, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
        cells = small.astype(float).ravel()
        centred = cells - cells.sum() / cells.size
        return cls(cells, np.sort(cells), centred, float(centred @ centred) ** 0.5 / CELLS)

    def changes_to(self, other: "Thumbnail", level: float) -> NDArray[np.floating]:
        """The measures `levels` and `cells`, given the size of a gray level."""
        contrast = max(min(self.spread, other.spread), 10 * level)
        return middle(np.abs([other.ordered - self.ordered, other.cells - self.cells])) / contrast


@feature
def _thumbnail(frame: Frame) -> Thumbnail:
    return Thumbnail.of(counts(frame))
