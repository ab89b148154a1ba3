"""Every function agrees on both sides of one pixel, in clear air and in haze."""

import itertools

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from atrxr import roc

from .cases import close


def test_a_feature_within_a_pixel_is_diluted():
    close(roc.sweep(n=[0.25, 1, 4], contrast=-6, sigma=2, p_f=0.1).l, [0.75, 3, 6])
    close(roc.max_range(p_d=roc.p_d(0.75, 0.1), p_f=0.1, sigma=2, contrast=6, k=9), 6)


@settings(max_examples=15, deadline=None)
@given(st.floats(-3, 3), st.floats(0.5, 6), st.sampled_from([0, 1e-3, 0.4]))
def test_each_quantity_follows_from_the_others(decades, l, extinction):
    n, r, sigma = 10**decades, 3, 2
    arriving = l * sigma / (n if n < 1 else n**0.5)
    point = {"l": l, "n": n, "r": r, "sigma": sigma, "k": n * r**2}
    point["contrast"] = arriving * np.exp(extinction * r)
    air = {"extinction": extinction} if extinction else {}
    for names in itertools.chain(*(itertools.combinations(point, i) for i in (4, 5, 6))):
        if not {"r", "k"} & set(names) or (len(names) == 4 and {"n", "r", "k"} < set(names)):
            continue
        grid = roc.sweep(**{name: point[name] for name in names}, **air, p_f=1e-3)
        close([grid[name] for name in point], list(point.values()), 1e-9)
    goal = {"p_d": roc.p_d(l, 1e-3), "p_f": 1e-3}
    answers = {"r": roc.max_range, "sigma": roc.max_noise, "contrast": roc.min_contrast}
    for name, answer in answers.items():
        others = {key: point[key] for key in ("r", "sigma", "contrast", "k") if key != name}
        close(answer(**goal, **others, **air), point[name], 1e-9)
        close(roc.requirements(**goal, **others, **air)[name], point[name], 1e-9)
    close([roc.l_from_n(n, arriving, sigma), roc.l_from_range(r, arriving, sigma, n * 9)], l)
    unequal = roc.unequal_variances(n=n, contrast=arriving, sigma0=2, sigma1=2, p_f=1e-3)
    close(unequal.p_d, goal["p_d"])


def test_extinction_needs_a_range():
    with pytest.raises(ValueError, match="extinction acts over a range"):
        roc.sweep(n=4, sigma=1, contrast=1, extinction=0.1, p_f=0.1)


def test_chance_is_reached_at_any_range():
    needs = roc.requirements(p_d=0.01, p_f=0.1, sigma=1, contrast=1, k=4, extinction=[0, 1])
    assert np.isinf(needs.r).all()


@pytest.mark.parametrize("kind", [list, np.array, lambda r: xr.DataArray(r, {"r": r})])
def test_a_faded_contrast_is_never_swept_across_the_ranges(kind):
    r, setting = [3.0, 1.0, 9.0], {"sigma": 1, "k": 16, "p_f": 0.01}
    expected = roc.sweep(r=r, contrast=5, extinction=0.1, **setting).p_d
    close(roc.sweep(r=kind(r), contrast=roc.faded_contrast(5, r, 0.1), **setting).p_d, expected)
    bare = roc.faded_contrast(5, np.array(r), 0.1)
    with pytest.raises(ValueError, match="bare array"):
        roc.sweep(r=kind(r), contrast=bare, **setting)
    with pytest.raises(ValueError, match="bare array"):
        roc.max_noise(r=kind(r), contrast=bare, k=16, p_d=0.9, p_f=0.01)
    assert roc.sweep(r=kind(r), contrast=bare.tolist(), **setting).p_d.shape == (3, 3)


def test_no_extinction_is_clear_air():
    design = {"p_d": 0.9, "p_f": 1e-6, "sigma": 1, "contrast": 30, "k": 64}
    close(roc.max_range(**design, extinction=None), roc.requirements(**design).r)
