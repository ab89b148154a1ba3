"""`segment`, `regions`, `similarity_cdf` and `score`: their names, dimensions and defaults."""

from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.frame import Regions
from ..core.parameters import as_dimension
from ..core.types import Parameter, Source, Swept
from ..core.windows import Window
from ..io.stack import as_stack
from ..io.swept import as_swept
from ..metrics import Metric
from ..metrics.pixels import ratio
from ..metrics.registry import SHARED_PARAMETERS, Choice, choose
from ..metrics.similarity import ascending, ranked
from .forecast import Fitted, Forecast
from .running import run_metrics
from .supplied import Candidates, supplied

MAX_TOP = 1_000_000
COLUMNS = {
    "contrast": ("contrast with the neighbouring regions", "1"),
    "edge": ("edge strength along the boundary", "1"),
    "similarity": ("target similarity", "1"),
    "area": ("area", "pixels"),
    "row": ("y of the centroid", "pixels"),
    "col": ("x of the centroid", "pixels"),
    "label": ("the region's label in the segmentation", "1"),
}


def segment(ds: Source, *, nested: bool = False) -> xr.DataArray:
    """Cut each frame into regions no larger than a target.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes.
    nested
        Start each scale from the regions of the next larger one, so that every region lies inside
        one coarser region. The result at one scale then depends on the other scales.

    Returns
    -------
    xarray.DataArray
        Lazy int32 labels (sensor, frame, scale, y, x), from 1 in raster order of their first
        pixel. Padding and no-data pixels are 0.

    Examples
    --------
    >>> import atrxr, numpy as np
    >>> frame = np.full((40, 60), 100, "uint8")
    >>> frame[10:15, 20:25] = 200
    >>> labels = atrxr.segment(frame).sel(scale=3).values.squeeze()
    >>> int((labels == labels[12, 22]).sum())  # the bright square is a region of its own
    25
    """
    labels = Metric("labels", _labels, "region label", dims=("scale", "y", "x"), dtype="int32")
    result = run_metrics(as_swept(ds), [labels], {}, nested)
    status = {"status": result.status.variable} if "status" in result else {}
    return result.labels.assign_coords(status)


def regions(
    ds: Source,
    top: int = 50,
    *,
    labels: Source | None = None,
    nested: bool = False,
    edge_sigma: Swept = 1.0,
) -> xr.Dataset:
    """Describe the most target-like regions of each frame.

    Parameters
    ----------
    ds, nested
        As for `segment`.
    top
        How many regions to keep.
    labels
        Your own segmentation, as for `score`.
    edge_sigma
        Width of the edge detector's Gaussian, in pixels.

    Returns
    -------
    xarray.Dataset
        Lazy `contrast`, `edge`, `similarity`, `area`, `row`, `col` and `label` over (sensor, frame,
        scale, rank). Rank 1 is the most similar; ranks that a frame does not have are NaN.

    Examples
    --------
    >>> import atrxr, numpy as np
    >>> frame = np.full((40, 60), 100, "uint8")
    >>> frame[10:15, 20:25] = 200
    >>> best = atrxr.regions(frame, top=3).sel(scale=3, rank=1).compute()
    >>> best.row.item(), best.col.item(), best.area.item()
    (12.0, 22.0, 25.0)
    """
    if not (isinstance(top, int | np.integer) and 1 <= top <= MAX_TOP):
        raise ValueError(f"top must be a whole number from 1 to {MAX_TOP:,}; got {top!r}")
    columns = [
        Metric(name, partial(_column, name, top), *about, dims=("scale", "rank"))
        for name, about in COLUMNS.items()
    ]
    rank = {"rank": np.arange(1, top + 1)}
    ds = as_swept(ds)
    inputs = supplied(ds, {"labels": labels})
    return run_metrics(ds, columns, {"edge_sigma": edge_sigma}, nested, rank, inputs=inputs)


def similarity_cdf(
    ds: Source,
    v: Swept | None = None,
    *,
    labels: Source | None = None,
    nested: bool = False,
    edge_sigma: Swept = 1.0,
) -> xr.DataArray:
    """The fraction of each frame's regions whose target similarity is at most `v`.

    `v` defaults to 143 steps of 0.01 from 0, which span all similarities of pixels within the gray
    range. The result is lazy, over (sensor, frame, scale, v). `regions` gives the ranked tail.

    Examples
    --------
    >>> import atrxr, numpy as np
    >>> frame = np.full((40, 60), 100, "uint8")
    >>> frame[10:15, 20:25] = 200
    >>> cdf = atrxr.similarity_cdf(frame, v=[0.3, 1]).sel(scale=3)
    >>> cdf.values.squeeze().round(2).tolist()  # few regions stand out
    [0.94, 1.0]
    """
    levels = as_dimension("v", np.arange(143) / 100 if v is None else v)
    function = partial(_cdf, levels.values)
    cdf = Metric(
        "cdf", function, "fraction of regions at or below v", dims=("scale", *map(str, levels.dims))
    )
    coords = {str(dim): levels[dim].variable for dim in levels.dims}
    ds = as_swept(ds)
    inputs = supplied(ds, {"labels": labels})
    return run_metrics(ds, [cdf], {"edge_sigma": edge_sigma}, nested, coords, inputs=inputs).cdf


