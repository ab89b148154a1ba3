"""Measures of a segmentation: Levine & Nazif's uniformity and contrast, and structural entropy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Regions, feature
from ...kernels.survey import adjacency
from .. import checks
from ..pixels import Floats, average, histogram, ratio, values
from ..registry import family, survey

region = family("region", dims=("scale",))
structure = family("region", dims=("scale",), checks={"bins": checks.count})
AUTHORS, GONZALEZ = "Levine & Nazif", "Gonzalez et al."
Columns = dict[str, NDArray[Any]]


def relative_contrast(a: Floats, b: Floats) -> Floats:
    return abs(ratio(a - b, a + b))


@feature
def moments(regions: Regions) -> tuple[Floats, ...]:
    """The area, mean and variance of each region."""
    return adjacency.region_moments(values(regions.frame), regions.labels, regions.count)


@feature
def borders(regions: Regions) -> adjacency.Borders:
    return adjacency.borders(regions.labels, regions.count)


@feature
def pair_contrasts(regions: Regions) -> Floats:
    mean, pairs = moments(regions)[1], borders(regions)
    return relative_contrast(mean.take(pairs.low), mean.take(pairs.high))


@feature
def _contrasts(regions: Regions) -> Floats:
    return adjacency.boundary_means(borders(regions), pair_contrasts(regions), regions.count)


@feature
def _nonuniformities(regions: Regions) -> Floats:
    (area, _, variance), found = moments(regions), histogram(regions.frame)
    span = found.span
    if 0 < area.sum() < found.counts.sum():
        span = np.ptp(values(regions.frame)[regions.labels > 0])
    return ratio(area * variance, area.sum() * span**2 / 2)


def _region_table(regions: Regions) -> Columns:
    area, mean, variance = moments(regions)
    return {
        "label": regions.names,
        "area": area.astype(np.int64),
        "mean": mean,
        "variance": variance,
        "region_nonuniformity": _nonuniformities(regions),
        "region_contrast": _contrasts(regions),
    }


def pair_columns(regions: Regions) -> Columns:
    pairs, names = borders(regions), regions.names
    return {"label": names[pairs.low], "other": names[pairs.high], "length": pairs.length}


def _pair_table(regions: Regions) -> Columns:
    return pair_columns(regions) | {"region_pair_contrast": pair_contrasts(regions)}


@region("non-uniformity within regions", "harder", survey(AUTHORS, 9), table=_region_table)
def region_nonuniformity(regions: Regions) -> float:
    """Of region j, u_j = A_j σ_j²/(A_G σ²max), with σ²max = (max − min)²/2 over all regions G.

    choice: the frame's value is Σu_j.

    erratum: printed as uniformity, but it grows with the variance. No variance exceeds
    (max − min)²/4; we keep the printed 2, so Σu_j ≤ 1/2.
    """
    return _nonuniformities(regions).sum() if regions.count else np.nan


@region("uniformity within regions", "easier", survey(AUTHORS, 9))
def region_uniformity(regions: Regions) -> float:
    """1 − Σu_j.

    choice: the whole formula.
    """
    return 1 - region_nonuniformity(regions)


@region("contrast between adjacent regions", "easier", survey(AUTHORS, 10), table=_pair_table)
def region_pair_contrast(regions: Regions) -> float:
    """Of two adjacent regions, C_ij = |μ_i − μ_j|/|μ_i + μ_j|.

    choice: the frame's value is the mean over pairs.
    """
    return average(pair_contrasts(regions))


@region(
    "contrast of a region with its neighbours", "easier", survey(AUTHORS, 11), table=_region_table
)
def region_contrast(regions: Regions) -> float:
    """Of region j, c_j = Σ a_ij C_ij, for a_ij the share of its outer boundary in region i.

    choice: the outer boundary is the distinct pixels of other regions that are 4-adjacent to j. The
    frame's value is the mean over regions.
    """
    return average(_contrasts(regions))


def _check_weight(weight: object) -> None:
    if not callable(weight):
        raise ValueError("must be a function from an array of areas to their weights")


@region(
    "weighted contrast of all regions", "easier", survey(AUTHORS, 12),
    whole=("weight",), checks={"weight": _check_weight},
)  # fmt: skip
def global_region_contrast(
    regions: Regions, weight: Callable[[Floats], Any] | None = None
) -> float:
    """Σ v_j c_j/Σ v_j.

    choice: the survey gives no weight curve, so v is the area, or `weight(areas)`.
    """
    area = moments(regions)[0]
    weights = area if weight is None else np.broadcast_to(weight(area.copy()), area.shape)
    return average(_contrasts(regions), weights)


@feature
def _structure(regions: Regions, bins: int) -> tuple[float, float, float]:
    """The structural variance, and the entropies within and between sets of related regions."""
    found, pairs = histogram(regions.frame), borders(regions)
    if not (found.span and regions.count):
        return np.nan, np.nan, np.nan
    scaled = bins * (moments(regions)[1] - found.values[0]) / found.span
    place = scaled.clip(0, bins - 1).astype(np.int64)
    n = np.bincount(place, minlength=bins)
    size, links, kinds = adjacency.related_sets(pairs, place)
    # Sets that agree in both counts are many, and are compared once.
    keys, repeats = np.unique(2 * links * (bins + 1) + kinds, return_counts=True)
    b, u = np.divmod(keys, bins + 1)
    between = repeats[:, None] * repeats * abs(u[:, None] - u) / (1 + abs(b[:, None] - b))
    return 1 - n.var() / n.mean() ** 2, np.mean(2 * links / size**2), between.sum() / size.size


@structure("structural variance", "harder", survey(GONZALEZ, 13))
def structural_variance(regions: Regions, bins: int = 8) -> float:
    """1 − var(n)/mean(n)², for n the number of regions in each bin, empty ones included.

    choice: a region's bin is that of its mean, among equal `bins` over the frame's range.

    erratum: the squared symbol must be the standard deviation, not the variance.
    """
    return _structure(regions, bins)[0]


@structure("entropy within sets of related regions", "harder", survey(GONZALEZ, 14))
def intraset_entropy(regions: Regions, bins: int = 8) -> float:
    """(1/D) Σ b_i/|S_i|², over the D connected sets S_i, each with b_i ordered related pairs.

    choice: two regions are related if they are 4-adjacent and their bins at most 1 apart.

    erratum: the N_D after each Σ, here and in equation 15, is its upper limit and not a factor.
    """
    return _structure(regions, bins)[1]


@structure("entropy between sets of related regions", "harder", survey(GONZALEZ, 15))
def interset_entropy(regions: Regions, bins: int = 8) -> float:
    """(1/D) ΣΣ |u_i − u_j|/(1 + |b_i − b_j|), for u_i the number of distinct bins in S_i."""
    return _structure(regions, bins)[2]


@structure("structural entropy", "harder", survey(GONZALEZ, 16))
def structural_entropy(regions: Regions, bins: int = 8) -> float:
    """`structural_variance` + `intraset_entropy` + `interset_entropy`."""
    return sum(_structure(regions, bins))
