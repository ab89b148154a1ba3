"""A frame's clutter: its covariance in a window of 9×9 cells, and the filter that whitens it."""

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Frame, feature
from ...core.targets import has_ignored, on_ignored, outlines
from ...kernels.detection.filters import highest
from ...kernels.detection.taps import weighted_sums, window_covariance
from ...kernels.planes import blank, padded

Array = NDArray[np.float64]
WINDOW = 9
SAMPLES = 2**14  # windows that a covariance is taken from, at most
FEWEST_CELLS = 5 * WINDOW**2  # with fewer, a covariance describes the sample and not the clutter


@feature
def covariance(frame: Frame, cell: int) -> Array | None:
    """Between the cells of a window, in raster order; None if the frame has too few windows.

    A cell is the mean of a square of `cell` pixels.
    """
    found = np.flatnonzero(clear := positions(frame, WINDOW * cell))
    if found.size < FEWEST_CELLS * cell**2:
        return None
    found = found[np.linspace(0, found.size - 1, min(found.size, SAMPLES)).astype(np.intp)]
    rows, columns = np.divmod(found, clear.shape[1])
    plane = frame.gray if cell == 1 and frame.gray.dtype == np.uint8 else counts(frame)
    if cell > 1:
        taps = np.full((1, cell), 1 / cell)
        plane = weighted_sums(weighted_sums(plane, taps.T), taps)
    return window_covariance(plane, rows * plane.shape[1] + columns, WINDOW, cell)


@feature
def whitener(frame: Frame, sigma: float, ridge: float) -> Array | None:
    """Σ⁻¹ for a window of any size, up to a factor, as 17×17 weights to convolve a target with.

    They add up the inverse covariance of 9×9 pixels over every place of that window, which is the
    reciprocal of Capon's spectrum. Σ includes white noise of `sigma`, and a `ridge` in units of
    the semivariance of neighbours. None if the frame is too small, or flat and without noise.
    """
    clutter = covariance(frame, 1)
    if clutter is None or not (clutter.any() or sigma):
        return None
    neighbours = np.array([1, WINDOW])
    differences = clutter[0, 0] + clutter[neighbours, neighbours] - 2 * clutter[0, neighbours]
    white = sigma**2 + ridge * (differences.mean() / 2 + sigma**2)
    white = max(white, 1e-9 * clutter.trace())  # frames without noise can leave Σ singular
    inverse = np.linalg.inv(clutter + white * np.eye(WINDOW**2))
    size = 2 * WINDOW - 1
    places = np.add.outer(size * np.arange(WINDOW), np.arange(WINDOW)).ravel()
    lags = np.subtract.outer(places, places) + size**2 // 2
    weights = np.bincount(lags.ravel(), inverse.ravel()).reshape(size, size)
    return weights / weights.max()


@feature
def counts(frame: Frame) -> Array:
    """The frame less a constant, as `weighted_sums` takes it."""
    gray = frame.gray
    return np.subtract(gray, gray[0, 0], out=blank(gray.shape), dtype=float)


@feature
def positions(frame: Frame, size: int) -> NDArray[np.bool_]:
    """By its top left pixel, whether a window has data at its centre and touches no label."""
    height, width = (max(length - size + 1, 0) for length in frame.image.shape)
    clear = frame.valid[size // 2 :, size // 2 :][:height, :width].copy()
    for top, left, rows, columns in outlines(frame).boxes.tolist():
        clear[max(top - size + 1, 0) : top + rows, max(left - size + 1, 0) : left + columns] = False
    if has_ignored(frame) and clear.size:
        clear &= highest(padded(on_ignored(frame), np.uint8), size, size) == 0
    return clear
