"""Global measures of a frame's gray levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Frame
from ...kernels.survey.histograms import power_sums, tally
from ...kernels.survey.neighbourhoods import rms_information, squared_residue, standard_scores
from .. import checks
from ..pixels import (
    Floats,
    average,
    histogram,
    level_entropy,
    levels,
    padded,
    plane_mean,
    ratio,
    values,
    x_log_x,
)
from ..registry import family, survey

gray = family("gray")
DOTS = "Winkler & Vattdrodt"
ACROSS, DOWN = (np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])


def _spread(found: NDArray[Any], counts: NDArray[Any]) -> float:
    found = found - found[counts.argmax()]
    return np.sqrt(average((found - average(found, counts)) ** 2, counts))


@gray("standard deviation of the gray values", "easier", survey(), "counts")
def gray_std(frame: Frame) -> float:
    """std(f). The direction reads it as contrast; read as clutter, higher is harder."""
    return _spread(histogram(frame).values, histogram(frame).counts)


@gray("entropy of the gray levels", "easier", survey(), "bits")
def gray_entropy(frame: Frame) -> float:
    """The entropy of q, with the same two readings as `gray_std`."""
    return level_entropy(frame, histogram(frame).counts)


def _residues(frame: Frame) -> Floats:
    squared_residue(padded(frame), out := np.empty(frame.image.shape))
    return out


def _uniformities(frame: Frame) -> Floats:
    return -_residues(frame)


@gray("gray-level uniformity", "easier", survey("Bhanu", 1), "counts^2", map=_uniformities)
def gray_uniformity(frame: Frame) -> float:
    """−Σ (f − its 3×3 mean)²; 0 for a flat frame."""
    count, total, _ = power_sums(_residues(frame))
    return 0 - total if count else np.nan


def _snr(frame: Frame, window: Sequence[int] = (21, 31), hole: Sequence[int] = (7, 11)) -> Floats:
    outer, inner, found = checks.as_size(window), checks.as_size(hole), histogram(frame)
    if outer == inner or np.less(outer, inner).any():
        raise ValueError(f"snr_in_hole {inner} must lie inside snr_in_window {outer}")
    return standard_scores(values(frame), found.typical, found.span, outer, inner)


@gray(
    "highest input signal-to-noise ratio", "easier", survey("Burton & Benning", 2), map=_snr,
    whole=("window", "hole"), checks={"window": checks.odd_size, "hole": checks.odd_size},
)  # fmt: skip
def snr_in(frame: Frame, window: Sequence[int] = (21, 31), hole: Sequence[int] = (7, 11)) -> float:
    """|f − μ|/σ, with μ and σ from a centred `window` less a target-sized `hole`.

    choice: the printed 20×30 window has no centre, so ours is 21×31. It is clipped to the frame's
    data. The frame's value is the largest of the map.
    """
    return np.fmax.reduce(_snr(frame, window, hole), axis=None)


@gray("log of the number of arrangements", "harder", survey(DOTS, 3), "nats")
def log_arrangements(frame: Frame) -> float:
    """ln(N!/∏N_k!), where pixel k holds N_k = f dots and N = Σf. NaN if any f < 0.

    erratum: the print drops the lower factorial.
    """
    from scipy.special import gammaln

    dots, counts, _ = histogram(frame)
    if dots[0] < 0:
        return np.nan
    return gammaln((dots * counts).sum() + 1) - (gammaln(dots + 1) * counts).sum()


@gray("conspicuousness", "easier", survey(DOTS, 4), checks={"q": checks.positive})
def conspicuousness(frame: Frame, q: float | None = None) -> float:
    """(1/Q) Σ N_k ln(Z·N_k/Q), with Q = N unless `q` is given. NaN if any f < 0.

    erratum: the print lacks the factor N_k, without which equations 5 and 6 do not follow.
    """
    dots, counts, mean = histogram(frame)
    unit = mean if q is None else q / counts.sum()
    return average(x_log_x(dots / unit), counts) if dots[0] >= 0 and unit else np.nan


@gray("conspicuousness C1", "easier", survey(DOTS, 5))
def conspicuousness_c1(frame: Frame) -> float:
    """`conspicuousness` with Q = N: 0 if flat, ln Z for one lit pixel, whatever the gain."""
    return conspicuousness(frame)


@gray("conspicuousness C2", "easier", survey(DOTS, 6), "counts")
def conspicuousness_c2(frame: Frame) -> float:
    """`conspicuousness` with Q = Z: mean(f ln f)."""
    return conspicuousness(frame, histogram(frame).counts.sum())


def _local_c2(frame: Frame) -> Floats:
    out = np.empty(frame.image.shape)
    if histogram(frame).values[0] < 0:
        return np.full_like(out, np.nan)
    rms_information(padded(frame), out)
    return out


@gray("local conspicuousness C2", "easier", survey(DOTS, 7), "counts", map=_local_c2)
def conspicuousness_c2_local(frame: Frame) -> float:
    """mean(N′ ln N′), for N′ the RMS difference from the 8 neighbours. NaN if any f < 0.

    erratum: the inner sum runs over the neighbours, not all Z cells. And the value can be negative,
    or zero on a frame that is not uniform, since x ln x < 0 below 1.
    """
    return plane_mean(_local_c2(frame))


@gray("spread along the co-occurrence diagonal", "harder", survey("Haller"), "levels")
def cooccurrence_diagonal_spread(frame: Frame) -> float:
    """The standard deviation of level i under the weights M_ii.

    choice: the spread along the diagonal, that is, over how many levels the uniform areas range.
    `cooccurrence_spread` is the spread across it.
    """
    q, equal = levels(frame), np.zeros(frame.image.shape, np.uint8)
    for a, b in ACROSS, DOWN:
        equal[a] += (q[a] == q[b]) & frame.valid[a] & frame.valid[b]
    counts = tally(q, equal)
    return _spread(np.arange(counts.size), counts)


@gray("busyness", "harder", survey("Weszka & Rosenfeld", 20), checks={"threshold": checks.number})
def busyness(frame: Frame, threshold: float | None = None) -> float:
    """Half the fraction of 4-neighbour pairs that f ≥ `threshold` splits: 0.5 for a chessboard.

    choice: the threshold is mean(f) unless given.
    """
    high = values(frame) >= (histogram(frame).mean if threshold is None else threshold)
    split = pairs = 0
    for a, b in ACROSS, DOWN:
        both = frame.valid[a] & frame.valid[b]
        split += int(np.count_nonzero((high[a] != high[b]) & both))
        pairs += int(np.count_nonzero(both))
    return ratio(split, 2 * pairs)
