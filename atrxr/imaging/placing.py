"""Where inserted targets go, and the labels that say so."""

from functools import cache, partial

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.blocks import Chunks, map_places
from ..core.dims import FRAME_DIMS, PIXEL_DIMS, frame_sizes, place_dims
from ..core.engine import Call, sweep
from ..core.frame import Frame, feature
from ..core.parameters import lined_up
from ..core.targets import BOUNDS, EXACT, on_ignored, outlines, target_inputs
from ..core.types import Quantity
from ..core.unpacking import Output
from ..io.identities import identities
from ..io.labels.classes import Classes
from ..io.stack import open_stack
from ..roc.arguments import checked
from ..roc.quantities import Floats
from .described import Rectangle
from .sweeping import Arrays, Variables

GAP = 3  # pixels that stay clear around the core of a target's image
TRIES, TRIES_EACH = 1000, 30


def random_places(ds: xr.Dataset, shape: Arrays, count: int, seed: int) -> xr.Variable:
    """The lazy centres over (..., inserted, axis), with NaN where a frame has no room left."""
    smallest = Rectangle(**{name: float(values.min()) for name, values in shape.items()})
    needed = 2 * (np.array(smallest.reach(halo=False)) + GAP) + 1
    rows, columns = frame_sizes(ds)
    if rows.size and not ((rows >= needed[0]) & (columns >= needed[1])).any():
        raise ValueError(
            f"the target takes {needed[1]}×{needed[0]} pixels with the room around it, which no "
            "frame has; give a longer r, or place it yourself with at"
        )
    outputs = {"centres": Output({"inserted": count, "axis": 2})}
    call = Call(partial(_draw, count, seed), outputs, shape)
    return sweep(ds, [call], {"identity": identities(ds), **target_inputs(ds)})["centres"].variable


def _draw(count: int, seed: int, frame: Frame, **shape: float) -> dict[str, Floats]:
    """All sizes try the same places in turn, so a target mostly stays put along a sweep."""
    tries = _tries(frame, TRIES + TRIES_EACH * count, seed)
    taken, half = _taken(frame).copy(), np.array(Rectangle(**shape).reach(halo=False)) + GAP
    centres, found = np.full((count, 2), np.nan), 0
    for place in tries[((half <= tries) & (tries < taken.shape - half)).all(axis=1)]:
        row, column = pixel = place.astype(int)
        around = taken[row - half[0] : row + half[0] + 1, column - half[1] : column + half[1] + 1]
        if not around.any():
            around[...] = True
            centres[found] = np.array([frame.y[row], frame.x[column]]) + (place - pixel) - 0.5
            if (found := found + 1) == count:
                break
    return {"centres": centres}


@feature
def _tries(frame: Frame, count: int, seed: int) -> Floats:
    key = int(frame.inputs["identity"]), int(seed) % 2**64
    return np.random.default_rng(key).random((count, 2)) * frame.valid.shape


@feature
def _taken(frame: Frame) -> NDArray[np.bool_]:
    taken = ~frame.valid | on_ignored(frame)
    for top, left, height, width in outlines(frame).boxes.tolist():
        taken[top : top + height, left : left + width] = True
    return taken


def given_places(ds: xr.Dataset, at: tuple[Quantity, Quantity]) -> xr.Variable:
    """The centres over (..., inserted, axis)."""
    if not (isinstance(at, tuple) and len(at) == 2):
        raise ValueError(
            f"at must be a tuple (y, x), with a list of each for several targets; got {at!r:.60}"
        )
    axes = []
    for given in at:
        values = checked("at", given)  # type: ignore[arg-type]
        if not isinstance(values, xr.DataArray):
            values = xr.DataArray(values, dims=["target", *PIXEL_DIMS][: values.ndim])
        if not {*values.dims} <= {*place_dims(ds), "target"} or not values.size:
            raise ValueError(
                "y and x of at must be numbers, flat lists, or DataArrays along frame and target"
            )
        values = values if "target" in values.dims else values.expand_dims("target")
        values = values.drop_vars("target", errors="ignore").rename(target="inserted")
        axes.append(lined_up("at", values.compute(), ds).variable)
    sizes = axes[0].sizes | axes[1].sizes
    counts = {each.sizes["inserted"] for each in axes}
    if len(counts - {1}) > 1:
        raise ValueError("y and x of at must hold the same number of targets")
    slots = (each.isel(inserted=np.arange(max(counts)) % each.sizes["inserted"]) for each in axes)
    both = [each.set_dims(sizes | {"inserted": max(counts)}) for each in slots]
    return xr.Variable.concat(both, "axis").transpose(..., "inserted", "axis")


