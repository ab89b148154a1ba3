"""The probability of detecting a described target in each frame's own clutter."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import xarray as xr

from ...core.frame import Frame
from ...core.types import Quantity, Source
from ...io.swept import as_swept
from ...roc.optics import faded, side_at
from ..swept import arguments
from .filters import Square
from .formulas import Formula, over_grid
from .limits import check_target
from .odds import Decision, decision, longest_range, response

Design = Callable[[Frame, Square, float, bool, float], Decision | None]
IF_GAUSSIAN = ", were the clutter Gaussian"


def predict(
    ds: Source,
    *,
    r: Quantity | None = None,
    k: Quantity,
    contrast: Quantity,
    p_f: Quantity,
    sigma: Quantity = 0,
    blur: Quantity = 0,
    extinction: Quantity = 0,
    jitter: bool = True,
    goal: Quantity | None = 0.9,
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

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr.detect import predict
    >>> frame = np.random.default_rng(0).normal(100, 2, (200, 200))
    >>> found = predict(frame, r=[1, 2, 4], k=16, contrast=5, p_f=1e-2).squeeze()
    >>> found.p_d.values.round(1)
    array([1. , 0.9, 0.2])
    >>> round(float(found.max_range), 1)
    2.1
    """
    if r is None and goal is None:
        raise ValueError("r and goal are both missing: give r for p_d, or goal for max_range")
    ds = as_swept(ds)
    for name, value in ("sigma", sigma), ("blur", blur):
        if name in ds.dims and isinstance(value, Sequence | np.ndarray):
            raise ValueError(
                f"the stack is swept over {name}, which its frames have already; leave {name} "
                "out, or add more as a DataArray over a dimension of another name"
            )
    given = arguments(
        ds,
        **({} if r is None else {"r": r}),
        sigma=sigma,
        p_f=p_f,
        contrast=contrast,
        k=k,
        blur=blur,
        extinction=extinction,
        **({} if goal is None else {"goal": goal}),
    )
    check_target(ds, given, jitter)
    if goal is not None and "r" in given["contrast"].dims:
        given |= _at_zero_range(given)
    formulas = {} if r is None else _at_each_range(jitter)
    if goal is not None:
        formulas |= _longest_ranges(jitter)
    return over_grid(ds, formulas, given)


def _at_each_range(jitter: bool) -> dict[str, Formula]:
    about, gaussian = "probability of detection", partial(_gaussian, tails=True)
    return {
        "p_d": Formula(partial(_p_d, decision, jitter), about),
        "p_d_gaussian": Formula(partial(_p_d, gaussian, jitter), about + IF_GAUSSIAN),
        "l": Formula(partial(_l, jitter), "detectability l"),
    }


def _longest_ranges(jitter: bool) -> dict[str, Formula]:
    about, gaussian = "longest range of detection", partial(_gaussian, tails=False)
    return {
        "max_range": Formula(partial(_max_range, decision, jitter), about, "range"),
        "max_range_gaussian": Formula(
            partial(_max_range, gaussian, jitter), about + IF_GAUSSIAN, "range"
        ),
    }


def _at_zero_range(given: dict[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    """The contrast and extinction behind a contrast that is given for each range.

    The longest range lies between or beyond those, so it takes the law by which they fade.
    """
    left = given["contrast"]
    left, r = xr.broadcast(left, given["r"] if "r" in given else left["r"])
    near, far = (left.where(r == end).mean("r") for end in (r.min("r"), r.max("r")))
    with np.errstate(all="ignore"):
        rate = np.log(near / far) / (r.max("r") - r.min("r"))
        contrast = near * np.exp(rate * r.min("r"))
        error = abs(contrast * np.exp(-rate * r) / left - 1)
    if not ((error < 1e-6) | left.isnull()).all() or (rate < 0).any():
        raise ValueError(
            "contrast differs along r, but not by one extinction, so max_range cannot follow it; "
            "give the contrast at zero range and extinction, or goal=None"
        )
    return {"contrast": contrast, "extinction": given["extinction"] + rate}


def _gaussian(
    frame: Frame, target: Square, sigma: float, cold: bool, p_f: float, *, tails: bool
) -> Decision | None:
    """Asking for `tails` shares the work with `decision`, where that meets the same target."""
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
    target = Square(side_at(k, r), blur, jitter)
    found = design(frame, target, sigma, contrast < 0, p_f)
    return found.p_d(faded(abs(contrast), extinction, r)) if found else None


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
    found = response(frame, Square(side_at(k, r), blur, jitter), sigma, True)
    left = faded(abs(contrast), extinction, r)
    return left * found.gains.mean() / found.spread if found else None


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
        target = Square(side_at(k, r), blur, jitter)
        if (found := design(frame, target, sigma, contrast < 0, p_f)) is None:
            return math.nan
        return found.least_contrast(goal) / abs(contrast)

    if goal <= p_f or not contrast:
        return np.inf if goal <= p_f else None
    return longest_range(cache(needed), k, blur, extinction)
