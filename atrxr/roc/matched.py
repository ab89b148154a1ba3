"""The ROC of a detector built for the statistics that it meets, and its detectability l."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from . import normal, pixels
from .arguments import elementwise, labelled
from .quantities import NOISE, described


@elementwise("p_d")
def p_d(l: Any, p_f: Any) -> Any:
    """The probability of detection Q(Q⁻¹(p_f) − l), at detectability `l`."""
    return normal.detection(normal.q_inverse(p_f), l)


@elementwise("log_p_miss")
def log_p_miss(l: Any, p_f: Any) -> Any:
    """ln(1 − P_D), which stays exact where P_D rounds to 1."""
    return normal.log_miss(normal.q_inverse(p_f), l)


@elementwise("auc")
def auc(l: Any) -> Any:
    """The area under the matched ROC, Φ(l/√2)."""
    return special.ndtr(l / np.sqrt(2))


@elementwise("l")
def required_l(p_d: Any, p_f: Any) -> Any:
    """The least l that reaches `p_d` at `p_f`: Q⁻¹(p_f) − Q⁻¹(p_d), or 0 where chance does."""
    return least_l(p_d, p_f)


@elementwise("l")
def l_from_n(n: Any, contrast: Any, sigma: Any) -> Any:
    """l = √n·|contrast|/σ, for `n` independent pixels of equal contrast and noise.

    Below n = 1 the feature is diluted in one pixel, and l = n·|contrast|/σ.
    """
    return detectability(n, sigma, contrast)


@elementwise("l")
def l_from_range(r: Any, contrast: Any, sigma: Any, k: Any) -> Any:
    """`l_from_n` for a feature that covers n = k/r² pixels at range `r`."""
    return detectability(k / r**2, sigma, contrast)


def l_from_pixels(contrast: Any, sigma: Any, *, gain: Any = 1, known: bool = True) -> xr.DataArray:
    """The detectability of a feature on pixels that differ: hot, cold or dead.

    Parameters
    ----------
    contrast, sigma, gain
        A value for each pixel, or one for all. Correcting a gain g leaves noise σ/g, so a dead
        pixel has ``gain=0`` or ``sigma=inf``.
    known
        Whether the detector knows each pixel's noise, which gives l = √Σ(Δμ²/σ²). One that takes
        them to be equal gets ΣΔμ²/√Σ(Δμ²σ²).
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


def _known(contrast: Any, sigma: Any, gain: Any) -> Any:
    return np.linalg.norm(contrast * gain / sigma, axis=-1)


def _unknown(contrast: Any, sigma: Any, gain: Any) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        noise = np.where(contrast == 0, 0, contrast * sigma / gain)
        return np.vecdot(contrast, contrast) / np.linalg.norm(noise, axis=-1)


def least_l(p_d: Any, p_f: Any) -> Any:
    return np.maximum(normal.q_inverse(p_f) - normal.q_inverse(p_d), 0)


def detectability(n: Any, sigma: Any, contrast: Any) -> Any:
    return pooled(n) / sigma * abs(contrast)


def pooled(n: Any) -> Any:
    """l per unit of contrast and noise: √n over whole pixels, and n for a part of one."""
    return np.minimum(np.sqrt(n), n)