def with_boxes(
    ds: xr.Dataset, centres: xr.Variable, shape: Arrays, label: str, tracked: bool, chunks: Chunks
) -> xr.Dataset:
    """The stack with the new targets in slots after its own."""
    had_labels = "target_top" in ds.variables
    if had_labels and "target" not in ds.dims:
        raise ValueError("one target slot was selected; select with a list, as in target=[0]")
    blank = _blank_labels()
    first = int(ds.target.max()) + 1 if had_labels else 0
    slots = first + np.arange(centres.sizes["inserted"])
    new = _boxes(ds, centres.copy(deep=False), shape)
    new["target_class"] = xr.Variable((), np.array(label, object))
    if tracked:
        taken = int(ds.target_track.max()) if "target_track" in ds.variables else -1
        new["target_track"] = xr.Variable(("inserted",), slots - first + taken + 1)
    labels: Variables = {}
    frames = {dim: ds.sizes[dim] for dim in FRAME_DIMS}
    for name, model in blank.variables.items():
        empty = model.isel(dict.fromkeys({*FRAME_DIMS, "target"}, 0), missing_dims="ignore")
        if "target" in model.dims and name != "target" and (name in ds.variables or not had_labels):
            part = new.get(name, empty).astype(model.dtype)
            labels[name] = _joined(ds.variables.get(name), part, frames, slots.size, chunks)
            labels[name].attrs = dict(ds.variables.get(name, model).attrs)
        elif not had_labels and name != "target":
            labels[name] = model if name in model.dims else empty.set_dims(frames | {**empty.sizes})
    if "target_class" in labels:
        known = Classes.of(ds)
        chosen = known.chosen and (*known.chosen, label)
        known = known._replace(names=tuple(sorted({*known.names, label})), chosen=chosen)
        labels["target_class"].attrs |= known.as_attrs()
    if "target_mask" in ds.variables:
        labels["target_mask"] = _with_masks(ds, new, slots, chunks)
    numbers = np.r_[ds.target.values, slots] if had_labels else slots
    along = [name for name, each in ds.variables.items() if "target" in each.dims]
    labels["target"] = xr.Variable(("target",), numbers, blank.target.attrs)
    return ds.drop_vars(along).assign_coords(labels)


@cache
def _blank_labels() -> xr.Dataset:
    """The arrays that every labelled stack has, for a frame without a target."""
    one = pd.DataFrame({"frame": [0], "x": 1, "y": 1, "w": 1, "h": 1})
    stack = open_stack(np.zeros((2, 8, 8), "u1"), targets=one).isel(frame=[1])
    names = [name for name in stack.variables if str(name).startswith(("target", "ignored"))]
    return xr.Dataset({name: stack.variables[name] for name in names})


def _boxes(ds: xr.Dataset, centres: xr.Variable, shape: Arrays) -> Variables:
    """The rectangles before any blur, by the names of their labels."""
    sides = [shape[side].variable for side in ("height", "width")]
    limits = [ds.variables[side] for side in ("height", "width")]
    names = *EXACT, *BOUNDS
    edges = xr.apply_ufunc(
        _edges,
        centres,
        *sides,
        *limits,
        input_core_dims=[["axis"], [], [], [], []],
        output_core_dims=[["edge"]],
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"output_sizes": {"edge": len(names)}},
    )
    return {name: edges.isel(edge=number) for number, name in enumerate(names)}


def _edges(centres: Floats, height: Floats, width: Floats, rows: Floats, columns: Floats) -> Floats:
    """Exact boxes, then whole ones, which are rounded as those of label files are."""
    middle, sides, limits = np.broadcast_arrays(
        centres + 0.5,
        np.stack(np.broadcast_arrays(height, width), -1),
        np.stack(np.broadcast_arrays(rows, columns), -1),
    )
    first, last = (np.floor(middle + half * sides + 0.5) for half in (-0.5, 0.5))
    first = np.where(last > first, first, np.floor(middle))
    low, high = np.maximum(first, 0), np.minimum(np.maximum(last, first + 1), limits)
    inside = (low < high).all(axis=-1, keepdims=True)
    exact = np.where(inside, np.concatenate([middle - sides / 2, sides], -1), np.nan)
    return np.concatenate([exact, np.where(inside, np.concatenate([low, high], -1), 0)], -1)


def _joined(
    old: xr.Variable | None, new: xr.Variable, frames: dict[str, int], count: int, chunks: Chunks
) -> xr.Variable:
    new = new.set_dims({**new.sizes, **frames, "inserted": count})
    new = xr.Variable(["target" if dim == "inserted" else dim for dim in new.dims], new.data)
    parts = [new] if old is None else [old, new]
    sizes = {dim: sum(chunks[dim]) for dim in chunks if any(dim in part.dims for part in parts)}
    parts = [part.set_dims(sizes | {"target": part.sizes["target"]}) for part in parts]
    if len(parts) == 1 and new.chunks:
        return parts[0]
    if not any(part.chunks for part in parts):
        return xr.Variable.concat(parts, "target")
    blocks = {dim: chunks[dim] for dim in sizes} | {"target": -1}
    return xr.Variable.concat([part.chunk(blocks) for part in parts], "target").chunk(blocks)


def _with_masks(
    ds: xr.Dataset, boxes: Variables, slots: NDArray[np.int64], chunks: Chunks
) -> xr.Variable:
    old = ds.variables["target_mask"]
    dtype = np.promote_types(old.dtype, np.min_scalar_type(slots[-1] + 1))
    bounds = xr.Variable.concat([boxes[name] for name in BOUNDS], "edge")
    given = {"mask": old, "bounds": bounds.transpose(..., "inserted", "edge")}
    given |= {dim: ds.variables[f"opened_{dim}"] for dim in PIXEL_DIMS}
    plane = Output({dim: ds.sizes[dim] for dim in PIXEL_DIMS}, dtype.name, old.attrs)
    return map_places(partial(_paint, (slots + 1).astype(dtype)), given, chunks, plane)


def _paint(
    numbers: NDArray[np.integer], mask: NDArray[np.integer], bounds: Floats, y: Floats, x: Floats
) -> NDArray[np.integer]:
    """A pixel that belongs to a target stays its."""
    mask = mask.astype(numbers.dtype)
    for number, (top, left, bottom, right) in zip(numbers, bounds, strict=True):
        box = np.ix_((top <= y) & (y < bottom), (left <= x) & (x < right))
        mask[box] = np.where(mask[box], mask[box], number)
    return mask
