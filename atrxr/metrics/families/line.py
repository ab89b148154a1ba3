"""Levine & Nazif's measures of lines: the borders between regions, or the user's thin lines."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Frame, Regions, feature, renumber
from .. import checks
from ..pixels import Floats, average, histogram, ratio, values
from ..registry import family, survey
from .region import AUTHORS, Columns, borders, pair_columns, pair_contrasts, relative_contrast

line = family("line", dims=("scale",), accepts=("lines",))
hybrid = family("line", dims=("scale",), accepts=("lines",), checks={"epsilon": checks.number})
ON_AXIS = 1e-9  # pixels


class Lines(NamedTuple):
    length: NDArray[Any]
    contrast: Floats
    gradient: Floats | None = None
    names: NDArray[Any] | None = None

    def hybrid(self, epsilon: float) -> Floats:
        d, g = self.contrast, self.gradient
        return d if g is None else np.where((d < epsilon) & (g > 3 * d), g, d)


@feature
def _thin_lines(frame: Frame) -> Lines:
    labels, names = renumber(frame.inputs["lines"], frame.valid)
    f, (y, x) = values(frame), np.nonzero(labels)
    own = labels[y, x] - 1

    def mean(of: NDArray[Any], line: NDArray[Any] = own) -> Floats:
        return ratio(np.bincount(line, of, names.size), np.bincount(line, minlength=names.size))

    cy, cx = mean(y), mean(x)
    dy, dx = y - cy[own], x - cx[own]
    moments = np.round([2 * mean(dy * dx), mean(dx * dx - dy * dy)], 9) + 0.0
    angle = np.arctan2(*moments) / 2

    # The distinct valid pixels that are 4-adjacent to each line and not on it.
    plane = np.pad(np.where(frame.valid, labels, -1), 1, constant_values=-1)
    stride = plane.shape[1]
    near = (y + 1) * stride + x + 1 + np.array([[-stride], [-1], [1], [stride]])
    outside = (plane.take(near) >= 0) & (plane.take(near) != own + 1)
    pixel, line = np.divmod(np.unique((near * names.size + own)[outside]), names.size)
    by, bx = pixel // stride - 1, pixel % stride - 1

    offset = (by - cy[line]) * np.cos(angle[line]) - (bx - cx[line]) * np.sin(angle[line])
    left, right = (mean(f[by, bx][s], line[s]) for s in (offset < -ON_AXIS, offset > ON_AXIS))
    middle = mean(f[y, x])
    gradient = ratio(abs(middle - left) + abs(middle - right), 2 * histogram(frame).span)
    return Lines(np.bincount(own), relative_contrast(left, right), gradient, names)


def _lines(regions: Regions) -> Lines:
    if "lines" in regions.frame.inputs:
        return _thin_lines(regions.frame)
    return Lines(borders(regions).length, pair_contrasts(regions))


def _thin_table(frame: Frame) -> Columns:
    lines: Any = _thin_lines(frame)
    return {"label": lines.names, "length": lines.length, "line_gradient": lines.gradient}


def _table(regions: Regions, epsilon: float = 0.1) -> Columns:
    lines = _lines(regions)
    columns = pair_columns(regions) if lines.names is None else _thin_table(regions.frame)
    return columns | {
        "line_contrast": lines.contrast,
        "hybrid_line_contrast": lines.hybrid(epsilon),
    }


@line("contrast across lines", "easier", survey(AUTHORS, 17), table=_table)
def line_contrast(regions: Regions) -> float:
    """Of a line, d = |F_L − F_R|/|F_L + F_R|, from the mean gray values on its two sides.

    choice: each pair of adjacent regions is a line, and their means are its sides. The sides of one
    of the user's `lines` are its outer boundary, split by its principal axis. The frame's value is
    the mean over lines.
    """
    return average(_lines(regions).contrast)


@line(
    "gradient across thin lines", "easier", survey(AUTHORS),
    dims=(), needs=("lines",), table=_thin_table,
)  # fmt: skip
def line_gradient(frame: Frame) -> float:
    """Of a thin line with mean μ, g = (|μ − F_L| + |μ − F_R|)/(2 (max f − min f)).

    choice: the whole formula. The frame's value is the mean over lines.
    """
    return average(_thin_table(frame)["line_gradient"])


@hybrid("hybrid line contrast", "easier", survey(AUTHORS, 18), table=_table)
def hybrid_line_contrast(regions: Regions, epsilon: float = 0.1) -> float:
    """Of a line, h = g if d < `epsilon` and g > 3d, and else d. A border has no g.

    choice: ε = 0.1. The frame's value is the mean over lines.

    erratum: the printed test, g > 3d > 3ε, asks for a large d where the text asks for a small one.
    """
    return average(_lines(regions).hybrid(epsilon))


@hybrid("length-weighted line contrast", "easier", survey(AUTHORS, 19))
def regional_line_contrast(regions: Regions, epsilon: float = 0.1) -> float:
    """Σ w h/Σ w.

    choice: w is the number of pixel pairs across a border, or of pixels in a thin line.
    """
    lines = _lines(regions)
    return average(lines.hybrid(epsilon), lines.length)
