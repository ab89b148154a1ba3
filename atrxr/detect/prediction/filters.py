"""A described target, and its matched filter in a frame's clutter, at full resolution."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ...core.frame import Frame, feature
from ...kernels.detection.taps import separable_sums, weighted_sums
from ...kernels.forms import Mask
from ...roc.normal import q_inverse
from ...roc.optics import bar_profile
from . import clutter
from .clutter import FEWEST_CELLS, WINDOW, Array

FEWEST_ALARMS = 5  # positions that a threshold must let through for a frame to support its P_F
SPAN = 5  # cells that a target spans at most, where the clutter is described by cells
PHASES = 50  # sub-pixel positions along each axis
CORE = slice(WINDOW - 1, 1 - WINDOW)  # of a filter's window: the pixels that the target lights
BLURRED_RIDGE, SHARP_RIDGE = 0.2, 1.0


class Square(NamedTuple):
    """A target of unit contrast. With `jitter` it lies anywhere on the pixel grid."""

    side: float
    blur: float
    jitter: bool

    @property
    def reach(self) -> int:
        """The pixels to each side of the window's middle one that get its light."""
        return math.ceil(max(self.side, 1) / 2 + 3 * self.blur + 0.25)

    @property
    def window(self) -> int:
        """The side of its filter."""
        return 2 * (self.reach + WINDOW - 1) + 1

    @property
    def ridge(self) -> float:
        """White noise to add to Σ, in units of the semivariance of neighbours.

        Real frames hold so little fine detail that the exact Σ⁻¹ leans on a target's finest. That
        is what its place on the pixel grid changes, so P_D would beat against the grid as it grows.
        """
        aliased = math.exp(-((math.pi * self.blur) ** 2))  # of its power at half a cycle a pixel
        return BLURRED_RIDGE + (SHARP_RIDGE - BLURRED_RIDGE) * aliased if self.jitter else 0

    @property
    def fewest_positions(self) -> float:
        """With fewer, the filter's responses overlap too much to describe the clutter."""
        return FEWEST_CELLS * max((self.side + 2 * self.blur) / SPAN, 1) ** 2

    def centres(self, shares: Array) -> Array:
        """Along one axis, its places at these `shares` of the way across a pixel."""
        beyond = max(self.side - 1, 0)
        if not self.jitter:  # a corner on a pixel's corner, or all of it amid one pixel
            return np.full_like(shares, math.remainder(beyond / 2, 1))
        # Centred on a pixel, a filter favours even or odd sides; a quarter off, neither.
        return shares - 0.5 + min(beyond, 1) / 4

    def profiles(self, shares: Array) -> Array:
        """Its images at those `centres`, across its `window`."""
        return bar_profile(self.side, self.blur, self.centres(shares), self.window // 2)


def evenly(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


@lru_cache(64)
def even_profiles(target: Square) -> Array:
    """Its images along one axis, at equally likely positions."""
    return target.profiles(evenly(PHASES if target.jitter else 1))


class Filter(NamedTuple):
    """Σ⁻¹s for a target's mean image s: its `weights` are the whitener, convolved with the taps."""

    down: Array
    across: Array
    weights: Array

    @classmethod
    def of(cls, whitener: Array, down: Array, across: Array) -> "Filter":
        return cls(down, across, _shifted(down).T @ whitener @ _shifted(across))

    def gains(self, down: Array, across: Array) -> Array:
        """Its response to the target with each pair of these profiles."""
        return (down @ self.weights @ across.T).ravel()

    def responses(self, whitened: Array, clear: Mask) -> tuple[Array, float, float]:
        """At the `clear` positions of a whitened frame, with their mean and standard deviation.

        The next call overwrites them.
        """
        return separable_sums(whitened, self.down, self.across, clear)


def _shifted(taps: Array) -> Array:
    """A row for each of the whitener's, with the taps one place further along in each."""
    rows = np.zeros((2 * WINDOW - 1, taps.size + 2 * WINDOW - 1))
    rows[:, : taps.size] = taps
    return rows.ravel()[: -len(rows)].reshape(len(rows), -1)


@feature
def matched_filter(frame: Frame, target: Square, sigma: float) -> Filter | None:
    """With white noise of `sigma` in Σ; None if the frame cannot give one."""
    if count_positions(frame, target) < target.fewest_positions:
        return None
    if (whitener := clutter.whitener(frame, sigma, target.ridge)) is None:
        return None
    taps = even_profiles(target)[:, CORE].sum(0)
    return Filter.of(whitener, *[taps / taps.sum()] * 2)


@feature
def whitened(frame: Frame, sigma: float, ridge: float) -> Array:
    whitener = clutter.whitener(frame, sigma, ridge)
    assert whitener is not None
    return weighted_sums(clutter.counts(frame), whitener)


@feature
def count_positions(frame: Frame, target: Square) -> int:
    return int(np.count_nonzero(clutter.positions(frame, target.window)))


def measures(frame: Frame, target: Square, p_f: float) -> bool:
    """Whether the frame has enough positions to set a threshold at `p_f`."""
    return p_f * count_positions(frame, target) >= FEWEST_ALARMS


def rates_about(frame: Frame, target: Square, p_f: float) -> Array:
    """The rates within two standard errors of `p_f`, whose thresholds are averaged into its own.

    That at `p_f` alone hangs on one position of the frame, and jumps with the target's size.
    """
    eta = q_inverse(p_f)
    density = math.exp(-(eta**2) / 2) / math.sqrt(2 * math.pi)
    error = math.sqrt(p_f * (1 - p_f) / count_positions(frame, target)) / density
    return ndtr(2 * error * (2 * evenly(20) - 1) - eta)  # evenly in η: no bias in Gaussian noise
