"""Fitting one kind of model in each fold. The final model is the mean of those of the folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import rankdata

from .plain import REACH, Bounded, Floats, Likeness, Linear, Trees, Whole

Numbers = NDArray[np.floating]
Kind = TypeVar("Kind", Trees, Bounded, Likeness, Linear)
FOLDS = 5
LEAF_ROWS, MOST_LEAVES = 5, 800
LEAVES_IN_A_FOLD = 8000  # which bounds the size of a model and the time to predict
EXAMPLES, STIFFNESS = 256, 0.5  # of a kernel regression
LUCK = 0.1  # the lead in correlation, times the root of the clips, that multiplies a weight by e


@dataclass(frozen=True)
class Fitted(Generic[Kind]):
    without: list[Kind]
    """For each fold, the model that has not seen it."""
    final: Kind
    importances: Sequence[Floats] = ()
    """Of the features, in each fold's forest."""


class Rows(NamedTuple):
    """What a model is fitted on."""

    features: Numbers
    outputs: Numbers
    folds: Whole
    weights: Numbers

    @classmethod
    def of(cls, features: Numbers, outputs: Numbers, folds: Whole) -> Self:
        return cls(features, outputs, folds, np.ones(len(folds)))

    def without_each(self, folds: int) -> Iterator[tuple[Numbers, Numbers, Numbers]]:
        """Features, outputs and weights. A fold that holds every row has only itself to go by."""
        for fold in range(folds):
            kept = others if (others := self.folds != fold).any() else slice(None)
            yield self.features[kept], self.outputs[kept], self.weights[kept]


