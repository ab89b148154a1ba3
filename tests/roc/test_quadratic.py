import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from atrxr import roc

from .cases import MATCHED, M, V, close, random_case

P_F = [1e-300, 1e-12, 1e-3, 0.5, 0.999]


@pytest.mark.parametrize(
    ("case", "p_f", "p_d", "log_p_miss"),
    [
        (M, 0.01, 0.669334754897136, -1.10664875945870),
        (M, 1e-12, 0.00283690698712266, -0.00284093863449385),
        (V, 1e-12, 0.00368654659131930, -0.00369335865134220),
        *(({"mean0": 0, "mean1": [0.6 * l, 0.8 * l], "cov0": 1}, *rest) for l, *rest in MATCHED),
    ],
)
def test_reference(case, p_f, p_d, log_p_miss):
    result = roc.quadratic(**case, p_f=p_f)
    close([result.p_d, result.log_p_miss], [p_d, log_p_miss])


@pytest.mark.parametrize("n", [1, 4, 100])
def test_equal_means_give_chi_square(n):
    wider = roc.quadratic(0, np.zeros(n), 1, 4, p_f=P_F)
    close(wider.p_d, stats.chi2.sf(stats.chi2.isf(P_F, n) / 4, n))
    narrower = roc.quadratic(0, np.zeros(n), 4, 1, p_f=P_F[1:])
    close(narrower.p_d, stats.chi2.cdf(stats.chi2.ppf(P_F[1:], n) * 4, n))


def test_a_bounded_ratio_in_the_deepest_tail_and_beside_pixels_that_say_nothing():
    close(roc.quadratic(0, 0, [4, 1, 1], [1, 1, 1], p_f=[1e-300, 1e-20]).p_d, [2e-300, 2e-20])


@pytest.mark.parametrize("s", [1 + 1e-9, 1.0001, 1.05, 3, 1000])
@pytest.mark.parametrize("p_f", [1e-200, 1e-6, 0.3])
def test_one_pixel_has_two_thresholds(s, p_f):
    """The ratio of N(2, s²) to N(0, 1) is symmetric about its vertex."""
    vertex = -2 / (s**2 - 1)

    def outside(t, mean, deviation):
        return special.ndtr((mean - t) / deviation) + special.ndtr(
            (2 * vertex - t - mean) / deviation
        )

    t = optimize.brentq(lambda t: np.log(outside(t, 0, 1) / p_f), max(vertex, -9), 35, xtol=1e-15)
    close(roc.quadratic(0, [2], 1, s**2, p_f=p_f).p_d, outside(t, 2, s))


def test_a_pixel_of_equal_variances_beside_one_of_unequal():
    """Given the second pixel u, the ratio is Gaussian."""
    result = roc.quadratic(0, [0.13, 0], 1, [1, 2], p_f=[1e-12, 1e-3, 0.5, 0.9999])
    u, step = np.linspace(-20, 20, 8001, retstep=True)
    rest = u**2 / 4 - np.log(2) / 2 - result.threshold.values[:, None]
    for rate, side, deviation in (result.p_f, -1, 1), (result.p_d, 1, 2**0.5):
        passing = special.ndtr(rest / 0.13 + side * 0.13 / 2)
        close(rate, passing @ stats.norm.pdf(u, 0, deviation) * step)


def test_identical_hypotheses_give_chance():
    close(roc.quadratic([1, 2], [1, 2], M["cov0"], p_f=P_F).p_d, P_F)


def test_the_bound_can_be_loose():
    linear = roc.mismatched(**V, weights=1, p_f=1e-12).p_d
    close(linear, stats.norm.sf(stats.norm.isf(1e-12) / 2))
    assert roc.quadratic(**V, p_f=1e-12).p_d > 15 * linear


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from(P_F))
def test_no_linear_detector_does_better(seed, n, p_f):
    case = random_case(seed, n)
    weights = roc.matched_weights(case["mean1"] - case["mean0"], case["cov0"])
    linear = roc.mismatched(**case, weights=weights, p_f=p_f).p_d
    assert max(linear, p_f) * (1 - 1e-11) <= roc.quadratic(**case, p_f=p_f).p_d <= 1
