"""What a row of pixels records of a target: its light, blurred and then averaged over each pixel.

A Gaussian blur acts on rows and columns apart, so a rectangle's image is the outer product of two
profiles. Positions are in pixels, and a pixel reaches half a pixel to each side of its own.
"""

import math
from typing import TypeVar, cast

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.special import ndtr

from .quantities import Floats

Term = TypeVar("Term", float, xr.DataArray)
BLUR_REACH = 8  # standard deviations
NARROWEST = 1e-4  # pixels; a narrower bar is a fainter one of this width, which spares precision


def side_at(k: Term, r: Term) -> Term:
    """The side of a square target that has `k` pixels at range 1."""
    return cast(Term, np.sqrt(k) / r)


def faded(contrast: Term, extinction: Term, r: Term) -> Term:
    """What Beer's law leaves of a contrast."""
    return cast(Term, contrast * np.exp(-extinction * r))


def bar_profile(width: float, blur: float, centres: ArrayLike, reach: int) -> NDArray[np.float64]:
    """Pixels −reach to reach, along the last axis, of a bar of unit contrast at each centre."""
    edges = np.arange(-reach - 0.5, reach + 1) - np.expand_dims(centres, -1)
    wide = max(width, NARROWEST)
    return np.diff(_ramp(edges + wide / 2, blur) - _ramp(edges - wide / 2, blur)) * (width / wide)


def blurred_pixels(plane: Floats, blur: float) -> Floats:
    """The image of a scene that is uniform within each pixel. The operation is symmetric."""
    taps = bar_profile(1, blur, 0, blur_reach(blur))
    for axis in range(2):
        plane = ndimage.convolve1d(plane, taps, axis, mode="constant")
    return plane


def blurred_feature(plane: Floats, blur: float) -> Floats:
    """The image of a scene that steps where its pixels step, and slopes where they do.

    Taking a smooth feature for a staircase would blur it by a further sixth of a square pixel.
    """
    reach = blur_reach(blur)
    level = bar_profile(1, blur, 0, reach)
    strips = (np.arange(32) + 0.5) / 32 - 0.5
    tilt = strips @ bar_profile(1 / strips.size, blur, strips, reach)
    for _ in range(2):
        parts = (plane, level), (_slopes(plane), tilt)
        plane = np.add(*(ndimage.convolve1d(*part, mode="constant") for part in parts)).T
    return plane


def blur_reach(blur: float) -> int:
    """How many pixels a pixel's light spreads to each side."""
    return math.ceil(BLUR_REACH * blur)


def _slopes(plane: Floats) -> Floats:
    """Along each row, van Leer's monotonised central differences: 0 at a peak and beside a step."""
    steps = np.diff(plane, prepend=0, append=0)
    before, after = steps[:, :-1], steps[:, 1:]
    most = 2 * np.minimum(abs(before), abs(after)) * (before * after > 0)
    return np.clip((before + after) / 2, -most, most)


def _ramp(x: Floats, blur: float) -> Floats:
    """The integral of a blurred step."""
    if not blur:
        return np.maximum(x, 0)
    with np.errstate(over="ignore"):
        z = x / blur
        return x * ndtr(z) + blur * np.exp(-0.5 * z**2) / math.sqrt(2 * math.pi)
