"""The strength and the connectedness of each target's edges."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Frame, feature
from ...kernels.survey import contours
from ...kernels.survey.zones import HALO, OWN, Moments, Shapes, moments, rectangles
from .. import checks
from ..pixels import (
    Floats,
    average,
    clear_edges,
    edges,
    gradient,
    has_gradient,
    padded,
    ratio,
    sum_3x3,
    x_log_x,
)
from ..registry import family, survey
from ..shapes import describe, on_label, on_target, probe_sums, prominence, shapes

each = family("target_edge", dims=("target",))
pooled = family("target_edge", needs=("targets",))
BEARD = survey("Beard et al.")
MAX_TURN = 50  # degrees between the gradients of two linked pixels


@feature
def _strengths(frame: Frame) -> Moments:
    return describe(frame, shapes(frame), OWN, gradient(frame))


@feature
def _thin_edges(frame: Frame) -> NDArray[np.bool_]:
    return contours.thin(edges(frame))


@feature
def _links(frame: Frame) -> NDArray[Any]:
    return contours.link(_thin_edges(frame), padded(frame), MAX_TURN)


def _acl(frame: Frame, where: Shapes) -> Floats:
    return ratio(*contours.count_contours(_links(frame), where))


@each("mean edge strength on the target", "easier", BEARD, "counts/pixel")
def target_edge_mean(frame: Frame) -> Floats:
    """The mean of e on T."""
    return _strengths(frame).mean


@pooled("mean edge strength on all targets", "easier", BEARD, "counts/pixel")
def pooled_target_edge_mean(frame: Frame) -> float:
    """The frame's value of `target_edge_mean`: the mean of e over the pixels of all targets."""
    return average(gradient(frame)[on_target(frame)])


@each("standard deviation of edge strength on the target", "neither", BEARD, "counts/pixel")
def target_edge_std(frame: Frame) -> Floats:
    """The standard deviation of e on T."""
    return _strengths(frame).std


@each("prominence of the target's edge strength", "easier", BEARD, revision=2)
def gtp_edge_strength(frame: Frame) -> Floats:
    """The GTP of the mean of e."""
    return prominence(
        frame,
        lambda _, where: describe(frame, where, OWN, gradient(frame)).mean,
        lambda _, size: ratio(*probe_sums(frame, size, gradient(frame))),
    )


@each("average contour length on the target", "easier", BEARD, "pixels")
def target_acl(frame: Frame) -> Floats:
    """ACL(T⁺), where ACL(X) is the pixels of E1 in X over the contours that they form in X.

    choice: a contour is a connected set of 8-neighbours whose gradients are less than 50° apart.
    """
    return _acl(frame, shapes(frame))


@each("prominence of the target's contour length", "easier", BEARD, revision=2)
def gtp_acl(frame: Frame) -> Floats:
    """The GTP of ACL(window⁺), taken as 0 where there is no edge."""
    return prominence(frame, lambda _, where: np.nan_to_num(_acl(frame, where)))


@each("ratio of target to frame contour length", "easier", BEARD)
def acl_ratio(frame: Frame) -> Floats:
    """ACL(T⁺)/ACL(frame).

    choice: the survey says only that the target is compared with the image.
    """
    return target_acl(frame) / _acl(frame, rectangles(0, 0, frame.image.shape))


@each(
    "chi-squared of the target's edge connectivity", "easier", BEARD,
    checks={"i": partial(checks.one_of, tuple(range(9)))},
)  # fmt: skip
def chi2_connectivity(frame: Frame, i: int = 2) -> Floats:
    """(O − np)²/(np(1 − p)), for n pixels of E1 in T⁺, of which O have just `i` neighbours in E1.

    choice: i = 2, and p is the share of such pixels in E1 outside every T⁺.
    """
    thin = _thin_edges(frame)
    connected = sum_3x3(thin) == i + 1
    p = average(connected[thin & (sum_3x3(on_label(frame)) == 0)])
    near = moments(connected.astype(float), thin, shapes(frame), OWN | HALO)
    return ratio(near.n * (near.mean - p) ** 2, p * (1 - p))


@pooled(
    "entropy of the edges' labels", "harder", survey("Bhanu", 31), "bits",
    needs=("probability",), accepts=("targets",), revision=2,
)  # fmt: skip
def edge_label_entropy(frame: Frame) -> float:
    """−Σ over E′ of p log2 p + (1 − p) log2(1 − p), for p the `probability` that a pixel is target.

    choice: p defaults to the 3×3 mean of the targets' mask, since a hard mask always gives 0.

    erratum: the text's p(1) should be p_i(1).
    """
    if "probability" in frame.inputs:
        given = frame.inputs["probability"]
        if (((given < 0) | (given > 1)) & frame.valid).any():
            raise ValueError("probability must lie between 0 and 1")
        p = given[clear_edges(frame)].astype(float)
    else:
        p = sum_3x3(on_target(frame), "edge")[clear_edges(frame)] / 9
    total = 0 - np.nansum(x_log_x(p) + x_log_x(1 - p)) / np.log(2)
    return total if has_gradient(frame).any() else np.nan
