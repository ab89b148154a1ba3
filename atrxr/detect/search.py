"""The matched-filter search whose rates `atrxr.roc` predicts."""

from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from ..core.dims import FRAME_DIMS, frame_sizes
from ..core.engine import Call, sweep
from ..core.frame import Frame, feature
from ..core.parameters import as_dimension, as_json, for_stack
from ..core.targets import has_ignored, label_inputs, on_ignored, outlines
from ..core.types import Quantity, Source
from ..core.unpacking import Output
from ..io.swept import as_swept
from ..kernels.detection.correlation import assign, correlate
from ..kernels.detection.filters import highest
from ..kernels.planes import blank
from ..metrics.pixels import values
from ..metrics.shapes import on_target
from ..roc.arguments import either, labelled
from ..roc.normal import q_inverse
from ..roc.pixels import MAX_PIXELS, PLANE, plane
from .swept import with_quantities

MAX_TOP = 100_000
COUNTS = {
    "positions": "positions searched outside the don't-care zones",
    "alarms": "of those positions, the ones at or above the threshold",
    "true_positions": "features whose own position could be searched",
    "hits": "of those positions, the ones at or above the threshold",
    "features": "labelled features",
    "found": "features with a detection on them or in their zone",
    "false_alarms": "detections outside every zone",
    "level": "the threshold that was applied",
}
LISTED = {
    "row": "y of the detection",
    "col": "x of the detection",
    "peak": "the filter's output at the detection",
    "feature": "slot of the target that it found, or -1 for a false alarm",
}


def matched_search(
    ds: Source,
    template: ArrayLike,
    *,
    p_f: Quantity | None = None,
    threshold: Quantity | None = None,
    sigma: Quantity | None = None,
    background: Quantity | None = None,
    closing: int = 1,
    top: int = 50,
    maps: bool = False,
) -> xr.Dataset:
    """Correlate each frame with a template, threshold, and reduce to one detection per feature.

    A position is searched if its whole window is valid. The positions whose window overlaps a
    labelled target are its don't-care zone, and never count as false alarms.

    Parameters
    ----------
    ds
        A stack, with or without targets, or anything that `open_stack` takes.
    template
        The weights over (y, x), at most 4,096. Its centre is at ``size // 2`` along each.
    p_f, threshold
        Give one: the chance of a false alarm at a position, or a threshold on the weighted sum.
        Either can be swept.
    sigma, background
        With `p_f`, the standard deviation of white noise and its mean, in counts. One left out is
        estimated in each frame, from the median of the filter's output and its median deviation.
        Without `sigma`, a `p_f` of less than one of a sensor's positions gives NaN, and is an error
        if it leaves nothing else.
    closing
        Side of a square, odd, by which to close the thresholded map before it is reduced to the
        peak of each 8-connected component. 1 leaves it as it is.
    top
        How many detections to list, strongest first. The counts include all.
    maps
        Also return the filter's output at each position, as `response`.

    Returns
    -------
    xarray.Dataset
        Lazy, over (sensor, frame) and what is swept. Before reduction: `alarms` of `positions`
        estimates P_F, and `hits` of `true_positions` P_D. After it: `found` of `features`,
        `false_alarms`, and `row`, `col`, `peak` and `feature` along `rank`. `level` is the
        threshold that was applied.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr.detect import matched_search
    >>> frame = np.random.default_rng(0).normal(100, 2, (200, 200))
    >>> frame[49:52, 79:82] += 10
    >>> found = matched_search(frame, np.ones((3, 3)), p_f=1e-4).squeeze().sel(rank=1)
    >>> int(found.row), int(found.col)
    (50, 80)
    """
    ds = as_swept(ds)
    noise = {name: v for name, v in (("sigma", sigma), ("background", background)) if v is not None}
    if noise and threshold is not None:
        raise ValueError(f"{min(noise)} serves to set the threshold from p_f; leave it out")
    if not (isinstance(closing, int | np.integer) and closing > 0 and closing % 2):
        raise ValueError(f"closing must be an odd number of pixels; got {closing!r}")
    if not (isinstance(top, int | np.integer) and 1 <= top <= MAX_TOP):
        raise ValueError(f"top must be a whole number from 1 to {MAX_TOP:,}; got {top!r}")
    settings = labelled(**either(p_f=p_f, threshold=threshold) | noise)
    settings = {name: for_stack(name, value, ds) for name, value in settings.items()}
    weights = _template(template, ds)
    usable = dict(settings)
    if p_f is not None and sigma is None:
        usable["p_f"] = _measurable(settings["p_f"], ds, weights)
    outputs = {name: _output({}, about) for name, about in COUNTS.items()}
    outputs |= {name: _output({"rank": top}, about) for name, about in LISTED.items()}
    calls = [Call(partial(_search, closing, top), outputs, usable)]
    if maps:
        output = _output({dim: ds.sizes[dim] for dim in PLANE}, "the filter's output")
        calls.append(Call(_map, {"response": output}))
    result = sweep(ds, calls, {"template": weights, **label_inputs(ds)})
    ranks = as_dimension("rank", range(1, top + 1))
    result = with_quantities(result, ds, settings | {"rank": ranks})
    return result.assign_attrs(parameters=as_json({"template": weights.values, "closing": closing}))


