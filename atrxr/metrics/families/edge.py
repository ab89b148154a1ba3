"""Global measures of a frame's edges."""

from math import lgamma, log

import numpy as np

from ...core.frame import Frame
from ...kernels.survey.neighbourhoods import square_over_variance
from ..pixels import (
    Floats,
    as_floats,
    clear_edges,
    gradient,
    has_gradient,
    histogram,
    padded,
    plane_mean,
    ratio,
)
from ..registry import family, survey

edge = family("edge")


def _counts(frame: Frame) -> tuple[int, int]:
    return int(np.count_nonzero(clear_edges(frame))), int(np.count_nonzero(has_gradient(frame)))


def _edge_map(frame: Frame) -> Floats:
    return as_floats(clear_edges(frame), has_gradient(frame))


@edge("fraction of pixels that are edges", "harder", survey("Bhanu"), map=_edge_map, revision=2)
def edge_density(frame: Frame) -> float:
    """K/Z, for K the number of pixels of E′."""
    return ratio(*_counts(frame))


@edge("information in the edge map", "harder", survey("Bhanu", 8), "bits", revision=2)
def edge_information(frame: Frame) -> float:
    """log2 of the number of ways to choose K pixels from Z.

    erratum: the print's minus sign belongs with the probability, which is 1 over this number.
    """
    k, z = _counts(frame)
    return (lgamma(z + 1) - lgamma(k + 1) - lgamma(z - k + 1)) / log(2) if z else np.nan


def _strength_ratios(frame: Frame) -> Floats:
    plane, out = padded(frame), np.empty(frame.image.shape)
    sums = np.empty((2, plane.shape[1]))
    square_over_variance(plane, histogram(frame).typical, gradient(frame), sums, out)
    return out


@edge("edge strength relative to local variance", "harder", survey("ERIM"), map=_strength_ratios)
def edge_strength_ratio(frame: Frame) -> float:
    """The mean of e²/v over the pixels with v > 0. Gain and offset do not change it.

    choice: the whole formula, with v the variance of f in a 9×9 window.
    """
    return plane_mean(_strength_ratios(frame))
