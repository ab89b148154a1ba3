"""What the figures share."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..core.terminal import printable

MAX_CURVES = 24
SHOWN_UNITS = {"m", "1/m", "K", "Hz", "1/h", "degrees", "cycles/pixel"}


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plain(text: object) -> str:
    """Users' text, safe from being typeset as mathematics, and from warnings that print it."""
    return printable(str(text)).replace("$", r"\$")


def axis_title(array: xr.DataArray) -> str:
    title, units = array.attrs.get("long_name", str(array.name or "")), array.attrs.get("units")
    return f"{title} ({units})" if units in SHOWN_UNITS else title


def curves_along(values: xr.Dataset, *dims: str) -> list[tuple[str, xr.Dataset]]:
    """The values along `dims` for each combination of the other dimensions, with its label."""
    values = values.reset_coords(drop=True)
    values = values.squeeze([d for d, size in values.sizes.items() if size == 1 and d not in dims])
    others = {str(dim): size for dim, size in values.sizes.items() if dim not in dims}
    if (count := math.prod(others.values())) > MAX_CURVES:
        raise ValueError(
            f"{' and '.join(others)} make {count:,} curves; select at most {MAX_CURVES}"
        )
    values = values.compute()
    curves = [
        values.isel(dict(zip(others, at, strict=True))) for at in np.ndindex(*others.values())
    ]
    return [(", ".join(_setting(curve[dim]) for dim in others), curve) for curve in curves]


def add_legend(ax: Axes) -> Axes:
    """Add a grid, and a legend of the lines that have labels."""
    ax.grid(alpha=0.3)
    if named := [line for line in ax.lines if not str(line.get_label()).startswith("_child")]:
        ax.legend(named, [str(line.get_label()) for line in named], fontsize="small")
    return ax


def _setting(value: xr.DataArray) -> str:
    label = value.item()
    if isinstance(label, str):
        return plain(f"{value.name} {label}" if " to " in label else label)
    text = f"{value.name} = {label:g}" if isinstance(label, float) else f"{value.name} = {label}"
    units = value.attrs.get("units")
    return plain(f"{text} {units}" if units in SHOWN_UNITS else text)
