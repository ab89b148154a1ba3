"""From the measures of targets, and which were found, to log odds that can be believed."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from ..evaluation.resampling import Resampling
from .envelope_measures import MEASURES
from .plain import Data, Flags, Floats, Linear, Trees, Whole, numbers

if TYPE_CHECKING:
    from sklearn.ensemble import ExtraTreesRegressor

FOLDS, TREES, LEAF_TARGETS = 5, 64, 5
MOST_PER_TREE = 5000  # targets, which bounds the time of a fit and the size of a file
SURE = 0.01  # the trees' shares are kept this far from 0 and 1
MARGIN = 0.1  # by which a measure may leave the range that was seen, as a part of that range
RANKS, BANDS = 1000, 10
SKILL = {
    "found_auc": "area under the ROC of the chance that a target is found",
    "found_auc_low": "lower end of its 95% interval",
    "found_auc_high": "upper end of its 95% interval",
    "found_calibration_error": "mean gap between chance and share found, in ten equal bands",
}


@dataclass(frozen=True, eq=False)
class Odds:
    """A forest, the line that turns its share into log odds, and the range that it has seen."""

    trees: Trees
    line: Linear
    seen: Floats

    @classmethod
    def fit(
        cls, measures: Floats, found: Flags, clips: Whole, seed: int
    ) -> tuple[Self, Floats, Floats]:
        """Also return each target's share and log odds, by fits that left its clip out."""
        from sklearn.model_selection import GroupKFold

        rows = _compressed(measures)
        splitter = GroupKFold(min(FOLDS, np.unique(clips).size))
        folds = list(splitter.split(rows, groups=clips))
        shares, held_out = np.empty(len(rows)), np.empty(len(rows))
        for fitted, left in folds:
            shares[left] = _forest(rows[fitted], found[fitted], seed).predict(rows[left])
        raw = _raw_odds(shares)
        for fitted, left in folds:
            held_out[left] = _line(raw[fitted], found[fitted])(raw[left])
        trees = Trees.of(_forest(rows, found, seed))
        seen = np.array([rows.min(0), rows.max(0)], float)
        return cls(trees, _line(raw, found), seen), shares, held_out

    def __call__(self, measures: Floats) -> Floats:
        return self.line(_raw_odds(self.trees(_compressed(measures))))

    def is_unfamiliar(self, measures: Floats) -> Flags:
        (low, high), rows = self.seen, _compressed(measures)
        margin = MARGIN * np.maximum(high - low, 1)
        return np.asarray(((rows < low - margin) | (rows > high + margin)).any(axis=1))

    def to_data(self) -> Data:
        parts = {"trees": self.trees.to_data(), "line": self.line.to_data()}
        return parts | {"seen": self.seen.tolist()}

    @classmethod
    def from_data(cls, data: Data) -> Self:
        trees = Trees.from_data(data["trees"], len(MEASURES))
        line = Linear.from_data(data["line"], 1)
        return cls(trees, line, numbers(data, "seen", 2, len(MEASURES)))


def _compressed(measures: Floats) -> NDArray[np.float32]:
    """The trees cut at random within a range, which long tails would waste."""
    return np.arcsinh(measures, dtype=float).astype(np.float32)


def _forest(rows: NDArray[np.float32], found: Flags, seed: int) -> "ExtraTreesRegressor":
    from sklearn.ensemble import ExtraTreesRegressor

    are_many = len(rows) > 1.25 * MOST_PER_TREE
    return ExtraTreesRegressor(
        TREES,
        min_samples_leaf=LEAF_TARGETS,
        max_features=0.4,
        bootstrap=are_many,
        max_samples=MOST_PER_TREE if are_many else None,
        random_state=seed,
    ).fit(rows, found)


def _raw_odds(shares: Floats) -> Floats:
    return logit(np.clip(shares, SURE, 1 - SURE))[:, None]


def _line(raw: Floats, found: Flags) -> Linear:
    """Platt's scaling, with a target of each kind added. It is flat if the trees know nothing."""
    from sklearn.linear_model import LogisticRegression

    raw, found = np.append(raw, [[raw.mean()]] * 2, axis=0), np.append(found, [False, True])
    line = Linear.of(LogisticRegression().fit(raw, found))
    return line if line.weights[0] > 0 else Linear(np.zeros(1), float(logit(found.mean())))


def skill_of(shares: Floats, odds: Floats, found: Flags, draws: Resampling) -> dict[str, float]:
    """The figures of `SKILL`, from the shares and log odds that were held out."""
    rows = np.arange(odds.size)
    ranks = np.searchsorted(np.sort(shares), shares) * RANKS // odds.size
    hits, misses = (draws.totals(rows[kind], ranks[kind], RANKS) for kind in (found, ~found))
    with np.errstate(invalid="ignore"):
        areas = (hits * (misses.cumsum(0) - misses / 2)).sum(0) / (hits.sum(0) * misses.sum(0))
    rarer = found if found.mean() < 0.5 else ~found
    low, high = draws.estimate(areas, draws.sizes(rows[rarer])).share_interval()
    gaps = np.bincount(ranks * BANDS // RANKS, found - expit(odds))
    figures = areas[0], np.nan_to_num(low), np.nan_to_num(high, nan=1), abs(gaps).sum() / odds.size
    return dict(zip(SKILL, map(float, figures), strict=True))


def doubts_of(odds: Floats, found: Flags, clips: Whole) -> Floats:
    """The variance of the log odds that a clip's targets share, and that of the fit's own level.

    Both come from how far each clip's hits stray from their held-out chances.
    """
    chance = expit(odds)
    strays, weights = np.bincount(clips, found - chance), np.bincount(clips, chance * (1 - chance))
    of_clip = max(strays @ strays - weights.sum(), 0) / (weights @ weights)
    of_level = (of_clip * (weights @ weights) + weights.sum()) / weights.sum() ** 2
    return np.array([of_clip, of_level])
