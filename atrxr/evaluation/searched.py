"""Which targets and boxes count, given crops, `ignore=` and masks. No frame is decoded."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.blocks import map_frames
from ..core.dims import FRAME_DIMS, PIXEL_DIMS, frame_sizes
from ..core.frame import Frame
from ..core.targets import BOUNDS, EXACT, counted_slots, label_inputs, outside_inputs
from ..core.unpacking import Output
from ..detect.given import counted
from ..detect.model import Boxes
from .listed import Listed
from .matching import centred_on_void, centroids, shares_of_void
from .slots import Array, Filled, filled, starts_of

NOTES = "target_class", "target_exact_area"


class Searched(NamedTuple):
    """The frames, the targets, and each detector's boxes that count."""

    frames: NDArray[np.bool_]
    targets: Filled
    """With `bounds`, `exact` and `centre` among the values, and any of `NOTES`."""
    runs: list[Listed]
    on_void: list[Array]


def searched(
    ds: xr.Dataset, was_run: NDArray[np.bool_], runs: Sequence[Listed], rule: str
) -> Searched:
    """As `count_detections` would have it, were all pixels that are not ignored to hold data."""
    targets = _targets(ds)
    targets = targets.where(was_run.take(targets.place))
    runs = [run if was_run.all() else run[was_run.take(run.place)] for run in runs]
    sizes = np.reshape(frame_sizes(ds), (2, -1)).T
    is_whole = (sizes == np.column_stack([ds.height.values.flat, ds.width.values.flat])).all(1)
    has_masks, ignore = "target_mask" in ds.variables, ds.variables.get("ignore")
    needs_outlines = has_masks or rule == "centroid"
    if (
        "target_void" in ds.variables
        or (ignore is not None and (needs_outlines or "frame" in ignore.dims))
        or (has_masks and (rule == "centroid" or not is_whole.all()))
    ):
        return _frame_by_frame(ds, was_run, targets, runs, rule)
    if rule == "centroid" or ignore is not None or not is_whole.all():
        return _all_at_once(ds, was_run, targets, runs, sizes, is_whole & (rule == "iou"))
    return Searched(was_run, targets, runs, [np.zeros(run.place.size) for run in runs])


def _targets(ds: xr.Dataset) -> Filled:
    """Every labelled target, also those outside their frames."""
    variables = {n: ds.variables[n] for n in (*BOUNDS, *EXACT, *NOTES) if n in ds.variables}
    where = variables["target_bottom"] > variables["target_top"]
    if EXACT[0] in variables:
        where = where | variables[EXACT[0]].notnull()
    place, slot, values = filled(where, variables)
    bounds = np.column_stack([values.pop(name) for name in BOUNDS]).astype(np.int32, copy=False)
    exact = np.hstack([bounds[:, :2], bounds[:, 2:] - bounds[:, :2]], dtype=float)
    if EXACT[0] in variables:
        given = np.column_stack([values.pop(name) for name in EXACT])
        np.copyto(exact, given, where=~np.isnan(given))
    return Filled(place, slot, values | {"bounds": bounds, "exact": exact})


def _all_at_once(
    ds: xr.Dataset,
    was_run: Array,
    targets: Filled,
    runs: Sequence[Listed],
    sizes: Array,
    counts_outside: Array,
) -> Searched:
    """For boxes as labels, and no more than one mask of ignored pixels for each sensor."""
    origin = np.array([ds.opened_y.values[0], ds.opened_x.values[0]], np.int32)
    valid = None
    if "ignore" in ds.variables:
        planes = ds.variables["ignore"].set_dims({d: ds.sizes[d] for d in ("sensor", *PIXEL_DIMS)})
        valid = np.pad(planes.values == 0, [(0, 0), (1, 0), (1, 0)]).cumsum(1).cumsum(2)

    def within(place: Array, bounds: Array) -> Array:
        return (bounds - np.tile(origin, 2)).clip(0, np.tile(sizes[place], 2))

    def have_pixels(place: Array, bounds: Array) -> Array:
        (top, left, bottom, right), sensor = within(place, bounds).T, place // ds.sizes["frame"]
        if valid is None:
            return (bottom > top) & (right > left)
        left_of = [valid[sensor, bottom, x] - valid[sensor, top, x] for x in (left, right)]
        return left_of[1] > left_of[0]

    def count(place: Array, bounds: Array, deciding: Array) -> Array:
        is_outside = (bounds[:, :2] == bounds[:, 2:]).any(axis=1)
        return np.where(is_outside, counts_outside[place], have_pixels(place, deciding))

    everywhere = np.tile([0, 0, 2**30, 2**30], (was_run.size, 1))
    was_run = was_run & have_pixels(np.arange(was_run.size), everywhere).reshape(was_run.shape)
    bounds = targets.values["bounds"]
    inside = within(targets.place, bounds)
    targets.values["centre"] = (inside[:, :2] + inside[:, 2:] - 1) / 2 + origin
    targets = targets.where(count(targets.place, bounds, bounds) & was_run.take(targets.place))
    kept = []
    for run in runs:
        pixel = (run.bounds[:, :2] + run.bounds[:, 2:]) // 2
        counts = count(run.place, run.bounds, np.hstack([pixel, pixel + 1]))
        kept.append(run[counts & was_run.take(run.place)])
    return Searched(was_run, targets, kept, [np.zeros(run.place.size) for run in kept])


