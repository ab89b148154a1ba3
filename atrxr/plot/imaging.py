"""Figures for the review of a camera. Each draws on `ax`, or a new figure, and returns the axes."""

import xarray as xr
from matplotlib.axes import Axes

from ..imaging.camera import Camera
from ..imaging.ranges import JOHNSON
from .axes import add_legend, axis_title, curves_along, new_axes


def ranges(grid: xr.Dataset, x: str = "focal_length", *, ax: Axes | None = None) -> Axes:
    """Draw the `max_range` of `imaging.performance` along `x`, with Johnson's ranges dashed.

    `x` is a swept input, or a variable of one dimension such as `field_of_view`.

    Examples
    --------
    >>> from atrxr import imaging, plot
    >>> camera = imaging.Camera(shape=(512, 640), pitch=12e-6, focal_length=[0.014, 0.025],
    ...                         f_number=1.0, wavelength=10e-6, netd=0.04)
    >>> ax = plot.ranges(imaging.performance(camera, size=0.3, delta_t=5, p_f=1e-9))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('focal length (m)', 'range (m)')
    """
    if x not in grid.variables or grid[x].ndim != 1:
        raise ValueError(f"x must vary along one dimension; the dimensions are {list(grid.dims)}")
    axis, ax = grid[x], ax or new_axes()
    order = {axis.dims[0]: axis.values.argsort()}
    for name in ("max_range", *JOHNSON):
        values = grid[name].broadcast_like(axis).isel(order).to_dataset(name="y")
        title = f"Johnson: {name.removesuffix('_range')}" if name in JOHNSON else _goal(grid)
        style = ("--" if name in JOHNSON else "-") + ("o" if axis.size < 12 else "")
        for label, curve in curves_along(values, str(axis.dims[0])):
            label = ", ".join(filter(None, [title, label]))
            ax.plot(axis.isel(order), curve["y"], style, markersize=4, label=label)
    ax.set(xlabel=axis_title(axis), ylabel="range (m)", ylim=(0, None))
    return add_legend(ax)


def mtf(camera: Camera, *, ax: Axes | None = None) -> Axes:
    """Draw a camera's MTF along the rows. Its parts are drawn too if they are not swept.

    Examples
    --------
    >>> from atrxr import imaging, plot
    >>> camera = imaging.Camera(shape=(512, 640), pitch=12e-6, focal_length=0.025,
    ...                         f_number=1.0, wavelength=10e-6, netd=0.04, blur=0.3)
    >>> plot.mtf(camera).get_legend_handles_labels()[1]
    ['diffraction', 'blur', 'pixel', 'system', 'Nyquist']
    """
    curves, ax = curves_along(camera.mtf(), "frequency"), ax or new_axes()
    for label, parts in curves:
        for name in parts if len(curves) == 1 else ["system"]:
            width = 2.5 if name == "system" else 1.2
            ax.plot(parts.frequency, parts[name], linewidth=width, label=label or name)
    ax.axvline(0.5, color="0.4", linestyle=":", label="Nyquist")
    ax.set(xlabel=axis_title(parts.frequency), ylabel="MTF", xlim=(0, 1), ylim=(0, 1.02))
    return add_legend(ax)


def _goal(grid: xr.Dataset) -> str:
    return "matched filter" + ("" if grid.goal.ndim else f", $P_D$ = {grid.goal.item():g}")
