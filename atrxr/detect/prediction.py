"""The probability of detecting a described target in each frame's own clutter."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.optimize import brentq
from scipy.special import ndtr

from ..metrics import Frame, feature
from ..roc import normal
from ..roc.matched import least_l
from ..roc.pixels import MATRIX
from . import clutter
from .clutter import WINDOW, Array, Square, matched_filter
from .grids import Result, over_grid

FEWEST_ALARMS = 5  # positions that a threshold must let through for a frame to support its P_F
GROWTH = 1.5  # of the target's side, from one try to the next in the search for the longest range


def predict(
    ds: Any,
    *,
    r: Any,
    k: Any,
    contrast: Any,
    p_f: Any,
    sigma: Any = 0,
    blur: Any = 0,
    goal: Any = 0.9,
) -> xr.Dataset:
    """Predict how often a matched filter would find a described target in each frame.

    The target is a square of n = k/r² pixels, anywhere in the frame. Each argument is a number,
    which adds no dimension; a sequence, which becomes a dimension of its name; a DataArray; or a
    mapping from sensor name to number.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes. Its labelled targets do not count as clutter.
    r, k
        The range, and the pixels that the target covers at unit range, as in `atrxr.roc.sweep`.
    contrast
        What the target adds to the background, in counts; negative for a cold one.
    p_f
        The probability of a false alarm at one position.
    sigma
        White noise in counts, on top of the noise that the frames hold.
    blur
        The standard deviation of the optics' blur, in pixels.
    goal
        The P_D that the longest range must reach. None leaves the ranges out, which is quicker.

    Returns
    -------
    xarray.Dataset
        Lazy, over (sensor, frame, r, sigma, p_f). `p_d` and `max_range` come from the distribution
        of the filter's response to the frame, and are NaN where `p_f` is less than 5 of its
        positions. `l`, `p_d_gaussian` and `max_range_gaussian` come from the covariance alone.
        A range is NaN if no target that fits the frame reaches `goal`.
    """
    gaussian = ", were the clutter Gaussian"
    results = {
        "p_d": Result(_p_d, "probability of detection"),
        "p_d_gaussian": Result(_p_d_gaussian, "probability of detection" + gaussian),
        "l": Result(_l, "detectability l"),
    }
    given = {"r": r, "sigma": sigma, "p_f": p_f, "contrast": contrast, "k": k, "blur": blur}
    if goal is not None:
        given["goal"] = goal
        for name, least, note in ("", _least, ""), ("_gaussian", _least_gaussian, gaussian):
            about = "longest range of detection" + note
            results["max_range" + name] = Result(partial(_max_range, least), about, "range")
    return over_grid(ds, results, **given)


def clutter_covariance(ds: Any, n: Any) -> xr.DataArray:
    """Measure each frame's clutter in the window of a target of `n` pixels.

    The window is 9×9 cells, each the mean of a square of ⌈√n / 5⌉ pixels. `n` can be swept.

    Returns
    -------
    xarray.DataArray
        The lazy covariance between the cells, in raster order along `pixel` and `pixel2`, as
        `atrxr.roc` takes it. It is NaN where a frame is too small for the window.
    """
    sizes = dict.fromkeys(MATRIX, WINDOW**2)
    result = Result(_covariance, "covariance of the clutter", "counts^2", sizes)
    return over_grid(ds, {"covariance": result}, n=n).covariance


def _covariance(frame: Frame, n: float) -> Array | None:
    return clutter.covariance(frame, Square.covering(n, 0).cell)


class Distribution(NamedTuple):
    """A filter's response to a frame: one of `levels`, each with its share, plus Gaussian noise."""

    levels: Array
    shares: Array
    noise: float

    def above(self, level: float) -> float:
        return min(self.shares @ ndtr((self.levels - level) / self.noise), 1)

    def level(self, above: float) -> float:
        """The inverse of `above`."""
        # Levels and noise each bring at most half of `above` past `high`; `low` mirrors that.
        lower = np.cumsum(self.shares)
        ranks = np.searchsorted(lower[:-1], [(1 - above) / 2, 1 - above / 2])
        margins = normal.q_inverse(np.array([(1 + above) / 2, above / 2])) + np.array([-0.1, 0.1])
        low, high = self.levels[ranks] + self.noise * margins
        return brentq(lambda t: self.above(t) - above, low, high, xtol=1e-6 * self.noise)


