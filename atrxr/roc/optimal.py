"""The exact ROC of the likelihood-ratio test between two Gaussians, which is quadratic."""

import math
from functools import cache

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import linalg, optimize

from ..core.types import Quantity
from . import pixels
from .chisquare import Form
from .pixels import MATRIX, VECTOR
from .quantities import Floats, described

REACH = 40  # standard deviations; no probability beyond can be represented
RESOLUTION = 1e-60  # of a threshold near the statistic's extreme, in standard deviations


def quadratic(
    mean0: ArrayLike,
    mean1: ArrayLike,
    cov0: ArrayLike,
    cov1: ArrayLike | None = None,
    *,
    p_f: Quantity,
) -> xr.Dataset:
    """The ROC of the best possible detector, which no linear one exceeds.

    Parameters
    ----------
    mean0, mean1, cov0, cov1
        As for `mismatched`. The detector is built for these statistics.
    p_f
        The probability of a false alarm, which can be swept.

    Returns
    -------
    xarray.Dataset
        `p_d`, `log_p_miss`, and the `threshold` on the log-likelihood ratio.

    Examples
    --------
    >>> from atrxr import roc
    >>> noisier = roc.quadratic(mean0=[0, 0, 0, 0], mean1=0, cov0=1, cov1=4, p_f=[0.01, 0.1])
    >>> noisier.p_d.values.round(3)
    array([0.506, 0.746])
    """
    given = pixels.hypotheses(mean0, mean1, cov0, cov1, p_f=p_f)
    contrast = given["mean1"] - given["mean0"]
    statistics = [(contrast, VECTOR), (given["cov0"], MATRIX), (given["cov1"], MATRIX)]
    axes = pixels.apply(_principal_axes, statistics, [VECTOR] * 3, vectorize=True)
    arguments = [*((axis, VECTOR) for axis in axes), (given["p_f"], [])]
    results = pixels.apply(_operating_point, arguments, [[]] * 3, vectorize=True)
    return described(dict(zip(("p_d", "log_p_miss", "threshold"), results, strict=True)))


def _principal_axes(contrast: Floats, cov0: Floats, cov1: Floats) -> tuple[Floats, Floats, Floats]:
    """Where cov0 is the identity and cov1 diagonal: the contrast, variance and variance less 1."""
    if np.isnan(cov0 + cov1).any():
        return (contrast * np.nan,) * 3
    excess, axes = linalg.eigh(cov1 - cov0, cov0)
    return _cleaned(contrast @ axes), np.sum(axes * (cov1 @ axes), axis=0), _cleaned(excess)


def _cleaned(values: Floats) -> Floats:
    return np.where(abs(values) < 1e-15 * abs(values).max(), 0, values)


def _operating_point(
    d: Floats, variance: Floats, excess: Floats, p_f: float
) -> tuple[float, float, float]:
    if np.isnan(d.sum() + p_f):
        return math.nan, math.nan, math.nan
    if not (used := (d != 0) | (excess != 0)).any():
        return p_f, math.log1p(-p_f), 0
    h0, h1, offset = _log_ratio(d[used], variance[used], excess[used])
    tiny = RESOLUTION * h0.deviation

    @cache
    def surplus(t: float) -> float:
        """Positive where t gives too many false alarms."""
        odds = min(max(np.subtract(*h0.log_tails(t)), -1e9), 1e9)
        return odds - math.log(p_f) + math.log1p(-p_f)

    if h0.centred.all() and (h0.a < 0).all() and surplus(-tiny) > 0:
        p_d = math.exp(math.log(p_f) + offset)  # the ROC's slope is the ratio, here at its maximum
        return p_d, math.log1p(-p_d), offset
    step = h0.deviation / 100
    rough = optimize.brentq(surplus, h0.mean - 10**4 * step, h0.mean + 12 * 10**4 * step, xtol=step)
    low, high = rough - 2 * step, rough + 2 * step
    if abs(rough) < 4 * step:  # next to 0, the order of magnitude of t comes before its digits
        far = math.asinh(6 * step / tiny)
        power = optimize.bisect(lambda u: surplus(tiny * math.sinh(u)), -far, far, xtol=0.05)
        low, high = (tiny * math.sinh(power + margin) for margin in (-0.11, 0.11))
    t = optimize.brentq(surplus, low, high, xtol=tiny * 1e-16, maxiter=500)
    log_p_d, log_p_miss = h1.log_tails(t)
    return math.exp(log_p_d), log_p_miss, t + offset


def _log_ratio(d: Floats, variance: Floats, excess: Floats) -> tuple[Form, Form, float]:
    """The log-likelihood ratio less an offset, under each hypothesis, and that offset."""
    a0, b0 = excess / variance / 2, d / variance
    centred = abs(b0) < 2 * REACH * abs(a0)
    vertex = np.divide(d**2, 2 * excess, out=np.zeros_like(d), where=centred)
    h0 = Form(a0, b0, np.where(centred, vertex, -(d**2) / 2) / variance, centred)
    h1 = Form(
        excess / 2, d * np.sqrt(variance), np.where(centred, vertex * variance, d**2 / 2), centred
    )
    return h0, h1, -float(np.sum(vertex + np.log(variance) / 2))
