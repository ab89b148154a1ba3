"""Figures of the ROC. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from scipy import special

from .. import roc
from ..core.types import Swept
from .axes import add_legend, axis_title, curves_along, new_axes

MAX_POINTS = 500  # along an axis; more are thinned
DECADES = tuple(10.0**-i for i in range(1, 13))


def roc_curves(
    values: xr.Dataset | xr.DataArray, x: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw P_D along `x`, a curve for each combination of the other dimensions.

    `values` is a result that holds `p_d`, or any DataArray, and `x` is by default `p_f`, or else
    `r`. For the measured curves of `evaluate` and `empirical_roc`, it is `false_alarms_per_frame`.
    An axis that spans more than two decades, as P_F usually does, is logarithmic.

    Examples
    --------
    >>> from atrxr import plot, roc
    >>> ax = plot.roc_curves(roc.sweep(l=[3, 5], p_f=[1e-9, 1e-6, 1e-3]))
    >>> ax.get_xscale(), ax.get_legend_handles_labels()[1]
    ('log', ['l = 3', 'l = 5'])
    """
    if isinstance(values, xr.Dataset) and {"roc_p_d", "false_alarms_per_frame"} & set(values):
        return _measured(values, x or "false_alarms_per_frame", ax)
    x = x or ("r" if "r" in values.dims and "p_f" not in values.dims else "p_f")
    array = _prepared(values, [x])
    curves, ax = curves_along(array.to_dataset(name="y"), x), ax or new_axes()
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(curves)))
    for (label, part), colour in zip(curves, colours, strict=True):
        curve = part["y"]
        ax.plot(curve[x], curve, color=colour, label=label, marker="o" if curve.size < 12 else "")
    ax.set(xlabel=axis_title(array[x]), ylabel=axis_title(array), xscale=_scale(array[x]))
    if array.name == "p_d":
        ax.set_ylim(-0.02, 1.02)
    ax.grid(alpha=0.3)
    if len(curves) > 1:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return ax


def _measured(values: xr.Dataset, x: str, ax: Axes | None) -> Axes:
    """In the order of the thresholds, as a measured curve may turn back."""
    prefix, along = ("roc_", "roc_point") if "roc_p_d" in values else ("", "threshold")
    if prefix + x not in values.variables:
        raise ValueError(f"the curves hold no {x}; try x='false_alarms_per_frame'")
    both = xr.Dataset({"rate": values[prefix + x], "p_d": values[prefix + "p_d"]})
    curves, ax = curves_along(both, along), ax or new_axes()
    for label, curve in curves:
        ax.plot(curve.rate, curve.p_d, ".-", markersize=4, label=label)
    rates = both.rate.values[both.rate.values > 0]
    if x != "threshold" and rates.size and rates.max() > 100 * rates.min():
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(rates.min())), linscale=0.3)
        ax.set_xlim(0, 1.3 * rates.max())  # unlike a logarithmic axis, it shows no false alarm too
    elif x != "threshold" and not rates.size:
        ax.set_xlim(-0.02, 1)
    ax.set(xlabel=x.replace("_", " "), ylabel="probability of detection", ylim=(-0.02, 1.02))
    return add_legend(ax)


def roc_family(l: Swept = (0, 0.5, 1, 2, 3), *, log: bool = False, ax: Axes | None = None) -> Axes:
    """Draw the matched ROC for each `l`, and shade what the best of them cannot reach.

    With `log`, P_F runs from 1e-12 on a logarithmic axis. Otherwise the ideal point A is marked.

    Examples
    --------
    >>> from atrxr import plot
    >>> ax = plot.roc_family([1, 3], log=True)
    >>> ax.get_legend_handles_labels()[1]
    ['l = 1', 'l = 3']
    """
    p_f = special.ndtr(np.linspace(-7.1, 7.1, 400))
    p_d = roc.sweep(l=np.atleast_1d(l), p_f=p_f).p_d
    ax = roc_curves(p_d, ax=ax)
    ax.fill_between(p_f, p_d.max("l"), 1, color="0.9", linewidth=0)
    ax.set(xscale="log" if log else "linear", xlim=(1e-12, 1) if log else (-0.02, 1.02))
    if not log:
        ax.plot(0, 1, "ko")
        ax.annotate("A", (0, 1), (6, -12), textcoords="offset points")
    return ax