def folds_of(clips: Whole, seed: int) -> Whole:
    """Whole clips in folds of about equal size."""
    sizes = np.bincount(clips)
    order = np.random.default_rng(seed).permutation(sizes.size)
    folds, filled = np.empty_like(order), np.zeros(min(FOLDS, sizes.size))
    for clip in order[np.argsort(-(sizes[order] // max(clips.size // 20, 1)), kind="stable")]:
        folds[clip] = filled.argmin()
        filled[folds[clip]] += sizes[clip]
    return folds[clips]


def sampled(
    features: list[Numbers],
    outputs: list[Numbers],
    folds: Whole,
    interest: Numbers,
    most: int,
    seed: int,
) -> Rows:
    """About `most` of the frames' rows: more of the interesting ones, which weigh less."""
    odds = interest + interest.mean() + 1e-12
    chance = np.minimum(odds * most / odds.sum(), 1)
    chance[:] = 1 if chance.size <= most else chance
    kept = np.random.default_rng(seed).random(chance.size) < chance
    counts = [len(each) for each in features]
    parts = zip(features, np.split(kept, np.cumsum(counts)[:-1]), strict=True)
    return Rows(
        np.concatenate([each[own] for each, own in parts]),
        np.concatenate(outputs)[kept],
        np.repeat(folds, counts)[kept],
        1 / chance[kept],
    )


def forest(rows: Rows, folds: int, seed: int, emphasis: float | Floats = 1) -> Fitted[Trees]:
    """Extra trees. `emphasis` says how much each output counts in choosing the cuts.

    A fold's own forest stands alone, so it has twice the trees that it gives the final one.
    """
    from sklearn.ensemble import ExtraTreesRegressor

    leaves = np.clip(len(rows.folds) // (2 * LEAF_ROWS), 2, MOST_LEAVES)
    count = int(np.clip(LEAVES_IN_A_FOLD // leaves, 10, 40))
    grown = [
        ExtraTreesRegressor(
            2 * count, min_samples_leaf=LEAF_ROWS, max_leaf_nodes=MOST_LEAVES, max_features=0.2,
            random_state=seed + fold, n_jobs=-1,
        ).fit(features, outputs * emphasis, weights)
        for fold, (features, outputs, weights) in enumerate(rows.without_each(folds))
    ]  # fmt: skip
    given = [tree for each in grown for tree in each.estimators_[:count]]
    return Fitted(
        [Trees.summing(each.estimators_, 0.5 / (count * emphasis)) for each in grown],
        Trees.summing(given, 1 / (len(given) * emphasis)).rounded(),
        [np.fmax(each.feature_importances_, 0) for each in grown],  # rounding may go below
    )


def ridge(rows: Rows, folds: int, penalty: float) -> Fitted[Bounded]:
    """Ridge regression, with this `penalty` for each row."""
    from sklearn.linear_model import Ridge

    scaled, mean, scale, bounds = _standardized(rows)
    lines = [
        Linear.of(Ridge(1 + len(outputs) * penalty).fit(features, outputs), mean, scale)
        for features, outputs, _ in scaled.without_each(folds)
    ]
    return _bounded(lines, bounds)


def logistic(rows: Rows, folds: int, free: int) -> Fitted[Bounded]:
    """Logistic regression, held back in all but the feature `free`, on which it falls back."""
    from sklearn.linear_model import LogisticRegression

    scaled, mean, scale, bounds = _standardized(rows)
    scaled.features[:, free] *= 10
    scale[free], bounds[:, free] = scale[free] / 10, (-10, 10)
    lines = []
    for features, outputs, weights in scaled.without_each(folds):
        # One row of each outcome at the mean keeps the odds finite where all are alike.
        both = np.pad(features, ((0, 2), (0, 0))), np.append(outputs > 0.5, [False, True])
        model = LogisticRegression(C=0.02, solver="newton-cholesky")
        lines.append(Linear.of(model.fit(*both, np.append(weights, [0.5, 0.5])), mean, scale))
    return _bounded(lines, bounds)


def kernel_ridge(rows: Rows, seed: int, importances: Sequence[Floats]) -> Fitted[Likeness]:
    """Kernel regression on some of the rows, which are alike if their important features are.

    `importances` are those of each fold's forest.
    """
    scaled, mean, scale, _ = _standardized(rows)
    chosen = np.random.default_rng(seed).permutation(len(rows.folds))[:EXAMPLES]
    examples = scaled.features[chosen].astype(float).round(1)

    def fitted(features: Numbers, outputs: Numbers, importance: Floats) -> Likeness:
        emphasis = np.sqrt(importance / (importance.sum() + 1e-12)).round(4) / 2
        blank = Likeness(mean, scale, emphasis, examples, Linear(np.empty(0), 0))
        basis, mutual = blank.basis(features), blank.basis(examples * scale + mean)
        normal = basis.T @ basis + STIFFNESS * mutual + 1e-3 * np.eye(len(examples))
        weights = np.linalg.solve(normal, basis.T @ (outputs - outputs.mean()))
        return replace(blank, line=Linear(weights, float(outputs.mean())))

    folds = zip(rows.without_each(len(importances)), importances, strict=True)
    without = [fitted(features, outputs, own) for (features, outputs, _), own in folds]
    return Fitted(without, fitted(rows.features, rows.outputs, np.mean(importances, axis=0)))


def _standardized(rows: Rows) -> tuple[Rows, Floats, Floats, Floats]:
    mean, scale = rows.features.mean(axis=0, dtype=float), rows.features.std(axis=0, dtype=float)
    bounds, scale = mean + np.outer([-REACH, REACH], scale), scale + 1e-3
    return rows._replace(features=(rows.features.clip(*bounds) - mean) / scale), mean, scale, bounds


def _bounded(lines: list[Linear], bounds: Floats) -> Fitted[Bounded]:
    return Fitted([Bounded(line, bounds) for line in lines], Bounded(_mean(lines), bounds))


def _mean(lines: list[Linear]) -> Linear:
    weights = np.mean([line.weights for line in lines], axis=0)
    return Linear(weights, float(np.mean([line.intercept for line in lines])))


def slope(values: Floats, outcome: Floats) -> Linear:
    """The line of least squares, or a level one if that would fall."""
    centred = values - values.mean()
    rise = max(centred @ outcome / (centred @ centred + 1e-12), 0)
    return Linear(np.array([rise]), float(outcome.mean() - rise * values.mean()))


def blend(
    opinions: Floats, outcome: Floats, folds: Whole, mixes: Floats, clips: int
) -> tuple[Floats, Floats]:
    """Weights for the opinions, and each frame's blend by weights from the other folds.

    Each row of `mixes` is a choice, with a share for each opinion. The one that follows the outcome
    best gets most of the weight, and the more so the more clips there are.
    """
    choices = opinions @ mixes.T
    scale = np.where(np.ptp(choices, axis=0) > 1e-9, choices.std(axis=0), np.inf)

    def weights(kept: NDArray[np.bool_]) -> Floats:
        ranks = rankdata(np.column_stack([outcome, choices])[kept], axis=0)
        ranks = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-9)
        return softmax(ranks[:, 0] @ ranks[:, 1:] / len(ranks) * np.sqrt(clips) / LUCK) / scale

    held_out, centred = np.empty(len(folds)), choices - choices.mean(axis=0)
    for fold in np.unique(folds):
        held_out[folds == fold] = centred[folds == fold] @ weights(folds != fold)
    return weights(folds >= 0) @ mixes, held_out