def _output(sizes: dict[str, int], about: str) -> Output:
    return Output(sizes, attrs={"long_name": about, "units": "1"})


def _template(template: ArrayLike, ds: xr.Dataset) -> xr.DataArray:
    array = plane("template", template).transpose(..., *PLANE).rename(y="dy", x="dx")
    if not set(array.dims[:-2]) <= set(FRAME_DIMS):
        raise ValueError(f"template may vary only by sensor or frame; it has {array.dims[:-2]}")
    if array.sizes["dy"] * array.sizes["dx"] > MAX_PIXELS:
        raise ValueError(f"template must have at most {MAX_PIXELS:,} pixels; got {array.shape}")
    if array.isnull().any() or not array.any(["dy", "dx"]).all():
        raise ValueError("template must be free of NaN, and not all 0")
    return for_stack("template", array, ds)


def _measurable(p_f: xr.DataArray, ds: xr.Dataset, template: xr.DataArray) -> xr.DataArray:
    """`p_f`, or NaN where a sensor's frames together have too few positions to show one alarm."""
    rows, columns = (
        np.maximum(length - template.sizes[dim] + 1, 0)
        for length, dim in zip(frame_sizes(ds), ("dy", "dx"), strict=True)
    )
    positions = xr.DataArray(rows * columns, dims=ds.height.dims).sum("frame")
    measurable = p_f * positions >= 1 - 1e-9
    if positions.any() and not measurable.any():
        rate, most = float(p_f.max()), int(positions.max())
        raise ValueError(
            f"p_f of {rate:.3g} cannot be measured: it takes {1 / rate:.3g} positions, or "
            f"{np.ceil(1 / rate / (rows * columns).max()):,.0f} such frames, to expect one false "
            f"alarm, and these have {most:,}; add frames, give a p_f of {1 / most:.3g} or more, "
            "or give a threshold, or the sigma of white noise"
        )
    return p_f.where(measurable)


@feature
def _response(frame: Frame) -> NDArray[np.float64]:
    return correlate(values(frame), np.ascontiguousarray(frame.inputs["template"]))


@feature
def _clear(frame: Frame) -> NDArray[np.bool_]:
    """The positions that are searched, outside the don't-care zones."""
    return ~(np.isnan(_response(frame)) | _zones(frame, *frame.inputs["template"].shape))


def _map(frame: Frame) -> dict[str, NDArray[np.float64]]:
    return {"response": _response(frame)}


