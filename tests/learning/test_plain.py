"""Plain models against the scikit-learn models that they were made from."""

import json

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from atrxr.learning.learners import Rows, forest, kernel_ridge
from atrxr.learning.plain import Linear, Trees

X = np.random.default_rng(0).normal(size=(300, 4)).round(1)
Y = X[:, 0] * X[:, 1] + X[:, 2]


def through_json(model):
    return type(model).from_data(json.loads(json.dumps(model.to_data())), X.shape[1])


def test_a_forest_predicts_as_scikit_learn_does():
    forest = ExtraTreesRegressor(10, min_samples_leaf=3, random_state=0).fit(X[:200], Y[:200])
    np.testing.assert_allclose(through_json(Trees.of(forest))(X), forest.predict(X), atol=1e-5)


def test_a_linear_model_takes_in_its_scaling():
    mean, scale = X.mean(0), X.std(0)
    ridge = Ridge().fit((X - mean) / scale, Y)
    plain = through_json(Linear.of(ridge, mean, scale))
    np.testing.assert_allclose(plain(X), ridge.predict((X - mean) / scale))


def test_trees_of_several_outputs_may_be_grown_best_first():
    both = np.c_[Y, X[:, 3]]
    forest = ExtraTreesRegressor(5, max_leaf_nodes=20, random_state=0).fit(X[:200], both[:200])
    plain = Trees.from_data(Trees.of(forest).to_data(), 4, outputs=2)
    np.testing.assert_allclose(plain(X), forest.predict(X), atol=1e-5)


def test_a_node_that_is_its_own_child_is_refused():
    with pytest.raises(ValueError, match="circles"):
        Trees.from_data({"feature": [-1, 0, -1], "cut": [0], "leaves": [[1, 2]]}, 4)


@pytest.mark.parametrize(
    ("key", "bad"),
    [("feature", 4), ("feature", -2), ("feature", -1), ("feature", 0.5), ("cut", 1e300),
     ("cut", float("nan")), ("cut", "1"), ("leaves", [1])],
)  # fmt: skip
def test_damaged_trees_are_refused(key, bad):
    data = Trees.of(ExtraTreesRegressor(2, max_depth=3, random_state=0).fit(X, Y)).to_data()
    data[key][0] = bad
    with pytest.raises(ValueError, match=r"trees|numbers"):
        Trees.from_data(data, 4)


def test_rounding_gives_no_feature_a_negative_importance():
    features = np.random.default_rng(11).random((20, 30))
    features[:, 0] = features[:, 0] > 0.5
    rows = Rows.of(features, np.where(features[:, 0], 0.1, 0.7), np.arange(20) % 2)
    smooth = kernel_ridge(rows, 0, forest(rows, 2, 0).importances)
    assert all(np.isfinite(each(features)).all() for each in (*smooth.without, smooth.final))
