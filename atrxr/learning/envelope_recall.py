"""Recalls from log odds: that to expect on a set, and that of a set on the terms of another."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

from ..evaluation.resampling import ALPHA, Estimate, Resampling
from .plain import Flags, Floats, Whole

STEP = 0.05  # of the log odds, between the kinds of target that are counted apart
FARTHEST = 30.0  # that log odds are shifted


def expected(odds: Floats, clips: Whole, doubts: Floats, unfamiliar: Flags) -> Floats:
    """The recall to expect, and the ends of its interval.

    Targets fall by chance, a clip's stray together, and the fit's level is in doubt. Of those that
    are unfamiliar, all may be missed or all found.
    """
    if not odds.size:
        return np.full(3, np.nan)
    chance, ends = expit(odds), np.zeros(2)
    if (known := chance[~unfamiliar]).size:
        weights = np.bincount(clips[~unfamiliar], known * (1 - known))
        variance = weights.sum() + doubts @ [weights @ weights, weights.sum() ** 2]
        share = known.mean()
        reach = ndtri(1 - ALPHA / 2) * np.sqrt(variance) / (known.size * share * (1 - share))
        ends = known.size * expit(logit(share) + np.array([-reach, reach]))
    return np.array([chance.sum(), ends[0], ends[1] + unfamiliar.sum()]) / odds.size


def adjusted(odds: Floats, found: Flags, draws: Resampling, standard: Floats) -> Estimate:
    """The recall on targets of the `standard` log odds, of a detector that `found` these.

    The detector is taken to differ from the envelope by one shift of all log odds: that which
    gives its hits.
    """
    rows = np.arange(odds.size)
    steps, kinds = np.unique(np.round(odds / STEP), return_inverse=True)
    counts = draws.totals(rows, kinds, steps.size)
    hits = np.clip(draws.total(draws.sizes(rows[found])), 0.5, counts.sum(0) - 0.5)
    shift, reach = np.zeros(hits.size), FARTHEST
    while (reach := reach / 2) > 1e-5:
        shift += reach * np.sign(hits - (counts * expit(STEP * steps[:, None] + shift)).sum(0))
    estimate = draws.estimate(expit(standard[:, None] + shift).mean(0), draws.sizes(rows))
    # Resamples agree where nothing was missed, but tell no more than independent targets would.
    own, others = expit(odds + shift[0]), expit(standard + shift[0])
    least = (others * (1 - others)).mean() / np.sqrt(own @ (1 - own))
    return estimate._replace(error=np.maximum(estimate.error, least))


def difference(one: Estimate, other: Estimate) -> Estimate:
    """Between independent estimates."""
    return one._replace(
        value=one.value - other.value,
        bias=one.bias - other.bias,
        error=np.hypot(one.error, other.error),
        freedom=min(one.freedom, other.freedom),
    )


def overlap(one: NDArray[np.intp], other: NDArray[np.intp]) -> float:
    """The part that two sets have in common, from the cell of each of their targets."""
    cells = max(one.max(), other.max()) + 1
    shares = [np.bincount(each, minlength=cells) / each.size for each in (one, other)]
    return float(np.minimum(*shares).sum())
