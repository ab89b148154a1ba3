"""The terms that a metric sums up: a value for each pixel, or a row for each region or line."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from ..core.dims import PIXEL_DIMS
from ..core.targets import Inputs
from ..core.types import Parameter, Source
from ..io.swept import as_swept
from ..metrics import METRICS, Metric
from ..metrics.registry import choose
from .running import run_metrics
from .supplied import supplied


def metric_map(ds: Source, name: str, **parameters: Parameter) -> xr.DataArray:
    """A metric's term at each pixel.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes.
    name
        A metric that has a map, such as "snr_in".
    **parameters
        As for `score`.

    Returns
    -------
    xarray.DataArray
        Lazy, over (sensor, frame, y, x). Padding and undefined pixels are NaN.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=1)
    >>> stack = atrxr.open_stack(scene.images["mwir"], targets=scene.masks)
    >>> dict(atrxr.metric_map(stack, "snr_in").sizes)
    {'sensor': 1, 'frame': 1, 'y': 128, 'x': 160}
    """
    ds = as_swept(ds)
    inputs = supplied(ds, {})
    entry = _detail(name, "map", inputs)
    entry = replace(entry, dims=(*(dim for dim in entry.dims if dim == "scale"), *PIXEL_DIMS))
    entry = replace(entry, long_name=f"each pixel's term of {name}")
    return run_metrics(ds, [entry], parameters, inputs=inputs)[name]


def metric_table(
    ds: Source,
    name: str,
    *,
    labels: Source | None = None,
    lines: Source | None = None,
    nested: bool = False,
    **parameters: Parameter,
) -> pd.DataFrame:
    """A metric's term for each region, pair of adjacent regions, or line.

    The table is computed at once, and a 640×512 frame has tens of thousands of regions: select
    frames and scales first.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes.
    name
        A metric that has a table, such as "region_contrast".
    labels, lines, nested, **parameters
        As for `score`.

    Returns
    -------
    pandas.DataFrame
        The columns `sensor`, `frame` and, if the metric has it, `scale`; the `label` of the region
        or line, with `other` for a pair's second region; the metric, and its relatives.

    Examples
    --------
    >>> import atrxr, numpy as np
    >>> halves = np.repeat([[1, 2]], 8, axis=1).repeat(8, axis=0)
    >>> stack = atrxr.open_stack((50 * halves).astype("uint8"), scales=3)
    >>> table = atrxr.metric_table(stack, "region_contrast", labels=halves)
    >>> table[["label", "region_contrast"]].round(2).values.tolist()
    [[1.0, 0.33], [2.0, 0.33]]
    """
    ds = as_swept(ds)
    inputs = supplied(ds, {"labels": labels, "lines": lines})
    entry = replace(_detail(name, "table", inputs), dtype="object")
    result = run_metrics(ds, [entry], parameters, nested, inputs=inputs)[name]
    tables = result.to_series()
    tables = tables[[isinstance(each, dict) and np.size(each[name]) > 0 for each in tables]]
    if tables.empty:
        return pd.DataFrame(columns=[*result.dims, "label", name])
    places = tables.index.repeat([np.size(each[name]) for each in tables]).to_frame(index=False)
    return places.assign(
        **{key: np.concatenate([t[key] for t in tables]) for key in tables.iloc[0]}
    )


def _detail(name: str, kind: str, inputs: dict[str, Inputs]) -> Metric:
    """The metric, with its table's or its map's function in place of its own."""
    if name not in METRICS or not getattr(METRICS[name], kind):
        having = ", ".join(entry.name for entry in METRICS.values() if getattr(entry, kind))
        raise ValueError(f"{name!r} is no metric with a {kind}; those are {having}")
    (entry,) = choose(name, inputs)
    return replace(entry, function=getattr(entry, kind))
