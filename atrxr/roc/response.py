"""The ROC of a linear detector behind a non-linear response, whose output is not Gaussian."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from ..core.types import Quantity
from . import pixels
from .arguments import checked, labelled
from .pixels import PLANE, plane
from .quantities import Domain, Floats, described

MAX_PIXELS = 1024
RESOLVED = Domain("at least 1e-10 for a non-linear response", 1e-10)  # the FFT rounds less away
NOISE = np.linspace(-8.5, 8.5, 2**15 + 1)
DENSITY = np.exp(-(NOISE**2) / 2) / np.exp(-(NOISE**2) / 2).sum()


def nonlinear(
    feature: ArrayLike,
    response: Callable[..., Floats],
    *,
    sigma: Quantity,
    p_f: Quantity,
    background: Quantity = 0,
    **parameters: Quantity,
) -> xr.Dataset:
    """The ROC of a feature's matched filter when each noisy pixel first passes through `response`.

    The distributions of the pixels' terms are convolved on a grid, which gives about three digits.
    Where the output has ties, as under saturation, they are broken at random to meet `p_f`.

    Parameters
    ----------
    feature
        Its contrast with the background, flat or over (y, x), on at most 1,024 pixels.
    response
        A function of an array of pixel values and of `parameters`.
    sigma, background
        The standard deviation of independent noise, and the level of the background.
    p_f
        The probability of a false alarm, at least 1e-10.
    **parameters
        Passed to `response` one value at a time. These and the other numbers can be swept.

    Returns
    -------
    xarray.Dataset
        `p_d`.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import roc
    >>> def saturating(x, level):
    ...     return np.minimum(x, level)
    >>> result = roc.nonlinear(np.full(4, 2), saturating, level=[1, 9], sigma=1, p_f=1e-3)
    >>> result.p_d.values.round(2)
    array([0.55, 0.82])
    """
    swept = {"sigma": sigma, "background": background, **parameters}
    given = labelled({"feature": plane("feature", feature)}, **swept, p_f=p_f)
    rates = checked("p_f", given["p_f"], RESOLVED)
    shared = {dim for name in ("feature", *swept) for dim in given[name].dims}
    curve = [str(dim) for dim in rates.dims if dim not in shared]
    arguments = [(given["feature"], PLANE), (rates, curve), *((given[name], []) for name in swept)]
    function = partial(_curve, response, list(parameters))
    return described({"p_d": pixels.apply(function, arguments, [curve], vectorize=True)})


def _curve(
    response: Callable[..., Floats],
    names: list[str],
    feature: Floats,
    p_f: Floats,
    sigma: float,
    background: float,
    *values: float,
) -> Floats:
    contrasts, counts = np.unique(feature[feature != 0], return_counts=True)
    if counts.sum() > MAX_PIXELS:
        raise ValueError(
            f"feature covers {counts.sum():,} pixels, above {MAX_PIXELS:,}; use monte_carlo"
        )
    if not counts.size or np.isnan(contrasts.sum() + sigma + background + sum(values)):
        return np.full(np.shape(p_f), np.nan)
    respond = partial(response, **dict(zip(names, values, strict=True)))
    levels = (background + on * contrasts[:, None] for on in (0, 1))
    terms = np.stack([contrasts[:, None] * respond(level + sigma * NOISE) for level in levels])
    if not np.isfinite(terms).all():
        raise ValueError(
            "response must be finite within 8.5 sigma of the background and the feature"
        )
    return _p_d(terms, counts, np.ravel(p_f)).reshape(np.shape(p_f))


def _p_d(terms: Floats, counts: NDArray[np.intp], p_f: Floats, zooms: int = 6) -> Floats:
    """P_D from each kind of pixel's term at each value of NOISE, under both hypotheses."""
    low, high = terms.min(axis=(0, 2)), terms.max(axis=(0, 2))
    span, n = counts @ (high - low), counts.sum()
    if span == 0:
        return p_f
    size = fft.next_fast_len(max(2**16, 1024 * n), real=True)
    step = span / (size - n - 1)
    false, true = (_survival((kinds - low[:, None]) / step, counts, size) for kinds in terms)
    p_d = np.interp(p_f, false, true)
    # A long tail leaves few steps for the bulk. But a term beyond what decides the sum by itself
    # can be clipped there, which makes the grid finer.
    for i, place in enumerate(np.searchsorted(false, p_f).clip(1, size - 1)):
        floor = np.maximum(low, high - (place + n + 2) * step)
        ceiling = np.minimum(high, low + (size - place + n + 2) * step)
        coarse = false[place + 1] - false[place - 1] > 0.01 * min(p_f[i], 1 - p_f[i])
        rounding, clipped_span = 1e-9 * counts @ abs(ceiling), counts @ (ceiling - floor)
        if zooms and coarse and rounding < clipped_span < span / 2:
            clipped = np.clip(terms, floor[:, None], ceiling[:, None])
            (p_d[i],) = _p_d(clipped, counts, p_f[i : i + 1], zooms - 1)
    return p_d


def _survival(places: Floats, counts: NDArray[np.intp], size: int) -> Floats:
    """The chance that the sum is in the top 0, 1, 2... steps of the grid."""
    spectrum = np.ones(size // 2 + 1, complex)
    for place, count in zip(places, counts, strict=True):
        index = place.astype(int)
        upper = DENSITY * (place - index)
        masses = np.bincount(index, DENSITY - upper, size) + np.bincount(index + 1, upper, size)
        spectrum *= fft.rfft(masses) ** count
    sums = np.r_[0, np.cumsum(fft.irfft(spectrum, size)[::-1])]
    return np.maximum.accumulate(sums).clip(0, 1)
