"""Fitted scikit-learn models as plain data, which is checked on reading and predicts on its own.

Features must be finite. Each model's `from_data` raises ValueError, KeyError or TypeError for
anything that its `to_data` could not have written.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression, Ridge

Data: TypeAlias = Mapping[str, Any]
"""What `json` reads and writes."""
Floats: TypeAlias = NDArray[np.float64]
LEAF = -1


def numbers(data: Data, key: str, *shape: int | None) -> Floats:
    """An entry as finite numbers of this shape, in which None is any length."""
    array = np.array(data[key])
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not (fits and array.dtype.kind in "iuf" and np.isfinite(array).all()):
        raise ValueError(f"{key!r} does not hold the numbers that it should")
    return array.astype(float)


def short(values: ArrayLike) -> Any:
    """Numbers for JSON, with the fewest digits that give the same float32."""
    return np.asarray(values, np.float32).astype(str).astype(float).tolist()


@dataclass(frozen=True, eq=False)
class Linear:
    """A weighted sum of features: the prediction of a regression, or a classifier's log odds."""

    weights: Floats
    intercept: float

    @classmethod
    def of(
        cls, model: "Ridge | LogisticRegression", mean: ArrayLike = 0, scale: ArrayLike = 1
    ) -> Self:
        """From a model that was fitted on (features - mean) / scale."""
        weights = np.ravel(model.coef_) / scale
        return cls(weights, float(np.ravel(model.intercept_)[0] - np.sum(weights * mean)))

    def __call__(self, features: Floats) -> Floats:
        return features @ self.weights + self.intercept

    def to_data(self) -> Data:
        return {"weights": self.weights.tolist(), "intercept": self.intercept}

    @classmethod
    def from_data(cls, data: Data, features: int) -> Self:
        return cls(numbers(data, "weights", features), float(numbers(data, "intercept")))


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of trees, whose nodes lie in one row, each left child straight after its parent."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    """What a node tests, or `LEAF`."""
    value: NDArray[np.float32]
    """The highest value of that feature that goes left, or what a leaf adds to the sum."""
    right: NDArray[np.int32]
    """How many nodes later the right child comes."""

    @classmethod
    def of(cls, model: "ExtraTreesRegressor | GradientBoostingClassifier") -> Self:
        """From a forest of regression trees, or from boosting with ``init="zero"``.

        Trees must have been grown depth first, that is, without `max_leaf_nodes`.
        """
        trees = [each.tree_ for each in np.ravel(np.array(model.estimators_, object))]
        weight = getattr(model, "learning_rate", 1 / len(trees))
        nodes = []
        for tree in trees:
            is_leaf = tree.children_left < 0
            nodes.append((
                np.where(is_leaf, LEAF, tree.feature),
                np.where(is_leaf, weight * tree.value[:, 0, 0], tree.threshold),
                np.where(is_leaf, 0, tree.children_right - np.arange(tree.node_count)),
            ))  # fmt: skip
        feature, value, right = map(np.concatenate, zip(*nodes, strict=True))
        rounded = value.astype(np.float32)
        rounded = np.where(rounded > value, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        return cls(
            roots.astype(np.int32), feature.astype(np.int32), rounded, right.astype(np.int32)
        )

    def __call__(self, features: Floats) -> Floats:
        """The sum for each row: the prediction of a regression, or a classifier's log odds."""
        rows = np.asarray(features, np.float32)
        nodes, each = np.tile(self.roots, (len(rows), 1)), np.arange(len(rows))[:, None]
        while (inner := (tested := self.feature[nodes]) != LEAF).any():
            nodes += np.where(rows[each, tested] <= self.value[nodes], inner, self.right[nodes])
        return self.value[nodes].sum(axis=1, dtype=float)

    def to_data(self) -> Data:
        whole = {name: getattr(self, name).tolist() for name in ("roots", "feature", "right")}
        return whole | {"value": short(self.value)}

    @classmethod
    def from_data(cls, data: Data, features: int) -> Self:
        """Every step leads to a later node, so no walk can go round or leave the row."""
        value, roots = numbers(data, "value", None), numbers(data, "roots", None)
        feature, right = (numbers(data, key, value.size) for key in ("feature", "right"))
        room, inner = value.size - np.arange(value.size), feature != LEAF
        if not (
            np.isin(roots, np.arange(value.size)).all()
            and np.isin(feature, np.arange(LEAF, features)).all()
            and np.where(inner, (right >= 2) & (right < room), right == 0).all()
            and (np.diff(roots) > 0).all()
            and (np.abs(value) <= np.finfo(np.float32).max).all()
        ):
            raise ValueError("its trees have branches that lead nowhere, or in circles")
        return cls(
            roots.astype(np.int32), feature.astype(np.int32), value.astype(np.float32),
            right.astype(np.int32),
        )  # fmt: skip