def _search(closing: int, top: int, frame: Frame, **settings: float) -> dict[str, ArrayLike]:
    level = settings["threshold"] if "threshold" in settings else _level(frame, **settings)
    if np.isnan(level):
        return {}
    response, clear, targets = _response(frame), _clear(frame), outlines(frame)
    above = response >= level
    rows, columns = _peaks(response, above, closing)
    ranks, slots = np.full(response.shape, -1, np.int32), np.full(rows.size, -1.0)
    ranks[rows, columns] = np.arange(rows.size)
    found = assign(ranks, frame.inputs["template"].shape, *targets, slots)
    if has_ignored(frame):
        slots[(slots == -1) & on_ignored(frame)[rows, columns]] = np.nan
    centres = targets.boxes[:, :2] + targets.boxes[:, 2:] // 2
    own = response[*centres.T]
    kept = np.flatnonzero(~np.isnan(slots))[:top]
    y, x = rows[kept], columns[kept]
    listed = np.full((len(LISTED), top), np.nan)
    listed[:, : kept.size] = frame.y[y], frame.x[x], response[y, x], slots[kept]
    return dict(zip(LISTED, listed, strict=True)) | {
        "positions": np.count_nonzero(clear),
        "alarms": np.count_nonzero(above & clear),
        "true_positions": np.count_nonzero(~np.isnan(own)),
        "hits": np.count_nonzero(own >= level),
        "features": own.size,
        "found": found,
        "false_alarms": np.count_nonzero(slots == -1),
        "level": level,
    }


def _level(
    frame: Frame, p_f: float, sigma: float | None = None, background: float | None = None
) -> float:
    """The threshold, or NaN if it takes an estimate that the frame cannot give."""
    template = frame.inputs["template"]
    centre = _centre(frame) if background is None else background * template.sum()
    spread = _spread(frame) if sigma is None else sigma * np.linalg.norm(template)
    return float(centre + q_inverse(p_f) * spread)


@feature
def _outputs(frame: Frame) -> NDArray[np.float64]:
    """Those at the clear positions, in no order."""
    return _response(frame)[_clear(frame)]


@feature
def _centre(frame: Frame) -> float:
    return _median(_outputs(frame))


@feature
def _spread(frame: Frame) -> float:
    """The standard deviation of the filter's output, from its median deviation."""
    deviations = _outputs(frame) - _centre(frame)
    return _median(np.abs(deviations, out=deviations)) / q_inverse(0.25) or np.nan


def _zones(frame: Frame, rows: int, columns: int) -> NDArray[np.bool_]:
    """The positions whose window overlaps a target or an ignored label."""
    height, width = frame.valid.shape
    plane = blank((height + rows - 1, width + columns - 1), np.uint8)
    plane[...] = 0
    plane[rows // 2 :, columns // 2 :][:height, :width] = on_target(frame) | on_ignored(frame)
    return highest(plane, rows, columns).view(bool)


def _median(sample: NDArray[np.float64]) -> float:
    """`np.median` in place. Asked for two ranks, NumPy takes a far slower way."""
    if not sample.size:
        return np.nan
    sample.partition(half := sample.size // 2)
    return (sample[half] + sample[: sample.size - half].max()) / 2


def _peaks(
    response: NDArray[np.float64], above: NDArray[np.bool_], closing: int
) -> tuple[NDArray[np.intp], ...]:
    """The row and column of each component's maximum, strongest first."""
    joined = above
    if closing > 1:
        closed = ndimage.grey_closing(np.pad(above, closing), closing)
        joined = closed[closing:-closing, closing:-closing]
    lit = np.array(joined.any(axis=1))
    lit[1:] |= lit[:-1]  # one empty row keeps the components apart as well as many do
    labels = ndimage.label(joined[lit], np.ones((3, 3)))[0][above[lit]]
    places = np.flatnonzero(above)
    order = np.argsort(-response.ravel()[places], kind="stable")
    places, first = places[order], np.unique(labels[order], return_index=True)[1]
    return np.unravel_index(places[np.sort(first)], response.shape)
