"""The size and shape of each target, in pixels and in resolution cells.

A defective pixel makes no hole in a target.
"""

from collections.abc import Sequence

import numpy as np

from ...core.defects import with_defects
from ...core.frame import Frame
from ...core.targets import outlines
from ...kernels.survey.zones import block_outlines
from .. import checks
from ..pixels import Floats, average, ratio
from ..registry import family, survey
from ..shapes import shapes

CELL = {"cell": checks.size}
each = family("size", dims=("target",), whole=("cell",), checks=CELL)
pooled = family("size", needs=("targets",), whole=("cell",), checks=CELL)


def _largest(sizes: Floats) -> float:
    return sizes.max() if sizes.size else np.nan


@each("pixels on target", "easier", survey(), "pixels")
def pixels_on_target(frame: Frame) -> Floats:
    """The target's area A."""
    _, boxes, masks = outlines(with_defects(frame))
    areas = boxes[:, 2] * boxes[:, 3]
    return np.add.reduceat(masks, areas.cumsum() - areas, dtype=float)


@pooled("mean pixels on target", "easier", survey(), "pixels")
def mean_pixels_on_target(frame: Frame) -> float:
    """The mean of A over the frame's targets."""
    return average(pixels_on_target(frame))


@pooled("most pixels on target", "easier", survey(), "pixels")
def max_pixels_on_target(frame: Frame) -> float:
    """The largest A of the frame's targets."""
    return _largest(pixels_on_target(frame))


@each("resolution cells on target", "easier", survey(), "cells")
def cells_on_target(frame: Frame, cell: Sequence[float] = (1, 1)) -> Floats:
    """A/(cy·cx), for a `cell` of cy rows and cx columns."""
    return pixels_on_target(frame) / np.prod(checks.as_size(cell))


@pooled("mean resolution cells on target", "easier", survey(), "cells")
def mean_cells_on_target(frame: Frame, cell: Sequence[float] = (1, 1)) -> float:
    """The mean of `cells_on_target` over the frame's targets."""
    return average(cells_on_target(frame, cell))


@pooled("most resolution cells on target", "easier", survey(), "cells")
def max_cells_on_target(frame: Frame, cell: Sequence[float] = (1, 1)) -> float:
    """The largest `cells_on_target` of the frame's targets."""
    return _largest(cells_on_target(frame, cell))


@each("aspect ratio", "easier", survey())
def aspect_ratio(frame: Frame, cell: Sequence[float] = (1, 1)) -> Floats:
    """(h/cy)/(w/cx): height over width."""
    height, width = (shapes(with_defects(frame)).sizes / checks.as_size(cell)).T
    return height / width


@each("squared perimeter over area", "easier", survey())
def perimeter_squared_over_area(frame: Frame, cell: Sequence[float] = (1, 1)) -> Floats:
    """P²/A.

    choice: P counts the target's pixels that have a 4-neighbour outside it. With a `cell`, the mask
    is first reduced to blocks from the frame's corner, each on if it is at least half full.
    """
    area, perimeter = block_outlines(shapes(with_defects(frame)), *checks.as_size(cell))
    return ratio(perimeter**2, area)
