import pickle

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from atrxr import roc
from atrxr.kernels import normal

from .cases import M_WEIGHTS, MATCHED, M, close


@pytest.mark.parametrize(("l", "p_f", "p_d", "log_p_miss"), MATCHED)
@pytest.mark.parametrize("copies", [1, 2**18])
def test_matched_reference(l, p_f, p_d, log_p_miss, copies):
    close(roc.p_d(np.full(copies, l), p_f), p_d)
    close(roc.log_p_miss(np.full(copies, l), p_f), log_p_miss)


def test_kernels_match_scipy():
    z = np.r_[np.linspace(-37, 37, 100_001), -1e200, -1e5, -50, 50, 1e200, np.inf, -np.inf, np.nan]
    upper, lower = z.copy(), z.copy()
    normal.upper_tail(upper)
    normal.log_lower_tail(lower)
    close(upper, special.ndtr(-z), 5e-13)
    close(lower, special.log_ndtr(z), 5e-13)


@pytest.mark.parametrize(
    ("p_f", "p_d", "log_p_miss"),
    [
        (0.01, 0.552842242112161, -0.804843820708696),
        (1e-12, 2.26890290457328e-5, -2.26892864456458e-5),
    ],
)
def test_mismatched_reference(p_f, p_d, log_p_miss):
    weights = roc.matched_weights([1, 2], np.diag([1, 4]))
    close(weights, M_WEIGHTS)
    result = roc.mismatched(**M, weights=weights, p_f=p_f)
    close([result.p_d, result.log_p_miss], [p_d, log_p_miss])
    close(result.deflection, 3.5 / np.sqrt(2))
    kept = roc.mismatched(**M, weights=weights, threshold=float(result.threshold))
    close([kept.p_d, kept.false_alarm_rate], [p_d, p_f])


def test_a_reversed_feature_does_worse_than_chance_and_no_weights_are_undefined():
    assert roc.mismatched(0, [-1, -1], 1, weights=[1, 1], p_f=0.1).p_d < 0.01
    assert roc.mismatched(**M, weights=[0, 0], p_f=0.1).to_dataarray().isnull().all()
    assert roc.mismatched(**M, weights=[0, 0], threshold=1).to_dataarray().isnull().all()


def test_areas_are_integrals_of_the_curves():
    p_f = special.ndtr(np.linspace(-8, 8, 20_001))
    close(roc.auc(1.5), np.trapezoid(roc.p_d(1.5, p_f), p_f), 1e-6)
    result = roc.mismatched(**M, weights=M_WEIGHTS, p_f=p_f)
    close(result.auc, result.p_d.integrate("p_f"), 1e-6)


def test_the_bayes_threshold_is_where_the_weighted_densities_meet():
    means, cov = (M["mean0"], M["mean1"]), M["cov0"]
    detector = roc.bayes_detector(*means, cov, prior=[0.1, 0.5], cost_miss=3).sel(prior=0.1)
    w = detector.weights.values
    x = w * float(detector.threshold) / (w @ w)
    p0, p1 = (stats.multivariate_normal(mean, cov).pdf(x) for mean in means)
    close(0.9 * p0, 0.1 * 3 * p1)
    close(roc.bayes_threshold(0.1, cost_miss=3), np.log(3))
    close(detector.p_d, roc.p_d(detector.l, detector.p_f))


def test_ways_to_l():
    close(roc.l_from_n(16, -3, 2), 6)
    close(roc.l_from_range(2, 3, 2, 64), 6)
    close(roc.l_from_range(4, 12, 4, 64), 6)
    close(roc.l_from_pixels(1, [1, 1, 1, 4]), 1.75)
    close(roc.l_from_pixels(1, [1, 1, 1, 4], known=False), 0.917663, 1e-6)
    close(roc.l_from_pixels(1, 1, gain=[1, 1, 1, 0.25]), 1.75)
    close(roc.l_from_pixels(1, [1, 1, 1, np.inf]), np.sqrt(3))
    close(roc.l_from_pixels(1, 1, gain=[[1, 1, 0], [1, 1, 1]], known=False), [0, np.sqrt(3)])
    close(roc.l_from_range(16, 1, 1, 64), 0.25)


@given(st.floats(0.01, 0.99), st.floats(3, 300))
def test_required_l_inverts_p_d(p_d, decades):
    close(roc.p_d(roc.required_l(p_d, 10**-decades), 10**-decades), p_d)


