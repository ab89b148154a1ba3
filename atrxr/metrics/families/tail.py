"""Peters & Strickland's measures of the tail of the similarity distribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Regions, feature
from ..registry import PAPER, metric
from ..similarity import similarity


def _check_weights(weights: Sequence[float]) -> None:
    values = np.asarray(weights, float)
    if values.ndim != 1 or not values.size or not (np.diff(values, append=0) <= 0).all():
        raise ValueError("must be a list of numbers that never rise and are not negative")


@feature
def _highest(regions: Regions, edge_sigma: float) -> float:
    """A user's labels can leave a frame with no region. It scores as if it had one."""
    return similarity(regions, edge_sigma).max(initial=0)


@feature
def _tail(regions: Regions, p: float, edge_sigma: float) -> tuple[float, NDArray[np.float64]]:
    """`np.percentile` of the similarities, and those above it from the top; no other is sorted."""
    v = similarity(regions, edge_sigma)
    below, fraction = divmod(p / 100 * (v.size - 1), 1)
    v = np.sort(np.partition(v, int(below))[int(below) :])
    v_p = v[0] + (v[min(1, v.size - 1)] - v[0]) * fraction
    return v_p, v[v.searchsorted(v_p, "right") :][::-1]


TAIL: dict[str, Any] = {"family": "complexity", "dims": ("scale",), "default": True}


@metric(
    "reciprocal of the number of target-like regions",
    higher_is="easier",
    reference=f"{PAPER}, eq. 39",
    **TAIL,
)
def m1(
    regions: Regions, z: float = 0.5, threshold: float | None = None, edge_sigma: float = 1.0
) -> float:
    """1 / the number of regions with v > z·v_max, or with v > `threshold` if that is given."""
    highest = _highest(regions, edge_sigma)
    level = z * highest if threshold is None else threshold
    count = np.count_nonzero(similarity(regions, edge_sigma) > level)
    return 1 / count if count and highest else np.nan


@metric(
    "relative length of the similarity tail",
    higher_is="easier",
    reference=f"{PAPER}, eq. 40",
    **TAIL,
)
def m2(regions: Regions, p: float = 95, edge_sigma: float = 1.0) -> float:
    """1 − v_p / v_max, with v_p the p-th percentile of v."""
    highest = _highest(regions, edge_sigma)
    return 1 - _tail(regions, p, edge_sigma)[0] / highest if highest else np.nan


@metric(
    "weighted length of the similarity tail",
    higher_is="easier",
    reference=f"{PAPER}, eq. 41",
    whole=("weights",),
    checks={"weights": _check_weights},
    **TAIL,
)
def m3(
    regions: Regions, p: float = 95, weights: Sequence[float] | None = None, edge_sigma: float = 1.0
) -> float:
    """Σ α_i (v_i − v_p) over the regions above v_p, from the top.

    choice: α_i ∝ 1/i, summing to 1. Given `weights` are used as they are, and later ranks weigh 0.
    """
    if not _highest(regions, edge_sigma):
        return np.nan
    v_p, above = _tail(regions, p, edge_sigma)
    excess = above - v_p
    if weights is None:
        alpha = 1 / np.arange(1, excess.size + 1)
        alpha /= alpha.sum()
    else:
        alpha = np.asarray(weights)[: excess.size]
    return (alpha * excess[: alpha.size]).sum()


@metric("highest target similarity", higher_is="easier", reference=f"{PAPER}, eq. 33", **TAIL)
def v_max(regions: Regions, edge_sigma: float = 1.0) -> float:
    """The largest v = hypot(contrast, edge strength) of any region."""
    return _highest(regions, edge_sigma) if regions.count else np.nan


@metric("number of regions", reference=f"{PAPER}, section 5", **TAIL)
def n_regions(regions: Regions) -> int:
    """How many regions the segmentation ends in."""
    return regions.count
