"""Figures of one metric over many frames. Each takes a DataArray, such as ``scores.m2``."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ..store import check_whole
from .axes import new_axes, plain

MAX_CURVES = 40
MAX_POINTS = 500


def over_time(values: xr.DataArray, *, ax: Axes | None = None) -> Axes:
    """Plot a metric against frame number, with a curve for each sensor, scale and parameter.

    Past 500 frames, each point is the median of a stretch, and a band spans its lowest to highest.

    Examples
    --------
    >>> import atrxr
    >>> scores = atrxr.score(atrxr.demo.scene(frames=6).images, "m2")
    >>> ax = atrxr.plot.over_time(scores.m2.sel(scale=3))
    >>> ax.get_legend_handles_labels()[1]
    ['sensor mwir', 'sensor lwir']
    """
    ax, values = ax or new_axes(), _loaded(values)
    for label, series in _curves(values, ["frame"]):
        stretch = np.arange(series.size) // math.ceil(series.size / MAX_POINTS)
        groups = pd.Series(series).groupby(stretch)
        frames = pd.Series(values.frame.values).groupby(stretch).mean()
        marker = "." if series.size <= 50 else ""
        (line,) = ax.plot(frames, groups.median(), label=label, linewidth=1, marker=marker)
        if series.size > MAX_POINTS:
            ax.fill_between(
                frames, groups.min(), groups.max(), color=line.get_color(), alpha=0.15, linewidth=0
            )
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return _finish(ax, "frame", _title(values))


def distribution(values: xr.DataArray, bins: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot histograms of a metric over frames, one for each sensor, scale and parameter.

    Examples
    --------
    >>> import atrxr
    >>> scores = atrxr.score(atrxr.demo.scene(frames=6).images, "m2")
    >>> ax = atrxr.plot.distribution(scores.m2.sel(sensor="lwir", scale=3))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('m2 (higher is easier)', 'frames')
    """
    ax, values = ax or new_axes(), _loaded(values)
    bins = bins or int(np.clip(values.sizes.get("frame", 0) ** 0.5, 10, 60))
    edges = np.histogram_bin_edges(_finite(values.values), bins)
    for label, series in _curves(values, ["frame"]):
        ax.stairs(np.histogram(_finite(series), edges)[0], edges, label=label)
    return _finish(ax, _title(values), "frames")


def against_scale(values: xr.DataArray, *, ax: Axes | None = None) -> Axes:
    """Plot a metric's median over frames against scale, with a band between its quartiles.

    Examples
    --------
    >>> import atrxr
    >>> scores = atrxr.score(atrxr.demo.scene(frames=6).images, "m2")
    >>> ax = atrxr.plot.against_scale(scores.m2)
    >>> ax.get_xticks().tolist()
    [3, 5, 9]
    """
    ax, values = ax or new_axes(), _loaded(values)
    values = values if "frame" in values.dims else values.expand_dims("frame")
    for label, table in _curves(values, ["frame", "scale"]):
        quartiles = pd.DataFrame(table, columns=values.scale.values).quantile([0.25, 0.5, 0.75])
        low, middle, high = quartiles.sort_index(axis=1).to_numpy()
        (line,) = ax.plot(np.sort(values.scale), middle, marker="o", label=label)
        ax.fill_between(
            np.sort(values.scale), low, high, color=line.get_color(), alpha=0.15, linewidth=0
        )
    ax.set_xticks(values.scale.values)
    return _finish(ax, "scale (pixels)", _title(values))


def _loaded(values: xr.DataArray) -> xr.DataArray:
    if not isinstance(values, xr.DataArray):
        raise ValueError("values must be one metric, such as scores.m2")
    check_whole(values)
    return values.astype(float, copy=False).compute()


def _curves(values: xr.DataArray, along: list[str]) -> Iterator[tuple[str, NDArray[np.float64]]]:
    """The values along some dimensions, for each combination of the others, with its label."""
    if not set(along) <= set(values.dims):
        raise ValueError(
            f"values must be one metric, such as scores.m2, along {' and '.join(along)}"
        )
    others = [dim for dim in values.dims if dim not in along]
    if (count := math.prod(values.sizes[dim] for dim in others)) > MAX_CURVES:
        raise ValueError(f"{others} make {count:,} curves; select at most {MAX_CURVES}")
    array = values.variable.transpose(*others, *along).values
    for index in np.ndindex(array.shape[: len(others)]):
        parts = (
            f"{dim} {values[dim].values[i]}"
            for dim, i in zip(others, index, strict=True)
            if values.sizes[dim] > 1
        )
        yield plain(", ".join(parts)), array[index]


def _finite(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[np.isfinite(values)]


def _title(values: xr.DataArray) -> str:
    direction = values.attrs.get("higher_is", "neither")
    return plain(values.name or "") + (
        "" if direction == "neither" else f" (higher is {direction})"
    )


def _finish(ax: Axes, x: str, y: str) -> Axes:
    ax.set(xlabel=x, ylabel=y)
    ax.grid(alpha=0.25)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", framealpha=0.7, edgecolor="none")
    return ax
