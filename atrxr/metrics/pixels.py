"""Features of a frame's pixels that several families share, and arithmetic that gives NaN."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, feature
from ..kernels.survey.histograms import power_sums, tally
from ..kernels.survey.neighbourhoods import BORDER, gradient_length

Floats = NDArray[np.float64]
Reals = NDArray[np.bool_ | np.integer | np.floating]
LEVELS = 256
ABOVE_NOISE = 4 * 12**0.5 / 8  # four standard deviations of a part of the gradient of unit noise
ABOVE_ROUNDING = 0.6  # a step of one count, at any angle, has a smaller gradient
FEWEST_BLOCKS = 100


def ratio(above: float | np.number | Reals, below: float | np.number | Reals) -> Any:
    """A quotient, with NaN for a zero denominator."""
    if not isinstance(below, np.ndarray):
        return above / np.float64(below or np.nan)
    return np.divide(above, np.where(below == 0, np.nan, below))


def average(values: Reals, weights: Reals | None = None) -> float:
    """The mean of the values other than NaN."""
    if np.count_nonzero(missing := np.isnan(values)):
        values, weights = values[~missing], None if weights is None else weights[~missing]
    if weights is None:
        return ratio(values.sum(), values.size)
    return ratio((values * weights).sum(), weights.sum())


def plane_mean(plane: Floats) -> float:
    """`average`, for a whole frame of values."""
    count, total, _ = power_sums(plane)
    return ratio(total, count)


def x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1))


def entropy(counts: Reals) -> float:
    return 0 - x_log_x(counts / counts.sum()).sum() / np.log(2) if counts.any() else np.nan


def sum_3x3(
    mask: NDArray[np.bool_], border: Literal["constant", "edge"] = "constant"
) -> NDArray[np.uint8]:
    """How many of the 3×3 pixels around each are set; `border` is a mode of `np.pad`."""
    padded = np.pad(mask, 1, border).view(np.uint8)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


def as_floats(image: Reals, valid: NDArray[np.bool_]) -> Floats:
    floats = image.astype(np.float64, order="C")
    if not valid.all():
        floats[~valid] = np.nan
    return floats


@feature
def values(frame: Frame) -> Floats:
    """The frame in float64, with NaN where there is no data."""
    return as_floats(frame.image, frame.valid)


@feature
def padded(frame: Frame) -> Floats:
    plane = np.empty(np.add(frame.image.shape, 2 * BORDER))
    plane[BORDER:-BORDER, BORDER:-BORDER] = values(frame)
    for view in plane, plane.T:  # as np.pad, which takes longer than a small frame's metrics
        view[:BORDER], view[-BORDER:] = view[BORDER], view[-BORDER - 1]
    return plane


class Histogram(NamedTuple):
    """The distinct values of the valid pixels in rising order, and how many have each."""

    values: Floats
    counts: NDArray[np.int64]
    mean: float

    @property
    def span(self) -> float:
        return self.values[-1] - self.values[0]

    @property
    def typical(self) -> float:
        """A value near the mean. Differences from it keep sums of squares small and exact."""
        return self.values[np.searchsorted(self.values[:-1], self.mean)]


@feature
def histogram(frame: Frame) -> Histogram:
    if frame.image.dtype in (np.uint8, np.uint16):
        counts = tally(frame.image, frame.valid)
        found, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        found, counts = np.unique(frame.image[frame.valid], return_counts=True)
    distinct = found.astype(np.float64)
    return Histogram(distinct, counts, average(distinct, counts))


def quantize(frame: Frame, gray: Reals) -> NDArray[np.uint8]:
    """The level q of gray values: 8-bit counts as they are, others over the frame's own range."""
    if frame.image.dtype == np.uint8:
        return gray.astype(np.uint8, copy=False)
    found = histogram(frame)
    scaled = np.subtract(gray, found.values[0], dtype=np.float64)
    scaled /= (found.span or 1) / LEVELS
    return np.fmin(np.fmax(scaled, 0, out=scaled), LEVELS - 1, out=scaled).astype(np.uint8)


@feature
def levels(frame: Frame) -> NDArray[np.uint8]:
    return quantize(frame, frame.image)


def level_entropy(frame: Frame, counts: Reals) -> float:
    """The entropy of q, from a count for each of the histogram's values."""
    return entropy(np.bincount(quantize(frame, histogram(frame).values), counts))


@feature
def gradient(frame: Frame) -> Floats:
    """The edge strength e: the length of the Sobel gradient, in gray levels per pixel."""
    gradient_length(padded(frame), out := np.empty(frame.image.shape))
    return out


@feature
def has_gradient(frame: Frame) -> NDArray[np.bool_]:
    return frame.valid if frame.mask is None else ~np.isnan(gradient(frame))


def _edge_floor(frame: Frame) -> float:
    """The e that noise and rounding stay under, or 0 in a frame too small to measure them in.

    The noise comes from 2×2 blocks, by a difference that cancels slopes and upright or level edges.
    """
    f = values(frame)
    twists = f[:-1:3, :-1:3] - f[:-1:3, 1::3] - f[1::3, :-1:3] + f[1::3, 1::3]
    if (twists := abs(twists[~np.isnan(twists)])).size < FEWEST_BLOCKS:
        return 0
    noise = np.sort(twists)[twists.size // 2] / (2 * 0.6745)
    rounded = frame.image.dtype.kind in "iu" and histogram(frame).span > 1
    return max(ABOVE_NOISE * noise, ABOVE_ROUNDING * rounded)


@feature
def edges(frame: Frame) -> NDArray[np.bool_]:
    """The edge map E: where e is more than a standard deviation above its mean."""
    e = gradient(frame)
    pivot = np.nan_to_num(e.flat[has_gradient(frame).argmax()])
    count, total, squares = power_sums(e, pivot)
    return e > pivot + ratio(total + np.sqrt(max(count * squares - total**2, 0)), count)


@feature
def clear_edges(frame: Frame) -> NDArray[np.bool_]:
    """E′, for what counts edges: E above the noise. E itself is a sixth of any noise."""
    return edges(frame) & (gradient(frame) > _edge_floor(frame))
