"""Sweeps of the matched ROC over sensor designs, and the inverse questions."""

from functools import partial
from typing import Any

import xarray as xr

from . import normal
from .design import SIGNAL, Design, listed, reach
from .grids import Formula, is_large
from .matched import least_l


def sweep(
    *,
    l: Any = None,
    n: Any = None,
    r: Any = None,
    sigma: Any = None,
    contrast: Any = None,
    k: Any = None,
    extinction: Any = None,
    p_f: Any = None,
) -> xr.Dataset:
    """The matched ROC over a grid of designs.

    Each input is a number, which adds no dimension; a sequence, which becomes a dimension of its
    name; a DataArray, which brings its own; or a mapping from sensor name to number. Any choice
    that determines `l` and does not contradict itself is valid.

    Parameters
    ----------
    l
        Detectability: √n·|contrast|/sigma, or n·|contrast|/sigma below one pixel.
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
    results = {
        name: grid.over_all(
            Formula(partial(tail, compiled=is_large(grid.sizes)), ("eta", terms["l"]))
        )
        for name, tail in (("p_d", normal.detection), ("log_p_miss", normal.log_miss))
    }
    return grid.dataset(results, grid.solved(terms))


def requirements(
    *,
    p_d: Any,
    p_f: Any,
    n: Any = None,
    r: Any = None,
    sigma: Any = None,
    contrast: Any = None,
    k: Any = None,
    extinction: Any = None,
) -> xr.Dataset:
    """What it takes to reach `p_d` at `p_f`, with inputs as for `sweep`.

    Returns
    -------
    xarray.Dataset
        The least `l`, and whichever of the least `n`, `contrast` and `k`, the longest `r` and the
        most `sigma` the inputs determine.
    """
    grid = Design(
        n=n, r=r, sigma=sigma, contrast=contrast, k=k, extinction=extinction, p_d=p_d, p_f=p_f
    )
    terms = grid.solve({"l": Formula(least_l, ("p_d", "p_f"))})
    return grid.dataset(grid.solved(terms), {})


def max_range(
    *, p_d: Any, p_f: Any, sigma: Any, contrast: Any, k: Any, extinction: Any = 0
) -> xr.DataArray:
    """The longest range that reaches `p_d` at `p_f`, with inputs as for `sweep`.

    With `extinction`, the contrast fades from its value at zero range as in `faded_contrast`.
    """
    grid = Design(sigma=sigma, contrast=contrast, k=k, extinction=extinction, p_d=p_d, p_f=p_f)
    r = Formula(reach, (Formula(least_l, ("p_d", "p_f")), "sigma", "contrast", "k", "extinction"))
    return grid.dataset({"r": grid.over_all(r)}, {}).r


def max_noise(
    *,
    p_d: Any,
    p_f: Any,
    contrast: Any,
    n: Any = None,
    r: Any = None,
    k: Any = None,
    extinction: Any = None,
) -> xr.DataArray:
    """The most noise that reaches `p_d` at `p_f`, given `n`, or `r` and `k`."""
    return _required(
        "sigma", p_d=p_d, p_f=p_f, contrast=contrast, n=n, r=r, k=k, extinction=extinction
    )


def min_contrast(
    *,
    p_d: Any,
    p_f: Any,
    sigma: Any,
    n: Any = None,
    r: Any = None,
    k: Any = None,
    extinction: Any = None,
) -> xr.DataArray:
    """The least contrast that reaches `p_d` at `p_f`, given `n`, or `r` and `k`."""
    return _required(
        "contrast", p_d=p_d, p_f=p_f, sigma=sigma, n=n, r=r, k=k, extinction=extinction
    )


def _required(name: str, **inputs: Any) -> xr.DataArray:
    ds = requirements(**inputs)
    if name not in ds.data_vars:
        raise ValueError(f"the inputs do not determine {name}: add n, or r and k")
    return ds[name]