def test_hardware():
    close(roc.k_from_optics(2, 15e-6, 0.15) / 1000**2, 400)  # 0.1 m a pixel at 1 km
    close(roc.faded_contrast(8, 2, np.log(2)), 2)
    close(roc.false_alarms_per_frame(1e-6, 640 * 512), 0.32768)
    close(roc.false_alarms_per_hour(1e-9, 1e6, 10), 36)
    close(roc.p_f_for_alarms_per_hour(36, 1e6, 10), 1e-9)
    close(roc.p_f_for_alarms_per_frame(2, 1e6), 2e-6)


def test_every_kind_of_array_broadcasts():
    l, p_f = np.array([1.0, 2, 3]), np.array([1e-3, 0.1])
    expected = stats.norm.sf(stats.norm.isf(p_f) - l[:, None])
    close(roc.p_d(l[:, None], p_f), expected)
    lazy = roc.p_d(da.from_array(l[:, None], 2), da.from_array(p_f, 1))
    close(pickle.loads(pickle.dumps(lazy)).compute(), expected)
    listed = roc.p_d([1, 2, 3], p_f)
    assert listed.dims == ("l", "p_f")
    close(listed, expected)
    named = roc.p_d(xr.DataArray(l, dims="sensor").chunk(1), p_f)
    assert named.chunks and named.dims == ("sensor", "p_f")
    close(named, expected)
    assert np.isnan(roc.p_d(np.array([1, np.nan]), 0.1)).tolist() == [False, True]
    assert roc.p_d(np.float32(1), 1e-300) > 0


@pytest.mark.parametrize("function", [roc.mismatched, roc.quadratic])
def test_windows_broadcast(function):
    options = {"p_f": [0.01, 0.1]} | ({"weights": M_WEIGHTS} if function is roc.mismatched else {})
    covs = np.array([M["cov1"], M["cov0"]], float)
    expected = [function(**M | {"cov1": cov}, **options).p_d for cov in covs]
    named = xr.DataArray(covs, {"sensor": ["a", "b"]}, ("sensor", "pixel", "pixel2"))
    for cov in (covs, da.from_array(covs, 1), named.T, named.chunk(1)):
        result = function(**M | {"cov1": cov}, **options).p_d
        assert (result.chunks is None) == (getattr(cov, "chunks", None) is None)
        close(result.transpose(..., "p_f"), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: roc.p_d(1, 0), "p_f must be a probability"),
        (lambda: roc.p_d(1, np.nan), "p_f must be"),
        (lambda: roc.p_d("1", 0.1), "l must be a real number"),
        (lambda: roc.p_d(1, da.ones(3)).compute(), "p_f must be"),
        (lambda: roc.required_l(1, 0.1), "p_d must be"),
        (lambda: roc.l_from_n(4, 1, -1), "sigma must be positive"),
        (lambda: roc.l_from_pixels(1, [1, -1]), "sigma must be positive"),
        (lambda: roc.l_from_pixels(1, 1), "for each pixel"),
        (lambda: roc.bayes_threshold(prior=1), "prior must be"),
        (lambda: roc.p_f_for_alarms_per_frame(5, 4), "alarms must be fewer"),
        (lambda: roc.matched_weights([1, 1], [[1, 2], [2, 1]]), "cov must be positive definite"),
        (lambda: roc.matched_weights([1, 1], [[0.3, 0.3], [0.3, 0.3]]), "cov must be positive"),
        (lambda: roc.matched_weights([1, 1], [[1, 0], [0.5, 1]]), "cov must be symmetric"),
        (lambda: roc.matched_weights([1, 1], [1, -1]), "cov must be positive"),
        (lambda: roc.matched_weights([1, 1], np.ones((2, 3))), "cov must be square"),
        (lambda: roc.matched_weights([1, 1, 1], np.eye(2)), "contrast and cov"),
        (lambda: roc.matched_weights(np.ones(5000), 1), "4096 pixels"),
        (lambda: roc.matched_weights(xr.DataArray([1, 1]), 1), "dimension called pixel"),
        (lambda: roc.quadratic(**M | {"cov1": -np.eye(2)}, p_f=0.1), "cov1 must be positive"),
        (lambda: roc.mismatched(**M, weights=M_WEIGHTS), "p_f or threshold; got neither"),
    ],
)
def test_errors_name_the_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()
