"""The ROC of a detector built for the statistics that it meets, and its detectability l."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from . import normal, pixels
from .arguments import labelled
from .elementwise import elementwise
from .quantities import NOISE, Floats, Numbers, described


@elementwise("p_d")
def p_d(l: Numbers, p_f: Numbers) -> Numbers:
    """The probability of detection Q(Q⁻¹(p_f) − l), at detectability `l`.

    Examples
    --------
    >>> from atrxr import roc
    >>> print(f"{roc.p_d(3, 1e-3):.3f}")
    0.464
    >>> roc.p_d([3, 5], 1e-3).sel(l=5).round(3).item()
    0.972
    """
    return normal.detection(normal.q_inverse(p_f), l)


@elementwise("log_p_miss")
def log_p_miss(l: Numbers, p_f: Numbers) -> Numbers:
    """ln(1 − P_D), which stays exact where P_D rounds to 1.

    Examples
    --------
    >>> from atrxr import roc
    >>> print(f"{roc.log_p_miss(20, 1e-12):.1f}")
    -87.5
    """
    return normal.log_miss(normal.q_inverse(p_f), l)


@elementwise("auc")
def auc(l: Numbers) -> Numbers:
    """The area under the matched ROC, Φ(l/√2).

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.auc([0, 1, 3]).values.round(3)
    array([0.5  , 0.76 , 0.983])
    """
    return special.ndtr(l / np.sqrt(2))


@elementwise("l")
def required_l(p_d: Numbers, p_f: Numbers) -> Numbers:
    """The least l that reaches `p_d` at `p_f`: Q⁻¹(p_f) − Q⁻¹(p_d), or 0 where chance does.

    Examples
    --------
    >>> from atrxr import roc
    >>> print(f"{roc.required_l(p_d=0.9, p_f=1e-6):.2f}")
    6.03
    """
    return least_l(p_d, p_f)


@elementwise("l")
def l_from_n(n: Numbers, contrast: Numbers, sigma: Numbers) -> Numbers:
    """``l = √n·|contrast|/σ``, for `n` independent pixels of equal contrast and noise.

    Below n = 1 the feature is diluted in one pixel, and ``l = n·|contrast|/σ``.

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.l_from_n([0.25, 1, 4], contrast=6, sigma=2).values
    array([0.75, 3.  , 6.  ])
    """
    return detectability(n, sigma, contrast)


@elementwise("l")
def l_from_range(r: Numbers, contrast: Numbers, sigma: Numbers, k: Numbers) -> Numbers:
    """`l_from_n` for a feature that covers n = k/r² pixels at range `r`.

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.l_from_range([2, 4, 8], contrast=6, sigma=2, k=16).values
    array([6.  , 3.  , 0.75])
    """
    return detectability(k / r**2, sigma, contrast)


def l_from_pixels(
    contrast: ArrayLike, sigma: ArrayLike, *, gain: ArrayLike = 1, known: bool = True
) -> xr.DataArray:
    """The detectability of a feature on pixels that differ: hot, cold or dead.

    Parameters
    ----------
    contrast, sigma, gain
        A value for each pixel, or one for all. Correcting a gain g leaves noise σ/g, so a dead
        pixel has ``gain=0`` or ``sigma=inf``.
    known
        Whether the detector knows each pixel's noise, which gives l = √Σ(Δμ²/σ²). One that takes
        them to be equal gets ΣΔμ²/√Σ(Δμ²σ²).

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.l_from_pixels(1, sigma=[1, 1, 1, 4]).item()
    1.75
    >>> roc.l_from_pixels(1, sigma=[1, 1, 1, 4], known=False).round(2).item()
    0.92
    """
    given = {"contrast": contrast, "sigma": sigma, "gain": gain}
    arrays = {n: pixels.values(n, v, NOISE if n == "sigma" else None) for n, v in given.items()}
    arguments = xr.broadcast(*labelled(arrays).values())
    if pixels.PIXEL not in arguments[0].dims:
        raise ValueError(
            "contrast, sigma or gain must have a value for each pixel; else use l_from_n"
        )
    l = pixels.apply(_known if known else _unknown, [(a, [pixels.PIXEL]) for a in arguments])
    return described({"l": l}).l


def _known(contrast: Floats, sigma: Floats, gain: Floats) -> Floats:
    return np.linalg.norm(contrast * gain / sigma, axis=-1)


def _unknown(contrast: Floats, sigma: Floats, gain: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        noise = np.where(contrast == 0, 0, contrast * sigma / gain)
        return np.vecdot(contrast, contrast) / np.linalg.norm(noise, axis=-1)


def least_l(p_d: Numbers, p_f: Numbers) -> Numbers:
    return np.maximum(normal.q_inverse(p_f) - normal.q_inverse(p_d), 0)


def detectability(n: Numbers, sigma: Numbers, contrast: Numbers) -> Numbers:
    return pooled(n) / sigma * np.abs(contrast)


def pooled(n: Numbers) -> Numbers:
    """l per unit of contrast and noise: √n over whole pixels, and n for a part of one."""
    return np.minimum(np.sqrt(n), n)
