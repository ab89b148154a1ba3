"""The linear detector y = w·x: its design, and its ROC on data that it was not designed for."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from ..core.types import Quantity
from . import normal, pixels
from .arguments import either, labelled
from .elementwise import elementwise
from .matched import pooled
from .pixels import MATRIX, PIXEL, VECTOR
from .quantities import Floats, Numbers, described


@elementwise("threshold")
def bayes_threshold(
    prior: Numbers = 0.5, cost_false_alarm: Numbers = 1, cost_miss: Numbers = 1
) -> Numbers:
    """The threshold of least expected cost on the log-likelihood ratio.

    It is ln((1 − prior)·cost_false_alarm/(prior·cost_miss)), where `prior` is the probability
    that the feature is there.

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.bayes_threshold(prior=[0.01, 0.5]).values.round(2)
    array([4.6, 0. ])
    """
    return np.log(cost_false_alarm / cost_miss) - special.logit(prior)


def matched_weights(contrast: ArrayLike, cov: ArrayLike) -> xr.DataArray:
    """The weights cov⁻¹·contrast of the matched filter, for each pixel's `contrast`.

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.matched_weights(contrast=[1, 2], cov=[1, 4]).values
    array([1. , 0.5])
    """
    given = pixels.window({"contrast": contrast}, {"cov": cov})
    return described({"weights": _solve(given["cov"], given["contrast"])}).weights


def bayes_detector(
    mean0: ArrayLike,
    mean1: ArrayLike,
    cov: ArrayLike,
    *,
    prior: Quantity = 0.5,
    cost_false_alarm: Quantity = 1,
    cost_miss: Quantity = 1,
) -> xr.Dataset:
    """The detector of least expected cost, for two Gaussians of one covariance.

    Parameters
    ----------
    mean0, mean1, cov
        As for `mismatched`.
    prior, cost_false_alarm, cost_miss
        As for `bayes_threshold`. Each can be swept.

    Returns
    -------
    xarray.Dataset
        It reports the feature where ``weights @ x >= threshold``. Also its `l`, and the `p_f`,
        `p_d`, `log_p_miss` and `auc` that it has on these statistics.

    Examples
    --------
    >>> from atrxr import roc
    >>> detector = roc.bayes_detector(mean0=0, mean1=[3, 4], cov=1)
    >>> detector.weights.values, detector.threshold.item(), detector.l.item()
    (array([3., 4.]), 12.5, 5.0)
    """
    costs = {"prior": prior, "cost_false_alarm": cost_false_alarm, "cost_miss": cost_miss}
    given = pixels.window({"mean0": mean0, "mean1": mean1}, {"cov": cov}, **costs)
    contrast = given["mean1"] - given["mean0"]
    weights = _solve(given["cov"], contrast)
    l = xr.ufuncs.sqrt(_dot(weights, contrast))
    above = bayes_threshold(*(given[name] for name in costs)) + l**2 / 2
    roc = operating_point(above / l.where(l > 0), l**2, l, l).rename(false_alarm_rate="p_f")
    design = {"weights": weights, "threshold": _dot(weights, given["mean0"]) + above, "l": l}
    return described(design | dict(roc.drop_vars("deflection").data_vars))


def mismatched(
    mean0: ArrayLike,
    mean1: ArrayLike,
    cov0: ArrayLike,
    cov1: ArrayLike | None = None,
    *,
    weights: ArrayLike,
    p_f: Quantity | None = None,
    threshold: Quantity | None = None,
) -> xr.Dataset:
    """The ROC of a linear detector on any two Gaussians.

    Parameters
    ----------
    mean0, mean1
        The actual mean of each pixel without and with the feature, or one number for all. Pixels
        lie along the last axis, or along a DataArray's dimension `pixel`.
    cov0, cov1
        The actual covariances: a matrix (`pixel`, `pixel2`), each pixel's variance, or one variance
        for all. `cov1` defaults to `cov0`.
    weights
        The detector, such as `matched_weights` of the design values.
    p_f, threshold
        Give one: the threshold is set anew to meet `p_f`, or it is kept and P_F drifts.

    Returns
    -------
    xarray.Dataset
        `p_d`, `log_p_miss`, `auc`, `deflection`, and `threshold` or `false_alarm_rate`, whichever
        follows from the other. All are NaN where the weights are all 0.

    Examples
    --------
    >>> from atrxr import roc
    >>> noise_doubles = roc.mismatched(0, [3, 4], cov0=4, weights=[3, 4], threshold=12.5)
    >>> print(f"{noise_doubles.p_d:.2f} at {noise_doubles.false_alarm_rate:.2f}")
    0.89 at 0.11
    """
    given = pixels.hypotheses(
        mean0, mean1, cov0, cov1, weights, **either(p_f=p_f, threshold=threshold)
    )
    w = given["weights"]
    s0, s1 = (pixels.apply(_spread, [(w, VECTOR), (given[c], MATRIX)]) for c in ("cov0", "cov1"))
    s0, centre = s0.where(s0 > 0), _dot(w, given["mean0"])
    shift = _dot(w, given["mean1"] - given["mean0"])
    if threshold is not None:
        return operating_point((given["threshold"] - centre) / s0, shift, s0, s1)
    eta = normal.q_inverse(given["p_f"])
    roc = operating_point(eta, shift, s0, s1).drop_vars("false_alarm_rate")
    return described({**roc.data_vars, "threshold": centre + s0 * eta})


def unequal_variances(
    *, n: Quantity, contrast: Quantity, sigma0: Quantity, sigma1: Quantity, p_f: Quantity
) -> xr.Dataset:
    """The ROC of the matched filter when the feature's noise `sigma1` is not the background's.

    ``P_D = Q((sigma0·η − √n·|contrast|)/sigma1)``, with n for √n below one pixel. Each argument
    can be swept. The result holds `p_d`, `log_p_miss`, `auc` and `deflection`.

    Examples
    --------
    >>> from atrxr import roc
    >>> result = roc.unequal_variances(n=4, contrast=1, sigma0=1, sigma1=[1, 2], p_f=0.01)
    >>> result.p_d.values.round(3)
    array([0.372, 0.435])
    """
    given = labelled(n=n, contrast=contrast, sigma0=sigma0, sigma1=sigma1, p_f=p_f)
    shift = xr.apply_ufunc(pooled, given["n"], dask="allowed") * abs(given["contrast"])
    roc = operating_point(normal.q_inverse(given["p_f"]), shift, given["sigma0"], given["sigma1"])
    return roc.drop_vars("false_alarm_rate")


def operating_point(
    eta: xr.DataArray, shift: xr.DataArray, s0: xr.DataArray, s1: xr.DataArray
) -> xr.Dataset:
    """The ROC of N(0, s0²) against N(shift, s1²), at a threshold of eta·s0."""
    s0, s1 = s0.where(s0 > 0), s1.where(s1 > 0)
    z = (shift - s0 * eta) / s1
    return described(
        {
            "p_d": special.ndtr(z),
            "log_p_miss": special.log_ndtr(-z),
            "false_alarm_rate": special.ndtr(-eta),
            "auc": special.ndtr(shift / np.hypot(s0, s1)),
            "deflection": shift / s0,
        }
    )


def _dot(a: xr.DataArray, b: xr.DataArray) -> xr.DataArray:
    return (a * b).sum(PIXEL, skipna=False)


def _spread(weights: Floats, cov: Floats) -> Floats:
    return np.sqrt(np.vecdot(weights, (cov @ weights[..., None])[..., 0]))


def _solve(cov: xr.DataArray, contrast: xr.DataArray) -> xr.DataArray:
    def solve(matrix: Floats, vector: Floats) -> Floats:
        return np.linalg.solve(matrix, vector[..., None])[..., 0]

    return pixels.apply(solve, [(cov, MATRIX), (contrast, VECTOR)], [VECTOR])
