"""How each target's gray values compare with the distribution of the background's."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Frame, feature
from ...core.targets import targets
from ...kernels.survey.zones import BOX, OWN, RING
from .. import checks
from ..pixels import (
    LEVELS,
    Floats,
    average,
    gradient,
    histogram,
    level_entropy,
    quantize,
    ratio,
    values,
    x_log_x,
)
from ..registry import family, survey
from ..shapes import (
    Size,
    backdrop,
    background,
    count_below,
    describe,
    on_label,
    probe_sums,
    probes,
    prominence,
    shapes,
    target_moments,
    target_pixels,
)
from .contrast import halo_contrast, tir

distribution = family("distribution", dims=("target",))
BEARD = survey("Beard et al.")
FEATURES = {"gray": values, "edge": gradient}
MAX_BINS = 1024
Counts = NDArray[np.int64]


class Tallies(NamedTuple):
    """Each target's histogram without its empty entries, one target after another."""

    target: Counts
    code: Counts
    pixels: Counts
    starts: Counts
    area: Counts
    """Of each target."""

    @property
    def share(self) -> Floats:
        return self.pixels / self.area[self.target]

    def per_target(self, reduction: np.ufunc, entries: NDArray[Any]) -> NDArray[Any]:
        return reduction.reduceat(entries, self.starts)


def _tallies(target: Counts, codes: NDArray[Any], size: int) -> Tallies:
    keys, counts = np.unique(target * size + codes, return_counts=True)
    target, code = np.divmod(keys, size)
    starts = np.flatnonzero(np.diff(target, prepend=-1))
    return Tallies(target, code, counts, starts, np.add.reduceat(counts, starts))


def _ranks(frame: Frame, gray: NDArray[Any]) -> Counts:
    """The place of gray values among the histogram's."""
    distinct = histogram(frame).values
    if gray.dtype not in (np.uint8, np.uint16):
        return np.searchsorted(distinct, gray)
    table = np.empty(int(distinct[-1]) + 1, np.int64)
    table[distinct.astype(np.int64)] = np.arange(distinct.size)
    return table.take(gray)


@feature
def _target_gray(frame: Frame) -> NDArray[Any]:
    return frame.image.take(target_pixels(frame)[1])


@feature
def _target_tallies(frame: Frame) -> Tallies:
    ranks = _ranks(frame, _target_gray(frame))
    return _tallies(target_pixels(frame)[0], ranks, histogram(frame).values.size)


@feature
def _background_counts(frame: Frame) -> Counts:
    taken = on_label(frame) if frame.mask is None else on_label(frame) & frame.valid
    counts, ranks = histogram(frame).counts, _ranks(frame, frame.image[taken])
    return counts - np.bincount(ranks, minlength=counts.size)


@feature
def _background_below(frame: Frame) -> Floats:
    """The fraction of the background below each of the histogram's values, and then below ∞."""
    below = np.append(0, _background_counts(frame).cumsum())
    return ratio(below, below[-1])


@distribution("prominence of the target's contrast", "easier", BEARD, revision=2)
def gtp_contrast(frame: Frame) -> Floats:
    """The GTP of `target_contrast`, with the window as the mask."""
    return prominence(frame, halo_contrast, _probe_contrasts)


def _probe_contrasts(frame: Frame, size: Size) -> Floats:
    (own, area), (grown, count) = (probe_sums(frame, size, backdrop(frame), m) for m in (0, 1))
    return abs(own / area - ratio(grown - own, count - area))


@distribution("prominence of the target's brightest pixel", "easier", BEARD)
def gtp_brightest_pixel(frame: Frame) -> Floats:
    """The fraction of background pixels below the target's maximum."""
    peak = target_moments(frame, OWN).peak
    return _background_below(frame)[count_below(histogram(frame).values, peak)]


@distribution("entropy of the target's gray levels", "neither", BEARD, "bits")
def target_entropy(frame: Frame) -> Floats:
    """The entropy of q on T."""
    found = _tallies(target_pixels(frame)[0], quantize(frame, _target_gray(frame)), LEVELS)
    return 0 - found.per_target(np.add, x_log_x(found.share)) / np.log(2)


@distribution("standard deviation on the target", "neither", BEARD, "counts")
def target_std(frame: Frame) -> Floats:
    """The standard deviation of f on T."""
    return target_moments(frame, OWN).std


@distribution(
    "fraction of probes that outdo the targets",
    "harder",
    survey("Lahart"),
    dims=(),
    needs=("targets",),
    revision=2,
)
def clutter_area(frame: Frame) -> float:
    """The fraction of probes whose `tir` exceeds the median of the targets'.

    choice: magnitudes are compared and NaNs dropped. Probes have the targets' median height and
    width, rounded up.
    """
    own = abs(tir(frame))
    if np.isnan(own).all():
        return np.nan
    windows = probes(frame, checks.as_size(np.median(shapes(frame).sizes, axis=0)))
    box, ring = describe(frame, windows, BOX), describe(frame, windows, RING)
    rivals = abs(ratio(box.mean - ring.mean, ring.std))
    return average(rivals[~np.isnan(rivals)] > np.nanmedian(own))