def score(
    ds: Source,
    metrics: Choice | None = None,
    *,
    p: Swept = 95,
    z: Swept = 0.5,
    edge_sigma: Swept = 1.0,
    nested: bool = False,
    window: Window | None = None,
    labels: Source | None = None,
    lines: Source | None = None,
    candidates: Candidates | None = None,
    predicted: Source | None = None,
    truth: Source | None = None,
    probability: Source | None = None,
    filtered: Source | None = None,
    model: Fitted | Forecast | None = None,
    detector: object = None,
    **parameters: Parameter,
) -> xr.Dataset:
    """Measure how hard each frame is for a detector.

    A parameter that is a sequence becomes a dimension of that name, and a DataArray broadcasts by
    its own dimensions. Neither costs a second segmentation.

    Parameters
    ----------
    ds, nested
        As for `segment`.
    metrics
        Names of metrics or of families, or "all"; ``atrxr metrics`` lists them. A family or "all"
        means those that the inputs allow. By default m1, m2, m3, v_max, n_regions,
        difficulty, presence, clutter and n_defects.
    p
        The percentile of target similarity at which the tail starts, for m2 and m3.
    z
        m1 counts the regions above this fraction of the highest similarity.
    edge_sigma
        Width of the edge detector's Gaussian, in pixels.
    window
        Make a complexity map: score each window of this side, or (height, width), as if it had been
        cropped out. Adds the dimensions `window_y` and `window_x`.
    labels
        Your own segmentation in place of ours: whole numbers, with 0 for no region. This and the
        other maps are arrays over the last two or more of (sensor, frame, y, x), DataArrays, stacks
        or paths.
    lines
        A map of thin lines, labelled likewise, in place of the borders between regions.
    candidates
        A detector's output, in place of our top regions: a DataFrame or Dataset of `row`, `col` and
        `score`, with `frame` and `sensor` if the stack has several.
    predicted, truth
        Maps of classes, for `pixel_distance_error`. The truth defaults to the targets.
    probability
        A map of the probability of a target, for `edge_label_entropy`.
    filtered
        The frames after a filter, for `scr_gain` and `background_suppression`.
    model, detector
        A model from `fit`, and optionally its detector's output on these frames. What its
        `predict` gives, such as `risk`, joins the metrics in one pass over the pixels.
        With ``metrics=[]`` there are no others. A swept stack takes a model but no detector.
    **parameters
        Any other parameter, as ``<metric>_<parameter>``: ``m1_threshold``, ``snr_in_hole``.
        ``cell`` and ``top`` also work alone, for all metrics that have them.

    Returns
    -------
    xarray.Dataset
        One lazy variable per metric. Undefined values and missing frames are NaN.

    Examples
    --------
    >>> import atrxr
    >>> stack = atrxr.open_stack(atrxr.demo.scene(frames=4).images)
    >>> scores = atrxr.score(stack, ["m2", "difficulty"], p=[90, 99])
    >>> dict(scores.m2.sizes)
    {'sensor': 2, 'frame': 4, 'scale': 3, 'p': 2}
    >>> int(scores.difficulty.sel(sensor="lwir", scale=3).idxmax("frame"))  # the clutter rises
    3
    """
    ds = as_swept(ds) if detector is None else as_stack(ds)
    maps: dict[str, Source | Candidates | None] = {
        "labels": labels,
        "lines": lines,
        "predicted": predicted,
        "truth": truth,
    }
    maps |= {"probability": probability, "filtered": filtered}
    inputs = supplied(ds, maps | {"candidates": candidates})
    forecast = Forecast.of(ds, model, detector)
    chosen = [] if forecast and metrics in ([], ()) else choose(metrics, inputs)
    used = {name for metric in chosen for name in metric.parameters}
    shared = zip(SHARED_PARAMETERS, (p, z, edge_sigma), strict=True)
    parameters |= {name: value for name, value in shared if name in used}
    return run_metrics(
        ds, chosen, parameters, nested, window=window, inputs=inputs, forecast=forecast
    )


def _labels(regions: Regions) -> NDArray[np.int32]:
    return regions.labels


def _column(name: str, top: int, regions: Regions, edge_sigma: float) -> NDArray[np.float64]:
    column = ranked(regions, top, edge_sigma)[name]
    if name == "label":
        return np.append(np.nan, regions.names)[np.nan_to_num(column).astype(int)]
    return column


def _cdf(levels: NDArray[np.number], regions: Regions, edge_sigma: float) -> NDArray[np.float64]:
    return ratio(np.searchsorted(ascending(regions, edge_sigma), levels, "right"), regions.count)
