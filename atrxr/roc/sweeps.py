"""Sweeps of the matched ROC over sensor designs, and the inverse questions."""

from functools import partial

import xarray as xr

from ..core.types import Quantity
from . import normal
from .design import SIGNAL, Design, listed, reach
from .grids import Formula, is_large
from .matched import least_l


def sweep(
    *,
    l: Quantity | None = None,
    n: Quantity | None = None,
    r: Quantity | None = None,
    sigma: Quantity | None = None,
    contrast: Quantity | None = None,
    k: Quantity | None = None,
    extinction: Quantity | None = None,
    p_f: Quantity | None = None,
) -> xr.Dataset:
    """The matched ROC over a grid of designs.

    Each input is a number, which adds no dimension; a sequence, which becomes a dimension of its
    name; a DataArray, which brings its own; or a mapping from sensor name to number. Any choice
    that determines `l` and does not contradict itself is valid.

    Parameters
    ----------
    l
        Detectability: ``√n·|contrast|/sigma``, or ``n·|contrast|/sigma`` below one pixel.
    n, r, k
        Pixels on the feature, range, and pixels at unit range: n = k/r².
    sigma, contrast
        The noise of a pixel, and the feature's difference from the background in the same unit.
    extinction
        If given, `contrast` is that at zero range, and fades by exp(−extinction·r).
    p_f
        Probability of a false alarm at one position.

    Returns
    -------
    xarray.Dataset
        `p_d` and `log_p_miss` over every swept dimension, with the inputs and the quantities that
        they determine as coordinates. Whatever has more than 262,144 cells is lazy.

    Examples
    --------
    >>> from atrxr import roc
    >>> grid = roc.sweep(r=[2, 4, 8], sigma=[1, 2], contrast=3, k=64, p_f=1e-6)
    >>> grid.p_d.dims
    ('r', 'sigma')
    >>> grid.p_d.sel(sigma=1).values.round(2)
    array([1.  , 0.89, 0.04])
    """
    if p_f is None:
        raise ValueError("p_f is missing: give the probability of a false alarm, such as 1e-6")
    grid = Design(
        l=l, n=n, r=r, sigma=sigma, contrast=contrast, k=k, extinction=extinction, p_f=p_f
    )
    terms = grid.solve({})
    if "l" not in terms:
        lacking = [name for name in SIGNAL[1:] if name not in terms]
        ways = ["n (or r and k)" if name == "n" else name for name in lacking]
        raise ValueError(f"the inputs do not determine l: give l, or add {listed(ways)}")
    grid.inputs["eta"] = normal.q_inverse(grid.inputs["p_f"])
    results = {}
    for name, tail in ("p_d", normal.detection), ("log_p_miss", normal.log_miss):
        formula = Formula(partial(tail, compiled=is_large(grid.sizes)), ("eta", terms["l"]))
        results[name] = grid.over_all(formula)
    return grid.dataset(results, grid.solved(terms))


def requirements(
    *,
    p_d: Quantity,
    p_f: Quantity,
    n: Quantity | None = None,
    r: Quantity | None = None,
    sigma: Quantity | None = None,
    contrast: Quantity | None = None,
    k: Quantity | None = None,
    extinction: Quantity | None = None,
) -> xr.Dataset:
    """What it takes to reach `p_d` at `p_f`, with inputs as for `sweep`.

    Returns
    -------
    xarray.Dataset
        The least `l`, and whichever of the least `n`, `contrast` and `k`, the longest `r` and the
        most `sigma` the inputs determine.

    Examples
    --------
    >>> from atrxr import roc
    >>> needs = roc.requirements(p_d=0.9, p_f=1e-6, sigma=1, contrast=3, k=64)
    >>> print(f"l = {needs.l:.2f}, n = {needs.n:.2f}, r = {needs.r:.2f}")
    l = 6.03, n = 4.05, r = 3.98
    """
    grid = Design(
        n=n, r=r, sigma=sigma, contrast=contrast, k=k, extinction=extinction, p_d=p_d, p_f=p_f
    )
    terms = grid.solve({"l": Formula(least_l, ("p_d", "p_f"))})
    return grid.dataset(grid.solved(terms), {})


def max_range(
    *,
    p_d: Quantity,
    p_f: Quantity,
    sigma: Quantity,
    contrast: Quantity,
    k: Quantity,
    extinction: Quantity | None = 0,
) -> xr.DataArray:
    """The longest range that reaches `p_d` at `p_f`, with inputs as for `sweep`.

    With `extinction`, the contrast fades from its value at zero range as in `faded_contrast`.

    Examples
    --------
    >>> from atrxr import roc
    >>> r = roc.max_range(p_d=0.9, p_f=1e-6, sigma=1, contrast=3, k=64, extinction=[0, 0.1])
    >>> r.values.round(2)
    array([3.98, 2.96])
    """
    extinction = 0 if extinction is None else extinction
    grid = Design(sigma=sigma, contrast=contrast, k=k, extinction=extinction, p_d=p_d, p_f=p_f)
    r = Formula(reach, (Formula(least_l, ("p_d", "p_f")), "sigma", "contrast", "k", "extinction"))
    return grid.dataset({"r": grid.over_all(r)}, {}).r


def max_noise(
    *,
    p_d: Quantity,
    p_f: Quantity,
    contrast: Quantity,
    n: Quantity | None = None,
    r: Quantity | None = None,
    k: Quantity | None = None,
    extinction: Quantity | None = None,
) -> xr.DataArray:
    """The most noise that reaches `p_d` at `p_f`, given `n`, or `r` and `k`.

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.max_noise(p_d=0.9, p_f=1e-6, contrast=3, n=[4, 16]).values.round(2)
    array([0.99, 1.99])
    """
    needs = requirements(p_d=p_d, p_f=p_f, contrast=contrast, n=n, r=r, k=k, extinction=extinction)
    return _solved(needs, "sigma")


def min_contrast(
    *,
    p_d: Quantity,
    p_f: Quantity,
    sigma: Quantity,
    n: Quantity | None = None,
    r: Quantity | None = None,
    k: Quantity | None = None,
    extinction: Quantity | None = None,
) -> xr.DataArray:
    """The least contrast that reaches `p_d` at `p_f`, given `n`, or `r` and `k`.

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.min_contrast(p_d=0.9, p_f=1e-6, sigma=1, r=[4, 8, 16], k=64).values.round(1)
    array([ 3. ,  6. , 24.1])
    """
    needs = requirements(p_d=p_d, p_f=p_f, sigma=sigma, n=n, r=r, k=k, extinction=extinction)
    return _solved(needs, "contrast")


def _solved(needs: xr.Dataset, name: str) -> xr.DataArray:
    if name not in needs.data_vars:
        raise ValueError(f"the inputs do not determine {name}: add n, or r and k")
    return needs[name]