def _listed(features: object) -> list[Any]:
    return list(features) if isinstance(features, list | tuple) else [features]


def _check_features(features: object) -> None:
    usable = [callable(f) or (isinstance(f, str) and f in FEATURES) for f in _listed(features)]
    if not (all(usable) and 1 <= len(usable) <= 6):
        raise ValueError('must be one to six of "gray", "edge" and functions from a frame to a map')


def _check_bins(bins: int) -> None:
    checks.count(bins)
    if bins > MAX_BINS:
        raise ValueError(f"must be at most {MAX_BINS}")


@distribution(
    "overlap of the target's and the background's histograms", "harder",
    survey("Carlson et al.", 30),
    whole=("features",), checks={"features": _check_features, "bins": _check_bins},
)  # fmt: skip
def distribution_overlap(
    frame: Frame, features: Sequence[Any] = ("gray",), bins: int = 32
) -> Floats:
    """Σ min(p_T, p_B), over joint histograms of the target and of the background.

    choice: `bins` equal bins over the pooled range of each of the `features`: "gray" (f), "edge"
    (e), or a function from the frame to a map. It is biased low for small targets.
    """
    if not background(frame).any():
        return np.full(len(targets(frame)), np.nan)
    if _listed(features) == ["gray"]:
        return _gray_overlap(frame, bins)
    maps = [FEATURES.get(name, name)(frame) for name in _listed(features)]
    return _joint_overlap(frame, np.stack(maps, axis=-1, dtype=float), bins)


def _gray_overlap(frame: Frame, bins: int) -> Floats:
    """From the histograms, so that no target needs another pass over the frame."""
    distinct, found = histogram(frame).values, _target_tallies(frame)
    first, last = np.flatnonzero(_background_counts(frame))[[0, -1]]
    low = distinct[np.minimum(found.per_target(np.minimum, found.code), first), None]
    high = distinct[np.maximum(found.per_target(np.maximum, found.code), last), None]
    cuts = np.searchsorted(distinct, low + np.arange(bins + 1) * ((high - low) / bins))
    cuts[:, -1] = distinct.size
    keys = found.target * distinct.size + found.code
    before = np.searchsorted(keys, cuts + distinct.size * np.arange(len(cuts))[:, None])
    own = np.diff(np.append(0, found.pixels.cumsum())[before]) / found.area[:, None]
    return np.minimum(own, np.diff(_background_below(frame)[cuts])).sum(axis=1)


def _joint_overlap(frame: Frame, points: Floats, bins: int) -> Floats:
    usable = np.asarray(np.isfinite(points).all(axis=-1))
    rest = points[usable & background(frame)]
    ends = rest.min(axis=0, initial=np.inf), rest.max(axis=0, initial=-np.inf)

    def shares(sample: Floats, ranges: tuple[Any, ...]) -> tuple[Counts, Floats]:
        inner = (np.linspace(low, high, bins + 1)[1:-1] for low, high in ranges)
        cells = [np.searchsorted(c, v, "right") for c, v in zip(inner, sample.T, strict=True)]
        keys, counts = np.unique(
            np.ravel_multi_index(cells, [bins] * len(cells)), return_counts=True
        )
        return keys, counts / len(sample)

    background_shares = cache(lambda ranges: shares(rest, ranges))
    result = np.full(len(targets(frame)), np.nan)
    for i, target in enumerate(targets(frame)):
        own = points[target.box][target.mask & usable[target.box]]
        if own.size and rest.size:
            pooled = np.vstack([own, *ends])
            ranges = tuple(zip(pooled.min(axis=0), pooled.max(axis=0), strict=True))
            (a, p), (b, q) = shares(own, ranges), background_shares(ranges)
            _, in_a, in_b = np.intersect1d(a, b, assume_unique=True, return_indices=True)
            result[i] = np.minimum(p[in_a], q[in_b]).sum()
    return result


@distribution("Kolmogorov-Smirnov statistic", "easier", BEARD)
def ks_statistic(frame: Frame) -> Floats:
    """The largest gap between the distribution functions of f on T and on the background."""
    found, below = _target_tallies(frame), _background_below(frame)
    area = found.area[found.target]
    upto = found.pixels.cumsum() - found.area.cumsum()[found.target] + area
    ahead, behind = (
        upto / area - below[found.code + 1],
        below[found.code] - (upto - found.pixels) / area,
    )
    return found.per_target(np.maximum, np.maximum(ahead, behind))


@distribution("ratio of target to background entropy", "easier", BEARD)
def entropy_ratio(frame: Frame) -> Floats:
    """`target_entropy` over the entropy of q on the background."""
    return ratio(target_entropy(frame), level_entropy(frame, _background_counts(frame)))
