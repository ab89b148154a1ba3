"""Peters & Strickland's measures of the tail of the similarity distribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Regions
from ..registry import PAPER, metric
from ..similarity import ascending


def _check_weights(weights: Sequence[float]) -> None:
    values = np.asarray(weights, float)
    if values.ndim != 1 or not values.size or not (np.diff(values, append=0) <= 0).all():
        raise ValueError("must be a list of numbers that never rise and are not negative")


def _ascending(regions: Regions, edge_sigma: float) -> NDArray[np.float64]:
    """A user's labels can leave a frame with no region. It scores as if it had one."""
    return ascending(regions, edge_sigma) if regions.count else np.zeros(1)


def _percentile(v: NDArray[np.float64], p: float) -> float:
    """`np.percentile` of sorted values."""
    below, fraction = divmod(p / 100 * (v.size - 1), 1)
    low, high = v[int(below)], v[min(int(below) + 1, v.size - 1)]
    return low + (high - low) * fraction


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
    v = _ascending(regions, edge_sigma)
    count = v.size - v.searchsorted(z * v[-1] if threshold is None else threshold, "right")
    return 1 / count if count and v[-1] else np.nan


@metric(
    "relative length of the similarity tail",
    higher_is="easier",
    reference=f"{PAPER}, eq. 40",
    **TAIL,
)
def m2(regions: Regions, p: float = 95, edge_sigma: float = 1.0) -> float:
    """1 − v_p / v_max, with v_p the p-th percentile of v."""
    v = _ascending(regions, edge_sigma)
    return 1 - _percentile(v, p) / v[-1] if v[-1] else np.nan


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
    v = _ascending(regions, edge_sigma)
    v_p = _percentile(v, p)
    excess = v[v.searchsorted(v_p, "right") :][::-1] - v_p
    if weights is None:
        alpha = 1 / np.arange(1, excess.size + 1)
        alpha /= alpha.sum()
    else:
        alpha = np.asarray(weights)[: excess.size]
    return (alpha * excess[: alpha.size]).sum() if v[-1] else np.nan


@metric("highest target similarity", higher_is="easier", reference=f"{PAPER}, eq. 33", **TAIL)
def v_max(regions: Regions, edge_sigma: float = 1.0) -> float:
    """The largest v = hypot(contrast, edge strength) of any region."""
    return ascending(regions, edge_sigma)[-1] if regions.count else np.nan


@metric("number of regions", reference=f"{PAPER}, section 5", **TAIL)
def n_regions(regions: Regions) -> int:
    """How many regions the segmentation ends in."""
    return regions.count