def detectability_chart(p_f: Swept = DECADES, *, ax: Axes | None = None) -> Axes:
    """Draw P_D against l, a curve for each `p_f`.

    Examples
    --------
    >>> from atrxr import plot
    >>> ax = plot.detectability_chart([1e-6, 1e-3])
    >>> ax.get_legend_handles_labels()[1]
    ['p_f = 1e-06', 'p_f = 0.001']
    """
    longest = roc.required_l(0.9999, float(np.min(p_f)))
    return roc_curves(roc.sweep(l=np.linspace(0, longest, 300), p_f=p_f), "l", ax=ax)


def tradeoff_map(
    values: xr.Dataset | xr.DataArray,
    x: str | None = None,
    y: str | None = None,
    *,
    levels: Sequence[float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Map P_D, or any DataArray, over its two dimensions, with labelled contours.

    `levels` are by default 0.1, 0.5, 0.9 and 0.99 for P_D.

    Examples
    --------
    >>> from atrxr import plot, roc
    >>> grid = roc.sweep(r=range(1, 9), sigma=[1, 2, 3], contrast=3, k=64, p_f=1e-6)
    >>> ax = plot.tradeoff_map(grid)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('range r', 'noise σ')
    """
    array = _array(values)
    dims = [str(dim) for dim, size in array.sizes.items() if size > 1]
    if len(dims) != 2 or not {x, y} <= {*dims, None} or (x and x == y):
        raise ValueError(f"a map needs two swept dimensions, as x and y; the values have {dims}")
    x = x or next(dim for dim in dims if dim != y)
    y = next(dim for dim in dims if dim != x)
    array, ax = _prepared(array, [x, y]).transpose(y, x).compute(), ax or new_axes()
    ax.set(xlabel=axis_title(array[x]), xscale=_scale(array[x]))
    ax.set(ylabel=axis_title(array[y]), yscale=_scale(array[y]))
    field = array[x], array[y], array
    mesh = ax.pcolormesh(*field, shading="gouraud", cmap="YlGnBu_r", rasterized=True)
    if array.name == "p_d":
        mesh.set_clim(0, 1)
        levels = (0.1, 0.5, 0.9, 0.99) if levels is None else levels
    ax.figure.colorbar(mesh, ax=ax, label=axis_title(array))
    ax.clabel(ax.contour(*field, levels=levels, colors="orangered", linewidths=1), fmt="%g")
    return ax


def search_sketch(*, ax: Axes | None = None) -> Axes:
    """Sketch the search: a window, a feature, its don't-care zone and the background.

    Examples
    --------
    >>> from atrxr import plot
    >>> ax = plot.search_sketch()
    >>> [text.get_text() for text in ax.texts[:4]]
    ['background', "don't-care zone", 'feature', 'window']
    """
    ax = ax or new_axes()
    parts = {
        "background": ((0, 0), 24, 16, "0.93"),
        "don't-care zone": ((12.5, 4.5), 8, 8, "navajowhite"),
        "feature": ((14.5, 6.5), 4, 4, "darkorange"),
        "window": ((2, 3), 4, 4, "lightsteelblue"),
    }
    for name, (corner, width, height, colour) in parts.items():
        ax.add_patch(Rectangle(corner, width, height, facecolor=colour, edgecolor="0.3"))
        ax.text(corner[0] + width / 2, corner[1] + height - 0.5, name, ha="center", va="top")
    ax.annotate("", (9, 5), (4, 5), arrowprops={"arrowstyle": "->"})
    ax.plot(4, 5, "k.")
    ax.set(xlim=(-0.1, 24.1), ylim=(-0.1, 16.1), aspect="equal")
    ax.set_axis_off()
    return ax


def _array(values: xr.Dataset | xr.DataArray) -> xr.DataArray:
    return values.p_d if isinstance(values, xr.Dataset) else values


def _prepared(values: xr.Dataset | xr.DataArray, axes: list[str]) -> xr.DataArray:
    """The values in order along the axes, without what will not be drawn."""
    array = _array(values).reset_coords(drop=True)
    for dim in axes:
        if dim not in array.dims:
            raise ValueError(f"{dim} is not swept; the dimensions are {list(array.dims)}")
        count = min(array.sizes[dim], MAX_POINTS)
        spaced = np.linspace(0, array.sizes[dim] - 1, count).round().astype(int)
        array = array.isel({dim: np.argsort(array[dim].values)[spaced]})
    return array.squeeze([dim for dim, n in array.sizes.items() if n == 1 and dim not in axes])


def _scale(axis: xr.DataArray) -> str:
    """Logarithmic for values that span decades, unless they are evenly spaced."""
    values = axis.values
    if values.dtype.kind not in "iuf" or not 0 < 100 * values.min() < values.max():
        return "linear"
    steps = np.diff(values)
    return "log" if axis.name == "p_f" or steps.max() > 3 * steps.min() else "linear"
