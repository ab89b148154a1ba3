"""How well one metric's ranks agree with measured difficulty, and with its own when disturbed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..kernels.forms import Float64s, Indices
from .resampling import Resampling, count_scenes

FEWEST_FRAMES = 5
COLUMNS = {
    "rho": "Spearman correlation with measured difficulty, positive in the claimed direction",
    "low": "lower end of the interval of rho",
    "high": "upper end of the interval of rho",
    "shift_stability": "Spearman correlation with itself after a shift of 2 pixels",
    "noise_stability": "Spearman correlation with itself after noise of 1 gray level",
    "frames": "frames on which the metric and the difficulty are defined",
    "clips": "clips that those frames are in",
}


def agreement(
    versions: Float64s, difficulty: Float64s, clips: Indices, draws: Resampling, confidence: float
) -> Float64s:
    """The values of `COLUMNS` for a metric whose `versions` are plain, shifted and noisy."""
    value, once = versions[0], replace(draws, weights=draws.weights[:, :1])

    def correlations(other: Float64s, by: Resampling) -> Float64s:
        both = np.flatnonzero(~(np.isnan(value) | np.isnan(other)))
        if both.size < FEWEST_FRAMES:
            return np.array([np.nan])
        return by.correlations(both, value[both], other[both])

    rhos = correlations(difficulty, draws)
    shift, noise = (correlations(other, once)[0] for other in versions[1:])
    used = np.flatnonzero(~(np.isnan(value) | np.isnan(difficulty)))
    if draws.are_runs:
        ranks = (pd.Series(each[used]).rank().to_numpy() for each in (value, difficulty))
        draws = replace(draws, scenes=count_scenes(ranks))
    interval = draws.correlation_interval(rhos, draws.sizes(used), 1 - confidence)
    return np.array([rhos[0], *interval, shift, noise, used.size, np.unique(clips[used]).size])
