"""A frame's clutter at the size of a target, and the matched filter that it calls for.

The window is always 9×9 cells. A cell is the mean of a square of pixels, the smallest at which the
target spans no more than 5 cells.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ..kernels.detection.taps import weighted_sums, window_covariance
from ..kernels.planes import blank
from ..metrics import Frame, feature
from ..metrics.targets import outlines

Array = NDArray[Any]
WINDOW, SPAN = 9, 5
SAMPLES = 2**14  # windows that a covariance is taken from, at most
FEWEST_CELLS = 5 * WINDOW**2  # with fewer, a covariance describes the sample and not the clutter


class Square(NamedTuple):
    """A target of unit contrast, whose top left corner is that of a cell."""

    side: float
    blur: float

    @classmethod
    def covering(cls, n: float, blur: float) -> "Square":
        """The shape of a target of `n` pixels. One of less than a pixel is a fainter pixel."""
        return cls(math.sqrt(max(n, 1)), blur)

    @property
    def cell(self) -> int:
        return math.ceil((self.side + 2 * self.blur) / SPAN - 1e-9)

    def profile(self, step: int, shift: float | Array = 0) -> Array:
        """Its mean over each `step` pixels across the window, if it lies `shift` pixels further."""
        start = self.cell * ((WINDOW - math.ceil(self.side / self.cell - 1e-9)) // 2)
        edges = np.arange(0, WINDOW * self.cell + 1, step) - start - shift
        return np.diff(self._ramp(edges) - self._ramp(edges - self.side)) / step

    def _ramp(self, x: Array) -> Array:
        """The integral of a blurred step."""
        if not self.blur:
            return np.maximum(x, 0)
        z = x / self.blur
        return x * ndtr(z) + self.blur * np.exp(-0.5 * z**2) / math.sqrt(2 * math.pi)


class Filter(NamedTuple):
    """A matched filter, scaled so that its response to a target is the target's contrast."""

    weights: Array
    """Of each cell of the window."""
    spread: float
    """The standard deviation of its response to clutter and noise together."""
    noise: float
    """The same for the noise alone."""


@feature
def matched_filter(frame: Frame, target: Square, sigma: float) -> Filter | None:
    """The weights Σ⁻¹s, with white noise of `sigma` in Σ; None if the frame cannot give them."""
    clutter, noise = covariance(frame, target.cell), sigma / target.cell
    if clutter is None or not (clutter.any() or noise):
        return None
    ridge = max(noise**2, 1e-9 * clutter.trace())  # frames without noise can leave Σ singular
    signal = np.outer(*[target.profile(target.cell)] * 2).ravel()
    weights = np.linalg.solve(clutter + ridge * np.eye(signal.size), signal)
    power = float(weights @ signal)
    weights = weights.reshape(WINDOW, WINDOW) / power
    return Filter(weights, power**-0.5, noise * float(np.linalg.norm(weights)))


@feature
def covariance(frame: Frame, cell: int) -> Array | None:
    """Between the cells of a window, in raster order; None if the frame has too few windows."""
    if min(frame.image.shape) < WINDOW * cell:
        return None
    found = np.flatnonzero(clear := positions(frame, cell))
    if found.size < FEWEST_CELLS * cell**2:
        return None
    found = found[np.linspace(0, found.size - 1, min(found.size, SAMPLES)).astype(np.intp)]
    plane, (rows, columns) = cell_means(frame, cell), np.unravel_index(found, clear.shape)
    return window_covariance(plane, rows * plane.shape[1] + columns, WINDOW, cell)


def responses(frame: Frame, cell: int, weights: Array) -> Array:
    """A filter's response at each of the frame's `positions`."""
    return weighted_sums(cell_means(frame, cell), weights, cell)[positions(frame, cell)]


@feature
def cell_means(frame: Frame, cell: int) -> Array:
    """The mean of each square of `cell` pixels, less a constant."""
    gray = frame.gray
    return square_means(np.subtract(gray, gray[0, 0], out=blank(gray.shape), dtype=float), cell)


def square_means(plane: Array, cell: int) -> Array:
    """The same for a plane of float64 that comes from `blank`."""
    if cell == 1:
        return plane
    line = np.full((1, cell), 1 / cell)
    return weighted_sums(weighted_sums(plane, line.T), line)


@feature
def positions(frame: Frame, cell: int) -> NDArray[np.bool_]:
    """By its top left pixel, whether a window has data at its centre and no labelled target."""
    size = WINDOW * cell
    height, width = (length - size + 1 for length in frame.image.shape)
    clear = frame.valid[size // 2 :, size // 2 :][:height, :width].copy()
    for top, left, rows, columns in outlines(frame).boxes.tolist():
        clear[max(top - size + 1, 0) : top + rows, max(left - size + 1, 0) : left + columns] = False
    return clear
