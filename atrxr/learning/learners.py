"""Fitting one kind of model in each fold. The final model is the mean of those of the folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from .plain import Bounded, Floats, Linear, Trees

Numbers = NDArray[np.floating]
Whole = NDArray[np.intp]
Kind = TypeVar("Kind", Trees, Bounded, Linear)
FOLDS = 5
MOST_ROWS = 20_000
LEAF_ROWS, MOST_LEAVES = 5, 500
LEAVES_IN_A_FOLD = 5000  # which bounds the size of a model and the time to predict
REACH = 3  # deviations, within which a linear model holds its features


@dataclass(frozen=True)
class Fitted(Generic[Kind]):
    without: list[Kind]
    """For each fold, the model that has not seen it."""
    final: Kind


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
    features: list[Numbers], outputs: list[Numbers], folds: Whole, interest: Numbers, seed: int
) -> Rows:
    """About `MOST_ROWS` of each frame's rows: more of the interesting ones, which weigh less."""
    odds = interest + interest.mean() + 1e-12
    chance = np.minimum(odds * MOST_ROWS / odds.sum(), 1)
    chance[:] = 1 if chance.size <= MOST_ROWS else chance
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
    """Extra trees. `emphasis` says how much each output counts in choosing the cuts."""
    from sklearn.ensemble import ExtraTreesRegressor

    leaves = np.clip(len(rows.folds) // (2 * LEAF_ROWS), 2, MOST_LEAVES)
    count = int(np.clip(LEAVES_IN_A_FOLD // leaves, 10, 40))
    grown = [
        ExtraTreesRegressor(
            count, min_samples_leaf=LEAF_ROWS, max_leaf_nodes=MOST_LEAVES, max_features=0.3,
            random_state=seed + fold, n_jobs=-1,
        ).fit(features, outputs * emphasis, weights).estimators_
        for fold, (features, outputs, weights) in enumerate(rows.without_each(folds))
    ]  # fmt: skip
    final = Trees.summing([tree for each in grown for tree in each], 1 / (folds * count * emphasis))
    return Fitted([Trees.summing(each, 1 / (count * emphasis)) for each in grown], final.rounded())


def ridge(rows: Rows, folds: int, clips: int) -> Fitted[Bounded]:
    """Ridge regression, held back the more the fewer the clips."""
    from sklearn.linear_model import Ridge

    scaled, mean, scale, bounds = _standardized(rows)
    lines = [
        Linear.of(Ridge(len(outputs) * (0.1 + 20 / clips)).fit(features, outputs), mean, scale)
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


def _standardized(rows: Rows) -> tuple[Rows, Floats, Floats, Floats]:
    mean, scale = rows.features.mean(axis=0, dtype=float), rows.features.std(axis=0, dtype=float)
    bounds, scale = mean + np.outer([-REACH, REACH], scale), scale + 1e-3
    return rows._replace(features=(rows.features.clip(*bounds) - mean) / scale), mean, scale, bounds


def _bounded(lines: list[Linear], bounds: Floats) -> Fitted[Bounded]:
    weights = np.mean([line.weights for line in lines], axis=0)
    mean = Linear(weights, float(np.mean([line.intercept for line in lines])))
    return Fitted([Bounded(line, bounds) for line in lines], Bounded(mean, bounds))


def slope(values: Floats, outcome: Floats) -> Linear:
    """The line of least squares, or a level one if that would fall."""
    centred = values - values.mean()
    rise = max(centred @ outcome / (centred @ centred + 1e-12), 0)
    return Linear(np.array([rise]), float(outcome.mean() - rise * values.mean()))


def blend(
    opinions: Floats, outcome: Floats, folds: Whole, prior: Floats, pull: float
) -> tuple[Floats, Floats]:
    """Weights for the opinions, and each frame's blend by weights from the other folds.

    The weights, of opinions that are scaled alike, are not negative and are pulled to `prior`.
    """
    scale = np.where(np.ptp(opinions, axis=0) > 1e-9, opinions.std(axis=0), np.inf)
    scaled = (opinions - opinions.mean(axis=0)) / scale

    def weights(kept: NDArray[np.bool_]) -> Floats:
        x, y = scaled[kept] - scaled[kept].mean(axis=0), outcome[kept] - outcome[kept].mean()
        start = prior * max(slope(x @ prior, y).weights[0], 0.05 * y.std(), 1e-9)
        stiffness = np.sqrt(pull * len(y))
        found, _ = nnls(np.vstack([x, stiffness * np.eye(prior.size)]), [*y, *stiffness * start])
        return found / found.sum() if found.any() else prior

    held_out = np.empty(len(folds))
    for fold in np.unique(folds):
        held_out[folds == fold] = scaled[folds == fold] @ weights(folds != fold)
    return weights(folds >= 0) / scale, held_out
