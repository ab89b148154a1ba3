"""How well one metric's ranks agree with measured difficulty, and with its own when disturbed."""

import numpy as np
from numpy.typing import NDArray

from ..kernels.detection.ranks import spearman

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
    versions: NDArray[np.float64],
    difficulty: NDArray[np.float64],
    clips: NDArray[np.intp],
    draws: NDArray[np.int32],
    confidence: float,
) -> NDArray[np.float64]:
    """The values of `COLUMNS` for a metric whose `versions` are plain, shifted and noisy."""
    value, once = versions[0], np.ones_like(draws[:1])

    def correlations(other: NDArray[np.float64], repeats: NDArray[np.int32]) -> NDArray[np.float64]:
        both = ~(np.isnan(value) | np.isnan(other))
        if both.sum() < FEWEST_FRAMES:
            return np.full(len(repeats), np.nan)
        return spearman(value[both], other[both], clips[both], repeats)

    rho, shift, noise = (correlations(other, once)[0] for other in (difficulty, *versions[1:]))
    used = clips[~(np.isnan(value) | np.isnan(difficulty))]
    drawn, count = correlations(difficulty, draws), np.unique(used).size
    interval = np.full(2, np.nan)
    if count > 1 and not np.isnan(drawn).all():
        interval = np.nanquantile(drawn, [(1 - confidence) / 2, (1 + confidence) / 2])
    return np.array([rho, *interval, shift, noise, used.size, count])