@feature
def _distribution(frame: Frame, target: Square, sigma: float, cold: bool) -> Distribution:
    """The means of groups of sorted responses, which shrink to single ones in both tails."""
    weights, spread, noise = matched_filter(frame, target, sigma)  # type: ignore[misc]
    found = clutter.responses(frame, target.cell, weights / (-spread if cold else spread))
    found = np.sort((found - found.mean()).astype(np.float32))
    edges = _edges(found.size)
    counts = np.diff(edges)
    levels = np.add.reduceat(found, edges[:-1], dtype=float) / counts
    return Distribution(levels * spread, counts / found.size, max(noise, 1e-4 * spread))


@lru_cache
def _edges(count: int) -> Array:
    tail = np.geomspace(1, count / 2, 200)
    edges = np.r_[tail, count - tail, np.linspace(0, count, 200)]
    return np.unique(edges.round().astype(np.intp))


@feature
def _threshold(frame: Frame, target: Square, sigma: float, cold: bool, p_f: float) -> float | None:
    if not supports(frame, target, sigma, p_f):
        return None
    return _distribution(frame, target, sigma, cold).level(p_f)


def supports(frame: Frame, target: Square, sigma: float, p_f: float) -> bool:
    """Whether the frame has a matched filter, and enough positions to set its threshold."""
    if matched_filter(frame, target, sigma) is None:
        return False
    return p_f * int(np.count_nonzero(clutter.positions(frame, target.cell))) >= FEWEST_ALARMS


def _p_d(
    frame: Frame, r: float, k: float, contrast: float, sigma: float, p_f: float, blur: float
) -> float | None:
    n = k / r**2
    case = Square.covering(n, blur), sigma, contrast < 0
    if (threshold := _threshold(frame, *case, p_f)) is None:
        return None
    return _distribution(frame, *case).above(threshold - abs(contrast) * min(n, 1))


def _l(frame: Frame, r: float, k: float, contrast: float, sigma: float, blur: float) -> float:
    n = k / r**2
    found = matched_filter(frame, Square.covering(n, blur), sigma)
    return abs(contrast) * min(n, 1) / found.spread if found else np.nan


def _p_d_gaussian(
    frame: Frame, r: float, k: float, contrast: float, sigma: float, p_f: float, blur: float
) -> float:
    return normal.detection(normal.q_inverse(p_f), _l(frame, r, k, contrast, sigma, blur))


@feature
def _least(
    frame: Frame, target: Square, sigma: float, cold: bool, p_f: float, goal: float
) -> float:
    """The least contrast at which a target reaches the goal."""
    if (threshold := _threshold(frame, target, sigma, cold, p_f)) is None:
        return np.nan
    return threshold - _distribution(frame, target, sigma, cold).level(goal)


def _least_gaussian(
    frame: Frame, target: Square, sigma: float, cold: bool, p_f: float, goal: float
) -> float:
    found = matched_filter(frame, target, sigma)
    return least_l(goal, p_f) * found.spread if found else np.nan


def _max_range(
    least: Callable[..., float],
    frame: Frame,
    k: float,
    contrast: float,
    sigma: float,
    p_f: float,
    blur: float,
    goal: float,
) -> float | None:
    """Bring the target closer from where it fills one pixel, until it first reaches the goal."""

    def shortfall(side: float) -> float:
        return least(frame, Square(side, blur), sigma, contrast < 0, p_f, goal) / abs(contrast)

    if goal <= p_f or not contrast:
        return np.inf if goal <= p_f else None
    far = near = 1.0
    while shortfall(near) > 1:
        far, near = near, near * GROWTH
    if np.isnan(shortfall(near)):
        return None
    if near == 1:  # beyond that, the target only fades
        return math.sqrt(k / shortfall(1))
    return math.sqrt(k) / brentq(lambda side: np.log(shortfall(side)), far, near, rtol=0.01)
