"""Fitted scikit-learn models as plain data, which is checked on reading and predicts on its own.

Features must be finite. Each model's `from_data` raises ValueError, KeyError or TypeError for
anything that its `to_data` could not have written.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from ..kernels.learning.trees import walk

if TYPE_CHECKING:
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.tree import DecisionTreeRegressor

Data: TypeAlias = Mapping[str, Any]
"""What `json` reads and writes."""
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Whole: TypeAlias = NDArray[np.intp]
LEAF = -1
REACH = 3  # deviations from the mean, within which smooth models hold their features
LARGEST = 1e38  # within float32


def numbers(data: Data, key: str, *shape: int | None) -> Floats:
    """An entry as finite numbers of this shape, in which None is any length."""
    array = np.array(data[key])
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not (fits and array.dtype.kind in "iuf" and (np.abs(array) < LARGEST).all()):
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
        cls,
        model: "Ridge | LogisticRegression",
        mean: float | Floats = 0,
        scale: float | Floats = 1,
    ) -> Self:
        """From a model that was fitted on (features - mean) / scale."""
        weights = np.ravel(model.coef_) / scale
        return cls(weights, float(np.ravel(model.intercept_)[0] - np.sum(weights * mean)))

    def __call__(self, features: NDArray[np.floating]) -> Floats:
        return features @ self.weights + self.intercept

    def to_data(self) -> Data:
        return {"weights": self.weights.astype(float).tolist(), "intercept": float(self.intercept)}

    @classmethod
    def from_data(cls, data: Data, features: int) -> Self:
        return cls(numbers(data, "weights", features), float(numbers(data, "intercept")))


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of trees. Their nodes lie in one row: all roots, then all their children, and so on.

    So the two children of each node follow those of the nodes before it, and need no pointer.
    """

    feature: NDArray[np.int32]
    """What each node tests, or `LEAF`."""
    cut: NDArray[np.float32]
    """The highest value of that feature that goes left."""
    leaves: NDArray[np.float32]
    """What each leaf adds to each output."""
    onward: NDArray[np.int32] = field(init=False)
    count: int = field(init=False)

    def __post_init__(self) -> None:
        inner = self.feature != LEAF
        count, before = inner.size - 2 * int(inner.sum()), np.cumsum(inner) - inner
        onward = np.where(inner, count + 2 * before, np.arange(inner.size) - before)
        if count < 1 or (onward <= np.arange(inner.size))[inner].any():
            raise ValueError("its trees have branches that lead nowhere, or in circles")
        object.__setattr__(self, "count", count)
        object.__setattr__(self, "onward", onward.astype(np.int32))

    @classmethod
    def of(cls, forest: "ExtraTreesRegressor") -> Self:
        return cls.summing(forest.estimators_, 1 / len(forest.estimators_))

    @classmethod
    def summing(cls, regressors: "Iterable[DecisionTreeRegressor]", weight: ArrayLike) -> Self:
        """From single trees, with a weight for all outputs or for each."""
        trees = [each.tree_ for each in regressors]
        sizes = [tree.node_count for tree in trees]
        left, right, feature, cut, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        levels = [np.cumsum([0, *sizes[:-1]])]
        children = np.column_stack([left, right]) + np.repeat(levels[0], sizes)[:, None]
        while levels[-1].size:
            levels.append(children[levels[-1][left[levels[-1]] >= 0]].ravel())
        order = np.concatenate(levels)
        is_leaf, low = left[order] < 0, cut[order].astype(np.float32)
        low = np.where(low > cut[order], np.nextafter(low, np.float32(-np.inf)), low)
        leaves = (value[order[is_leaf], :, 0] * weight).astype(np.float32)
        return cls(np.where(is_leaf, LEAF, feature[order]).astype(np.int32), low, leaves)

    def __call__(self, features: NDArray[np.floating]) -> Floats:
        """For each row a prediction, or several."""
        rows = np.ascontiguousarray(features, np.float32)
        sums = walk(rows, self.count, self.feature, self.cut, self.onward, self.leaves)
        return sums if sums.shape[1] > 1 else sums[:, 0]

    def to_data(self) -> Data:
        cuts = short(self.cut[self.feature != LEAF])
        return {"feature": self.feature.tolist(), "cut": cuts, "leaves": short(self.leaves.T)}

    @classmethod
    def from_data(cls, data: Data, features: int, outputs: int = 1) -> Self:
        feature = numbers(data, "feature", None)
        if not np.isin(feature, np.arange(LEAF, features)).all():
            raise ValueError("its trees test features that there are not")
        inner, cut = feature != LEAF, np.zeros(feature.size, np.float32)
        cut[inner] = numbers(data, "cut", int(inner.sum()))
        leaves = numbers(data, "leaves", outputs, int((~inner).sum()))
        return cls(feature.astype(np.int32), cut, np.ascontiguousarray(leaves.T, np.float32))

    def rounded(self) -> Self:
        """With the digits that matter to trees whose cuts were drawn at random."""
        return type(self)(self.feature, _digits(self.cut, 4), _digits(self.leaves, 3))


def _digits(values: NDArray[np.float32], digits: int) -> NDArray[np.float32]:
    unit = 10.0 ** (np.floor(np.log10(np.abs(values, dtype=float) + 1e-4)) + 1 - digits)
    return (np.round(values / unit) * unit).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Bounded:
    """A linear model that does not extrapolate: each feature is held between two bounds."""

    line: Linear
    bounds: Floats

    def __call__(self, features: NDArray[np.floating]) -> Floats:
        return self.line(np.minimum(np.maximum(features, self.bounds[0]), self.bounds[1]))

    def to_data(self) -> Data:
        return {**self.line.to_data(), "bounds": self.bounds.tolist()}

    @classmethod
    def from_data(cls, data: Data, features: int) -> Self:
        return cls(Linear.from_data(data, features), numbers(data, "bounds", 2, features))


@dataclass(frozen=True, eq=False)
class Likeness:
    """A weighted sum of how like each of some examples a row is."""

    mean: Floats
    scale: Floats
    emphasis: Floats
    """How much a deviation in each feature counts."""
    examples: Floats
    """In deviations from the mean."""
    line: Linear

    @cached_property
    def _places(self) -> Floats:
        return self.examples * self.emphasis

    def basis(self, features: NDArray[np.floating]) -> Floats:
        points = np.minimum(np.maximum((features - self.mean) / self.scale, -REACH), REACH)
        return np.exp(-cdist(points * self.emphasis, self._places))

    def __call__(self, features: NDArray[np.floating]) -> Floats:
        return self.line(self.basis(features))

    def to_data(self) -> Data:
        names = "mean", "scale", "emphasis", "examples"
        return {**{name: getattr(self, name).tolist() for name in names}, **self.line.to_data()}

    @classmethod
    def from_data(cls, data: Data, features: int) -> Self:
        names = "mean", "scale", "emphasis"
        mean, scale, emphasis = (numbers(data, key, features) for key in names)
        examples = numbers(data, "examples", None, features)
        line = Linear.from_data(data, len(examples))
        return cls(mean, np.maximum(scale, 1e-9), emphasis, examples, line)
