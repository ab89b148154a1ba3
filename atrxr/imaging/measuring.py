"""`measured_performance`: P_D and range in real clutter, at thresholds pooled over the footage."""

from collections.abc import Callable, Hashable
from functools import partial
from numbers import Integral

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.parameters import lined_up
from ..core.types import Quantity, Source
from ..evaluation.resampling import check_draws
from ..io.swept import as_swept
from ..kernels.forms import Float64s
from ..roc.arguments import swept
from ..roc.quantities import Domain
from .atmosphere import Transmission
from .camera import Camera
from .described import target_of
from .pooled import UNKNOWN, Figure, Pool, longest_ranges
from .pooled_rates import check_enough_positions, check_supported, rate_asked
from .pooling import pools_of
from .quantities import with_units
from .ranges import Size

MOST_TRIALS = 1_000_000
GOALS = Domain("a probability between 0 and 1", 1e-3, 1 - 1e-3)
FIGURES = {
    "p_d": "probability of detection",
    "threshold": "threshold, in standard deviations of a frame's response",
    "measured_p_f": "share of the positions that pass the threshold",
}
ENDS = {"": "{}", "_low": "lower end of the 95% interval of {}"}
ENDS["_high"] = "upper end of the 95% interval of {}"


def measured_performance(
    ds: Source,
    camera: Camera | None = None,
    *,
    r: Quantity,
    k: Quantity | None = None,
    contrast: Quantity | None = None,
    blur: Quantity | None = None,
    size: Size | None = None,
    delta_t: Quantity | None = None,
    counts_per_kelvin: Quantity | None = None,
    extinction: Quantity = 0,
    transmission: Transmission | None = None,
    p_f: Quantity | None = None,
    alarms_per_hour: Quantity | None = None,
    threshold: Quantity | None = None,
    frame_rate: Quantity | None = None,
    goal: Quantity = 0.9,
    known_phase: bool = False,
    clip: str | xr.DataArray | None = None,
    trials: int = 10_000,
    resamples: int = 200,
    seed: int = 0,
) -> xr.Dataset:
    """Measure P_D against range in the clutter of footage, with one threshold for all of it.

    The detector is the matched filter of `atrxr.detect.implant`, trained on each frame and scaled
    by the spread of its response there. Each range has its own filter and threshold.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes. Its labels are no false alarms.
    camera, r, k, contrast, blur, size, delta_t, counts_per_kelvin, extinction, transmission
        The target, as for `insert`.
    p_f, alarms_per_hour, threshold
        Give one: the share of positions that pass, their number in an hour, or the `threshold` of
        an earlier result, to try it on other footage.
    frame_rate
        In hertz, for `alarms_per_hour` without a camera.
    goal
        The P_D that defines `max_range`.
    known_phase
        Tell the filter where the target lies within its pixel, as `performance` assumes.
    clip, resamples, seed
        What is resampled together, how often and from which seed, as for `atrxr.evaluate`.
    trials
        About how many targets to try in all, at each range.

    Returns
    -------
    xarray.Dataset
        Computed, over `sensor` and what is swept: `p_d`, `threshold`, `measured_p_f` and, along a
        list of `r` that brackets it, `max_range`. Each has `_low` and `_high` for its 95% interval.
        They are NaN at a rate below `lowest_p_f`, the least that the footage supports.

    Raises
    ------
    ValueError
        If the footage supports none of the rates. It says how much footage they would take.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import imaging
    >>> frames = np.random.default_rng(0).normal(100, 2, (20, 128, 128))
    >>> found = imaging.measured_performance(frames, r=[1, 2, 4], k=16, contrast=8, p_f=1e-4)
    >>> found.p_d.squeeze().values.round(1)
    array([1. , 1. , 0.1])
    >>> round(found.max_range.item())
    2
    """
    ds = as_swept(ds)
    in_metres = {"size": size, "delta_t": delta_t, "transmission": transmission}
    in_metres["counts_per_kelvin"] = counts_per_kelvin
    in_pixels = {"k": k, "contrast": contrast, "blur": blur}
    target = target_of(ds, camera, r, extinction, in_pixels, in_metres)
    check_draws(resamples, seed)
    if not (isinstance(trials, Integral) and 1 <= trials <= MOST_TRIALS):
        raise ValueError(f"trials must be a whole number from 1 to {MOST_TRIALS:,}; got {trials!r}")
    rates = {"p_f": p_f, "alarms_per_hour": alarms_per_hour, "threshold": threshold}
    asked, setting = rate_asked(ds, camera, frame_rate, rates)
    goals = lined_up("goal", swept("goal", goal, GOALS), ds).reset_coords(drop=True)
    if "frame" in {*target.given.dims, *setting.dims, *goals.dims}:
        raise ValueError("frames are pooled, so no argument may differ along frame")
    is_rate = threshold is None
    if is_rate:
        check_enough_positions(ds, setting)

    pools = pools_of(ds, target, known_phase, clip, trials, resamples, seed)
    lowest = xr.apply_ufunc(Pool.lowest_rate, pools, vectorize=True, output_dtypes=[float])
    check_supported(ds, pools, lowest, setting if is_rate else None)
    levels = _each(partial(_thresholds, is_rate), pools, setting)
    found = {
        "p_d": _each(_p_d, pools, levels, abs(target.contrast)),
        "threshold": _each(_threshold, pools, levels),
        "measured_p_f": _each(_p_f, pools, levels),
    }
    result = xr.Dataset({"lowest_p_f": lowest.assign_attrs(long_name="lowest P_F", units="1")})
    for name, figures in found.items():
        result = result.assign(_with_interval(name, figures, FIGURES[name], "1"))
    if target.given.sizes.get("r", 0) > 1 and "r" not in ds.dims:
        least = _each(_least_contrasts, pools, levels, goals)
        short = _each(_shortfalls, least, abs(target.contrast))
        ranges = _each(_max_range, pools, short, short.r.drop_attrs(), along="r")
        units = target.given.r.attrs["units"]
        result = result.assign(_with_interval("max_range", ranges, "longest range", units))
    given = {"goal": goals} | ({asked.name: asked} if is_rate else {})
    coords = with_units(xr.Dataset(coords={name: v.variable for name, v in given.items()})).coords
    used = {n: c.variable for each in (coords, target.given.coords) for n, c in each.items()}
    new = {n: c for n, c in used.items() if {*c.dims} <= {*result.dims} and n not in ds.dims}
    return result.assign_coords(new)


