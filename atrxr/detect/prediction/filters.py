"""A described target, and its matched filter in a frame's clutter, at full resolution."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ...core.frame import Frame, feature
from ...kernels.detection.taps import weighted_sums
from ...kernels.planes import padded
from ...roc.normal import q_inverse
from ...roc.optics import bar_profile
from . import clutter
from .clutter import FEWEST_CELLS, WINDOW, Array

FEWEST_ALARMS = 5  # positions that a threshold must let through for a frame to support its P_F
SPAN = 5  # cells that a target spans at most, where the clutter is described by cells
PHASES = 50  # sub-pixel positions along each axis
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

    def profiles(self, shares: Array, reach: int) -> Array:
        """Its images at those `centres`."""
        return bar_profile(self.side, self.blur, self.centres(shares), reach)


def evenly(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


class Filter(NamedTuple):
    """Σ⁻¹s for a target's mean image s: its `weights` are the whitener, convolved with `taps`."""

    target: Square
    taps: Array
    weights: Array

    def gains(self, rows: Array, columns: Array) -> Array:
        """Its response to the target at each pair of shares of the way across a pixel."""
        reach = self.target.window // 2
        down, across = (self.target.profiles(shares, reach) for shares in (rows, columns))
        return np.einsum("ix,jx->ij", np.einsum("iy,yx->ix", down, self.weights), across).ravel()


@feature
def matched_filter(frame: Frame, target: Square, sigma: float) -> Filter | None:
    """With white noise of `sigma` in Σ; None if the frame cannot give one."""
    if count_positions(frame, target) < target.fewest_positions:
        return None
    if (whitener := clutter.whitener(frame, sigma, target.ridge)) is None:
        return None
    taps = target.profiles(evenly(PHASES), target.reach).sum(0)
    taps /= taps.sum()
    weights = clutter.separable_sums(padded(np.pad(whitener, taps.size - 1)), taps[::-1])
    return Filter(target, taps, weights)


def responses(frame: Frame, found: Filter, whitened: Array) -> Array:
    """The filter's response at each of the frame's positions, from a whitened copy of it."""
    clear = clutter.positions(frame, found.target.window)
    plane = clutter.separable_sums(whitened, found.taps)
    return plane.ravel() if count_positions(frame, found.target) == plane.size else plane[clear]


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
