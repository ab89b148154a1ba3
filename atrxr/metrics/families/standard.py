"""Clutter and contrast measures that became standard after the survey."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Frame, Regions, feature
from ...kernels.survey.histograms import cell_variances
from ...kernels.survey.probes import squared_similarities
from ...kernels.survey.zones import OWN, RING, Moments
from .. import checks
from ..pixels import Floats, as_floats, average, clear_edges, has_gradient, histogram, ratio, values
from ..registry import family
from ..shapes import by_size, describe, probes, shapes, target_moments
from .contrast import step

celled = family(
    "standard", dims=("scale",), accepts=("targets",), checks={"side": checks.count}, revision=2
)
each = family("standard", dims=("target",))
SMALL_TARGETS = "common usage in infrared small-target detection"
ACQUISITION = "common usage in target acquisition modelling"


def _side(regions: Regions, side: int | None) -> int:
    if side is None and shapes(regions.frame).boxes.size:
        return 2 * int(np.ceil(np.median(shapes(regions.frame).sizes.max(axis=1))))
    return side or 2 * regions.scale


def _cell_counts(mask: NDArray[np.bool_], side: int) -> NDArray[Any]:
    rows, columns = mask.shape[0] // side, mask.shape[1] // side
    bands = mask[: rows * side, : columns * side].reshape(rows, side, columns * side)
    return bands.sum(axis=1, dtype=np.uint16).reshape(rows, columns, side) @ np.ones(side)


@celled("Schmieder-Weathersby clutter", "harder", "Schmieder & Weathersby (1983)", "counts")
def schmieder_weathersby(regions: Regions, side: int | None = None) -> float:
    """The root of the mean of the cells' variances.

    choice: cells are squares from the frame's corner, and count only if they are mostly on data.
    Their `side` is twice the median of the targets' longer sides, rounded up; in a frame without
    targets it is twice the scale.
    """
    return np.sqrt(average(cell_variances(values(regions.frame), _side(regions, side))))


@celled("probability of edge", "harder", ACQUISITION, "pixels")
def probability_of_edge(regions: Regions, side: int | None = None) -> float:
    """The RMS of the number of pixels of E′ in each of the cells of `schmieder_weathersby`.

    choice: a cell that is partly without data counts as if the rest were like its other pixels.
    """
    frame, side = regions.frame, _side(regions, side)
    counts = _cell_counts(clear_edges(frame), side)
    if frame.mask is not None:
        known = _cell_counts(has_gradient(frame), side) / side**2
        counts = counts[known > 0.5] / known[known > 0.5]
    return np.sqrt(average(counts**2))


def _scr(own: Moments, ring: Moments) -> Floats:
    return ratio(abs(own.mean - ring.mean), ring.std)


@feature
def _filtered(frame: Frame) -> tuple[Moments, Moments]:
    image = frame.inputs["filtered"]
    plane = as_floats(image, np.isfinite(image))
    return describe(frame, shapes(frame), OWN, plane), describe(frame, shapes(frame), RING, plane)


@each("signal-to-clutter ratio", "easier", SMALL_TARGETS)
def scr(frame: Frame) -> Floats:
    """|mean on T − μ_B|/σ_B."""
    return _scr(target_moments(frame, OWN), target_moments(frame, RING))


@each("gain in signal-to-clutter ratio", "easier", SMALL_TARGETS, needs=("filtered",))
def scr_gain(frame: Frame) -> Floats:
    """`scr` in the `filtered` frame over `scr` in the frame."""
    return ratio(_scr(*_filtered(frame)), scr(frame))


@each("background suppression factor", "easier", SMALL_TARGETS, needs=("filtered",))
def background_suppression(frame: Frame) -> Floats:
    """σ_B in the frame over σ_B in the `filtered` frame."""
    return ratio(target_moments(frame, RING).std, _filtered(frame)[1].std)


@each("root-sum-square contrast", "easier", ACQUISITION, "counts", revision=2)
def rss_contrast(frame: Frame) -> Floats:
    """sqrt(Δ² + σ_T²), with μ_T and σ_T taken on T and not in its box."""
    delta, inside, _ = step(frame, OWN)
    return np.hypot(delta, inside)


@each(
    "Doyle contrast", "easier", ACQUISITION, "counts", checks={"k": checks.not_negative}, revision=2
)
def doyle_contrast(frame: Frame, k: float = 1.0) -> Floats:
    """sqrt(Δ² + k(σ_T − σ_B)²), with μ_T and σ_T taken on T and not in its box."""
    delta, inside, around = step(frame, OWN)
    return np.sqrt(delta**2 + k * (inside - around) ** 2)


@each("structural similarity of the background to the target", "harder", ACQUISITION, revision=2)
def target_structure_similarity(frame: Frame) -> Floats:
    """The RMS, over the probes, of the SSIM between the probe and the target's box.

    choice: one SSIM for the whole box, with the constants (0.01 R)² and (0.03 R)². R is 255 for
    8-bit frames, and else the frame's own range. A probe's pixels without data take the nearest
    valid value.
    """
    span = 255 if frame.image.dtype == np.uint8 else histogram(frame).span or np.nan
    plane = values(frame) if frame.mask is None else frame.filled.astype(np.float64, order="C")
    flat = [frame.image.shape[1], 1]
    owns, result = shapes(frame).boxes[:, :2] @ flat, np.empty(len(shapes(frame).boxes))
    for size, numbers in by_size(frame).items():
        corners = probes(frame, size).boxes[:, :2] @ flat
        offsets = flat @ np.indices(size).reshape(2, -1)
        alike: dict[bytes, list[int]] = {}  # by the pixels of their boxes that have data
        for i, known in zip(numbers, frame.valid.take(owns[numbers, None] + offsets), strict=True):
            alike.setdefault(known.tobytes(), []).append(i)
        for key, same in alike.items():
            used = offsets[np.frombuffer(key, bool)]
            sums = squared_similarities(plane, owns[same], corners, used, span)
            result[same] = np.sqrt(ratio(sums, corners.size))
    return result