def _frame_by_frame(
    ds: xr.Dataset, was_run: Array, targets: Filled, runs: Sequence[Listed], rule: str
) -> Searched:
    """Read the masks of targets and of ignored pixels, with blank frames for the real ones."""
    inputs = label_inputs(ds) | (outside_inputs(ds) if rule == "iou" else {})
    orders = [np.argsort(run.place, kind="stable") for run in runs]
    for number, (run, order) in enumerate(zip(runs, orders, strict=True)):
        parts = np.split(run.bounds[order], starts_of(run.place, was_run.size)[1:-1])
        own = np.array([part.tobytes() for part in parts], object).reshape(was_run.shape)
        inputs[f"boxes{number}"] = xr.DataArray(own, dims=FRAME_DIMS)
    inputs["was_run"] = xr.DataArray(was_run, dims=FRAME_DIMS)
    image = ds.image.variable
    blank = image.copy(data=da.zeros(image.shape, dtype=image.dtype, chunks=image.chunks or "auto"))
    blanks = ds.drop_vars("status", errors="ignore").assign(image=blank)
    function, output = partial(_look, len(runs), rule), {"seen": Output(dtype="object")}
    seen = map_frames(blanks, function, output, inputs)["seen"].values.ravel()

    was_run = np.array([isinstance(each, _Seen) for each in seen]).reshape(was_run.shape)
    places, slots = np.flatnonzero(was_run), ds.sizes["target"]
    wanted = [place * slots + seen[place].slots for place in places]
    targets = targets.where(np.isin(targets.place * slots + targets.slot, _joined(wanted)))
    if rule == "centroid":
        centres = _joined([seen[place].centres.ravel() for place in places])
        targets.values["centre"] = centres.reshape(-1, 2)
    kept, on_void = [], []
    for number, (run, order) in enumerate(zip(runs, orders, strict=True)):
        shares = np.full(order.size, np.nan)
        shares[order[was_run.take(run.place[order])]] = _joined(
            [seen[place].on_void[number] for place in places]
        )
        kept.append(run[~np.isnan(shares)])
        on_void.append(shares[~np.isnan(shares)])
    return Searched(was_run, targets, kept, on_void)


class _Seen:
    """One frame's targets, and each run's shares of the void, with NaN for a box left out."""

    def __init__(self, frame: Frame, runs: int, rule: str) -> None:
        origin = np.array([frame.y[0], frame.x[0]])
        self.slots, self.centres, self.on_void = counted_slots(frame), centroids(frame) + origin, []
        share_on_void = shares_of_void if rule == "iou" else centred_on_void
        for number in range(runs):
            bounds = np.frombuffer(frame.inputs[f"boxes{number}"], np.int32).reshape(-1, 4)
            shares = np.full(len(bounds), np.nan)
            classes = np.empty(len(bounds), object)
            boxes = Boxes(shares, bounds - np.tile(origin, 2), shares, classes)
            kept = counted(frame, boxes)
            shares[kept] = share_on_void(frame, boxes[kept])
            self.on_void.append(shares)


def _look(runs: int, rule: str, frame: Frame) -> dict[str, _Seen]:
    return {"seen": _Seen(frame, runs, rule)} if frame.inputs["was_run"] else {}


def _joined(parts: list[Array]) -> Array:
    return np.concatenate([np.empty(0, int), *parts])
