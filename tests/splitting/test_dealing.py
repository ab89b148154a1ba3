from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import ks_2samp

from atrxr.splitting.dealing import deal

SHARES = np.array([0.7, 0.15, 0.15])


def dealt(sizes, hardness=None, classes=None, seed=0, tolerance=0.05):
    """Each frame's set. A group has one hardness and one class."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    hardness = np.full(len(sizes), np.nan) if hardness is None else hardness
    classes = np.zeros(len(sizes), int) if classes is None else classes
    kinds = csr_array((np.ones(groups.size), (np.arange(groups.size), classes[groups])))
    return deal(groups, hardness[groups], kinds, SHARES, tolerance, seed)[groups], groups


@pytest.mark.parametrize("seed", range(12))
def test_the_shares_are_met_whenever_trying_all_deals_can(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 60, 7)
    every = np.eye(3)[list(product(range(3), repeat=7))].transpose(0, 2, 1) @ sizes / sizes.sum()
    least = np.abs(every[every.all(axis=1)] - SHARES).max(axis=1).min()
    sets, _ = dealt(sizes, rng.random(7), rng.integers(0, 3, 7), seed, least + 0.01)
    assert np.abs(np.bincount(sets) / sets.size - SHARES).max() <= least + 0.01


@pytest.mark.parametrize("count", [80, 3000])
def test_sets_are_alike_and_rare_classes_reach_each(count):
    rng = np.random.default_rng(count)
    classes, hardness = rng.integers(0, 2, count), rng.random(count)
    classes[:12] = [2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 6]
    sets, groups = dealt(rng.integers(5, 30, count), hardness, classes)
    assert np.abs(np.bincount(sets) / sets.size - SHARES).max() < 0.02
    reached = [{*sets[classes[groups] == each]} for each in range(7)]
    assert [len(each) for each in reached] == [3, 3, 3, 3, 3, 2, 1]
    assert all(0 in each for each in reached)
    train, *others = (hardness[groups][sets == each] for each in range(3))
    assert max(ks_2samp(train, x, method="asymp").statistic for x in others) < 0.17


def test_the_seed_decides():
    one, same, other = (dealt([3] * 40, seed=seed)[0] for seed in (1, 1, 2))
    assert (one == same).all() and (one != other).any()
