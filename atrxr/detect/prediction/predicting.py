"""The probability of detecting a described target in each frame's own clutter."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import xarray as xr

from ...core.dims import frame_sizes
from ...core.frame import Frame
from ...io.stack import as_stack
from ...roc.pixels import MATRIX
from . import clutter
from .clutter import FEWEST_CELLS, WINDOW, Array
from .filters import SPAN, Square, check_measurable
from .formulas import Result, arguments, known, over_grid
from .odds import Detector, detector, longest_range, response

Design = Callable[[Frame, Square, float, bool, float], Detector | None]


def predict(
    ds: Any,
    *,
    r: Any = None,
    k: Any,
    contrast: Any,
    p_f: Any,
    sigma: Any = 0,
    blur: Any = 0,
    extinction: Any = 0,
    jitter: bool = True,
    goal: Any = 0.9,
) -> xr.Dataset:
    """Predict how often a matched filter would find a described target in each frame.

    The target is a square of n = k/r² pixels, anywhere in the frame. Each argument is a number,
    which adds no dimension; a sequence, which becomes a dimension of its name; a DataArray; or a
    mapping from sensor name to number.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes. Its labelled targets do not count as clutter.
    r, k
        The range, and the pixels that the target covers at unit range, as in `atrxr.roc.sweep`.
        Without `r`, the result holds only the longest ranges.
    contrast
        What the target adds to the background, in counts; negative for a cold one.
    p_f
        The probability of a false alarm at one position.
    sigma
        White noise in counts, on top of the noise that the frames hold.
    blur
        The standard deviation of the optics' blur, in pixels.
    extinction
        The contrast is that at zero range, and fades by exp(−extinction·r).
    jitter
        Average over the target's sub-pixel position, which the filter does not know. If false, its
        corner lies on a pixel's corner, as no real target's does.
    goal
        The P_D that the longest range must reach. None leaves the ranges out, which is quicker.

    Returns
    -------
    xarray.Dataset
        Lazy, over (sensor, frame, r, sigma, p_f). `p_d` and `max_range` come from the distribution
        of the filter's response to the frame, and are NaN where `p_f` is less than 5 of its
        positions. `l`, `p_d_gaussian` and `max_range_gaussian` come from its variance alone.
        A range is NaN if no target that fits the frame reaches `goal`.

    Raises
    ------
    ValueError
        If no frame is large enough for any of the targets, or for any `p_f`.
    """
    if r is None and goal is None:
        raise ValueError("r and goal are both missing: give r for p_d, or goal for max_range")
    ds, results = as_stack(ds), {}
    given = {} if r is None else {"r": r}
    given |= {"sigma": sigma, "p_f": p_f, "contrast": contrast, "k": k, "blur": blur}
    given |= {"extinction": extinction} | ({} if goal is None else {"goal": goal})
    given = arguments(ds, **given)
    check_target(ds, given, jitter)
    if goal is not None and "r" in given["contrast"].dims:
        given |= _at_zero_range(given)
    gaussian = ", were the clutter Gaussian"
    if r is not None:
        about = "probability of detection"
        results["p_d"] = Result(partial(_p_d, detector, jitter), about)
        results["p_d_gaussian"] = Result(
            partial(_p_d, partial(_gaussian, True), jitter), about + gaussian
        )
        results["l"] = Result(partial(_l, jitter), "detectability l")
    if goal is not None:
        for name, design, note in (
            ("", detector, ""),
            ("_gaussian", partial(_gaussian, False), gaussian),
        ):
            about = "longest range of detection" + note
            results["max_range" + name] = Result(
                partial(_max_range, design, jitter), about, "range"
            )
    return over_grid(ds, results, given)


def check_target(ds: xr.Dataset, given: dict[str, xr.DataArray], jitter: bool) -> None:
    """Refuse a call whose every P_D would be NaN for the size of the frames."""
    if not isinstance(jitter, bool | np.bool_):
        raise ValueError(f"jitter must be True or False; got {jitter!r}")
    side = known((given["k"] ** 0.5 / given["r"]).rename("r")).min() if "r" in given else 1
    target = Square(float(side), float(known(given["blur"]).min()), jitter)
    check_measurable(ds, target, float(known(given["p_f"]).max()))


def _at_zero_range(given: dict[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    """The contrast and extinction behind a contrast that is given for each range.

    The longest range lies between or beyond those, so it takes the law by which they fade.
    """
    faded = given["contrast"]
    faded, r = xr.broadcast(faded, given["r"] if "r" in given else faded["r"])
    near, far = (faded.where(r == end).mean("r") for end in (r.min("r"), r.max("r")))
    with np.errstate(all="ignore"):
        rate = np.log(near / far) / (r.max("r") - r.min("r"))
        contrast = near * np.exp(rate * r.min("r"))
        error = abs(contrast * np.exp(-rate * r) / faded - 1)
    if not ((error < 1e-6) | faded.isnull()).all() or (rate < 0).any():
        raise ValueError(
            "contrast differs along r, but not by one extinction, so max_range cannot follow it; "
            "give the contrast at zero range and extinction, or goal=None"
        )
    return {"contrast": contrast, "extinction": given["extinction"] + rate}


def clutter_covariance(ds: Any, n: Any) -> xr.DataArray:
    """Measure each frame's clutter in the window of a target of `n` pixels.

    The window is 9×9 cells, each the mean of a square of ⌈√n / 5⌉ pixels. `n` can be swept.

    Returns
    -------
    xarray.DataArray
        The lazy covariance between the cells, in raster order along `pixel` and `pixel2`, as
        `atrxr.roc` takes it. It is NaN where a frame is too small for the window.
    """
    sizes = dict.fromkeys(MATRIX, WINDOW**2)
    result = Result(_covariance, "covariance of the clutter", "counts^2", sizes)
    ds = as_stack(ds)
    given = arguments(ds, n=n)
    cell = _cell(known(given["n"]).min())
    rows, columns = (np.maximum(size + 1.0 - float(WINDOW * cell), 0) for size in frame_sizes(ds))
    if rows.size and (rows * columns).max() / cell < FEWEST_CELLS * cell:
        side = math.ceil((math.sqrt(FEWEST_CELLS) + WINDOW) * cell)
        raise ValueError(
            f"n is too large for every frame: its covariance takes {side}×{side} pixels; "
            "give a smaller n or larger frames"
        )
    return over_grid(ds, {"covariance": result}, given).covariance


def _cell(n: float) -> int:
    return max(math.ceil(math.sqrt(n) / SPAN - 1e-9), 1)


def _covariance(frame: Frame, n: float) -> Array | None:
    return clutter.covariance(frame, _cell(n))


def _gaussian(
    tails: bool, frame: Frame, target: Square, sigma: float, cold: bool, p_f: float
) -> Detector | None:
    """Asking for `tails` shares the work with `detector`, where that meets the same target."""
    found = response(frame, target, sigma, tails)
    return found.gaussian(p_f) if found else None


def _p_d(
    design: Design,
    jitter: bool,
    frame: Frame,
    r: float,
    k: float,
    contrast: float,
    sigma: float,
    p_f: float,
    blur: float,
    extinction: float,
) -> float | None:
    target = Square(math.sqrt(k) / r, blur, jitter)
    found = design(frame, target, sigma, contrast < 0, p_f)
    return found.p_d(abs(contrast) * math.exp(-extinction * r)) if found else None


def _l(
    jitter: bool,
    frame: Frame,
    r: float,
    k: float,
    contrast: float,
    sigma: float,
    blur: float,
    extinction: float,
) -> float | None:
    found = response(frame, Square(math.sqrt(k) / r, blur, jitter), sigma, True)
    return (
        abs(contrast) * math.exp(-extinction * r) * found.gains.mean() / found.spread
        if found
        else None
    )


def _max_range(
    design: Design,
    jitter: bool,
    frame: Frame,
    k: float,
    contrast: float,
    sigma: float,
    p_f: float,
    blur: float,
    extinction: float,
    goal: float,
) -> float | None:
    def needed(r: float) -> float:
        target = Square(math.sqrt(k) / r, blur, jitter)
        if (found := design(frame, target, sigma, contrast < 0, p_f)) is None:
            return math.nan
        return found.least_contrast(goal) / abs(contrast)

    if goal <= p_f or not contrast:
        return np.inf if goal <= p_f else None
    return longest_range(cache(needed), k, blur, extinction)