def _each(
    function: Callable[..., object], *arrays: xr.DataArray, along: Hashable | None = None
) -> xr.DataArray:
    """A function's objects at each cell. It takes whole lines `along` a dimension, if given."""
    core = [[along] if along in array.dims else [] for array in arrays]

    def over_cells(*values: NDArray[np.generic]) -> NDArray[np.object_]:
        shapes = [v.shape[: v.ndim - len(dims)] for v, dims in zip(values, core, strict=True)]
        results = np.empty(np.broadcast_shapes(*shapes), object)
        wide = [
            np.broadcast_to(v, results.shape + v.shape[len(shape) :])
            for v, shape in zip(values, shapes, strict=True)
        ]
        for at in np.ndindex(results.shape):
            results[at] = function(*(v[at] for v in wide))
        return results

    return xr.apply_ufunc(over_cells, *arrays, input_core_dims=core, keep_attrs=False)


def _thresholds(is_rate: bool, pool: Pool, setting: float) -> Float64s | None:
    """In each weighting, or None where the footage gives none."""
    if is_rate:
        return pool.thresholds(setting) if setting >= pool.lowest_rate() else None
    is_known = pool.frames.size and not np.isnan(setting)
    return np.full(pool.draws.weights.shape[1], setting) if is_known else None


def _threshold(pool: Pool, levels: Float64s | None) -> Figure:
    return UNKNOWN if levels is None else pool.percentiles(levels)


def _p_f(pool: Pool, levels: Float64s | None) -> Figure:
    return UNKNOWN if levels is None else pool.p_f(levels[0])


def _p_d(pool: Pool, levels: Float64s | None, contrast: float) -> Figure:
    return UNKNOWN if levels is None else pool.p_d(levels, contrast)


def _least_contrasts(pool: Pool, levels: Float64s | None, goal: float) -> Float64s | None:
    return None if levels is None else pool.least_contrasts(levels, goal)


def _shortfalls(least: Float64s | None, contrast: float) -> Float64s | None:
    return None if least is None else least / max(contrast, 1e-200)


def _max_range(pools: NDArray[np.object_], shortfalls: NDArray[np.object_], r: Float64s) -> Figure:
    """From the ranges beyond the last that has no threshold."""
    unknown = np.array([each is None for each in shortfalls])
    used = np.flatnonzero(r > r[unknown].max(initial=0))
    used = used[np.unique(r[used], return_index=True)[1]]
    if used.size < 2:
        return UNKNOWN
    figure = pools[used[0]].percentiles(longest_ranges(r[used], np.stack([*shortfalls[used]])))
    value, low, high = (each if 0 < each < np.inf else np.nan for each in figure)
    return value, low, high


def _with_interval(
    name: str, figures: xr.DataArray, about: str, units: str
) -> dict[str, xr.DataArray]:
    values = np.array(figures.values.tolist(), float)
    return {
        name + end: figures.copy(data=values[..., place]).assign_attrs(
            long_name=text.format(about), units=units
        )
        for place, (end, text) in enumerate(ENDS.items())
    }
