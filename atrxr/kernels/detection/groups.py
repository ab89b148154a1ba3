"""The means of groups of ranks, from a fine histogram instead of by sorting."""

import numpy as np
from numpy import float32, int32

from ..forms import Float64s, Indices, Int32s
from ..jit import kernel
from ..simd import pointer

SHIFT = 15  # leaves 8 bits of a float32's fraction: each doubling of the distance has 256 bins
LINEAR = float32(2.0**-8)  # the distance within which bins stop getting narrower
FIRST = int(LINEAR.view(int32)) >> SHIFT
BATCH = 512


def group_means(values: Float64s, mean: float, spread: float, edges: Indices) -> Float64s:
    """Of `values` less their `mean`, were they sorted and cut at the ranks `edges`.

    `spread` is at least their standard deviation. Each counts as the mean of its bin, which is
    0.4% wide at most. Where bins hold single values, as far in the tails, that is exact.
    """
    farthest = float32(2 * np.sqrt(values.size) + 1)
    bins = np.zeros((2 * ((int(farthest.view(int32)) >> SHIFT) - FIRST + 1), 2))
    means = np.zeros(edges.size - 1)
    _group_means(values, mean, 1 / spread, edges, bins, np.empty(BATCH, int32), means)
    return means


@kernel
def _group_means(
    values: Float64s,
    mean: float,
    gain: float,
    edges: Indices,
    bins: Float64s,
    places: Int32s,
    means: Float64s,
) -> None:
    """A float's leading bits are its bin, which has a count and a sum."""
    half = len(bins) // 2
    for start in range(0, values.size, BATCH):
        these, count = pointer(values, start), min(BATCH, values.size - start)
        for i in range(count):
            score = float32((these[i] - mean) * gain)
            step: int = (int(float32(abs(score) + LINEAR).view(int32)) >> SHIFT) - FIRST
            step = max(min(step, half - 1), 0)
            places[i] = half - 1 - step if score < 0 else half + step
        for i in range(count):
            place = pointer(bins, 2 * places[i])
            place[0] += 1
            place[1] += these[i] - mean
    group, rank = 0, 0
    for at in range(len(bins)):
        end = rank + int(bins[at, 0])
        while rank < end:
            taken, size = min(end, edges[group + 1]) - rank, edges[group + 1] - edges[group]
            means[group] += bins[at, 1] / bins[at, 0] * (taken / size)
            rank += taken
            group += rank == edges[group + 1]
