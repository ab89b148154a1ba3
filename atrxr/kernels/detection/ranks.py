"""Spearman's correlation of samples that are repeated, as a bootstrap repeats them."""

import numpy as np

from ..forms import Float64s, Indices, Int32s
from ..jit import helper, kernel


def spearman(a: Float64s, b: Float64s, clip: Indices, repeats: Int32s) -> Float64s:
    """The rank correlation for each row of `repeats`, which says how often each clip is taken.

    Ties share their mean rank. The result is NaN where `a` or `b` has only one value.
    """
    places = (np.unique(values, return_inverse=True)[1] for values in (a, b))
    return _spearman(*places, clip, repeats)


@kernel
def _spearman(a: Indices, b: Indices, clip: Indices, repeats: Int32s) -> Float64s:
    result = np.empty(len(repeats))
    for draw in range(len(repeats)):
        weight = repeats[draw][clip]
        rank_a, rank_b = _centred_ranks(a, weight), _centred_ranks(b, weight)
        aa = ab = bb = 0.0
        for i in range(len(clip)):
            x, y = rank_a[a[i]], rank_b[b[i]]
            aa, ab, bb = aa + weight[i] * x * x, ab + weight[i] * x * y, bb + weight[i] * y * y
        result[draw] = ab / np.sqrt(aa * bb)
    return result


@helper
def _centred_ranks(places: Indices, weight: Int32s) -> Float64s:
    """The rank of each distinct value, less the mean rank."""
    ranks = np.zeros(len(places))
    for i in range(len(places)):
        ranks[places[i]] += weight[i]
    below = -weight.sum() / 2
    for i in range(len(ranks)):
        ranks[i], below = below + ranks[i] / 2, below + ranks[i]
    return ranks
