"""Sizes, boxes and masks that follow their pixels as the frames shrink."""

from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from ..core.blocks import Chunks, map_places
from ..core.dims import PIXEL_DIMS, frame_sizes
from ..core.targets import BOUNDS
from ..core.unpacking import Output
from ..io.edited import NOWHERE
from .shrinking import SLIVER, Array, matrix, shrink, shrunk_size
from .sweeping import Variables

SIDES = {"y": ("top", "bottom", "height"), "x": ("left", "right", "width")}


class Axis(NamedTuple):
    """The rows or columns that each frame has."""

    first: int
    size: xr.Variable
    is_cropped: xr.Variable


def shrunk_labels(ds: xr.Dataset, r: xr.Variable, chunks: Chunks) -> tuple[Variables, Output]:
    """All that is tied to the pixels, and the size of the new planes. A crop becomes the frame."""
    axes = _axes(ds)
    new: Variables = {SIDES[dim][2]: shrunk_size(axes[dim].size, r) for dim in PIXEL_DIMS}
    plane = Output({dim: int(new[SIDES[dim][2]].values.max(initial=1)) for dim in PIXEL_DIMS})
    real = {"r": r, "height": axes["y"].size, "width": axes["x"].size}
    if (ignore := ds.variables.get("ignore")) is not None:
        ignore = ignore.set_dims({**ignore.sizes, **{dim: ds.sizes[dim] for dim in PIXEL_DIMS}})
        sizes = {side: real[side].max({*real[side].dims} - {*ignore.dims}) for side in [*real][1:]}
        given = {"plane": ignore.transpose(..., *PIXEL_DIMS), "r": r, **sizes}
        new["ignore"] = map_places(_all_of, given, chunks, Output(plane.sizes, "bool"))
    if "target_top" in ds.variables:
        new |= _boxes(ds, axes, r)
    if "target_mask" in ds.variables:
        new |= _masks(ds, real, chunks, plane, new)
    is_cropped = axes["y"].is_cropped | axes["x"].is_cropped
    if "target_top" in new and is_cropped.any():  # a box outside a crop is not one of its targets
        stays = ~is_cropped | (new["target_bottom"] > 0)
        new |= {n: v.where(stays) for n, v in new.items() if str(n).startswith("target_exact_")}
    for name, variable in new.items():
        variable.attrs = ds.variables[name].attrs
    new = {name: each.transpose(*chunks, ..., missing_dims="ignore") for name, each in new.items()}
    return new, plane


def _axes(ds: xr.Dataset) -> dict[str, Axis]:
    axes = {}
    for dim, counts in zip(PIXEL_DIMS, frame_sizes(ds), strict=True):
        positions, size = ds.variables[f"opened_{dim}"].values, ds.variables[SIDES[dim][2]]
        positions = positions[: np.count_nonzero(positions != NOWHERE)]
        if (np.diff(positions) != 1).any() and {"ignore", "target_top"} & {*ds.variables}:
            raise ValueError(
                f"the stack was flipped, thinned or padded along {dim}, which its labels and masks "
                "cannot follow through degrade; degrade it first, or only crop it"
            )
        count = xr.Variable(size.dims, counts)
        axes[dim] = Axis(int(positions[0]) if positions.size else 0, count, count != size)
    return axes


def _boxes(ds: xr.Dataset, axes: dict[str, Axis], r: xr.Variable) -> Variables:
    """Exact boxes scale. Whole ones are rounded from them, and keep a pixel."""
    old, new, whole = ds.variables, Variables(), Variables()
    is_inside = old["target_bottom"] > old["target_top"]
    for dim, (origin, count, _) in axes.items():
        low, high, side = (f"target_{name}" for name in SIDES[dim])
        start, length = old[low] - origin, old[high] - old[low]
        is_inside = is_inside & (start < count) & (start + length > 0)
        for kind in "target_exact_", "target_ignored_":
            corner, extent = (name.replace("target_", kind) for name in (low, side))
            if corner in old:
                new |= {corner: (old[corner] - origin) / r, extent: old[extent] / r}
                if kind == "target_exact_":
                    is_known = old[corner].notnull()
                    start = (old[corner] - origin).where(is_known, start)
                    length = old[extent].where(is_known, length)
        start, end = (at.clip(0).where(at < count, count) / r for at in (start, start + length))
        first, last = (start + 0.5) // 1, (end + 0.5) // 1
        first = first.where(last > first, (start + end) // 2)
        whole[low] = first.where(first < shrunk_size(count, r), first - 1)
        whole[high] = last.where(last > whole[low], whole[low] + 1)
    if "target_exact_area" in old:
        new["target_exact_area"] = old["target_exact_area"] / r**2
    return new | {name: edge.where(is_inside, 0).astype("i4") for name, edge in whole.items()}


def _masks(
    ds: xr.Dataset, real: dict[str, xr.Variable], chunks: Chunks, plane: Output, boxes: Variables
) -> Variables:
    """The masks, and the tightest boxes around them."""
    old = ds.variables["target_mask"]
    mask = map_places(_mask, {"plane": old, **real}, chunks, Output(plane.sizes, old.dtype.name))
    slots = np.atleast_1d(ds.coords.get("target", 0))
    output = Output({"edge": len(BOUNDS), "target": slots.size}, "int32")
    bounds = map_places(partial(_bounds, slots), {"mask": mask}, chunks, output)
    bounds = bounds if "target" in ds.dims else bounds.isel(target=0)
    applies = ds.variables.get("target_masked", True)
    new: Variables = {
        name: bounds.isel(edge=edge).where(applies, boxes[name]) for edge, name in enumerate(BOUNDS)
    }
    if (void := ds.variables.get("target_void")) is not None:
        given = {"plane": void, "mask": mask, **real}
        new["target_void"] = map_places(_void, given, chunks, Output(plane.sizes, void.dtype.name))
    return new | {"target_mask": mask}


def _all_of(plane: Array, r: float, height: int, width: int) -> Array | None:
    return shrink((plane[:height, :width] == 0).view("u1"), r) == 0 if height * width else None


def _void(plane: Array, mask: Array, r: float, height: int, width: int) -> Array | None:
    if not height * width:
        return None
    shares = shrink((plane[:height, :width] == 1).view("u1"), r)
    return (shares >= 0.5) & (mask[: shares.shape[0], : shares.shape[1]] == 0)


def _mask(plane: Array, r: float, height: int, width: int) -> Array | None:
    """A target has the pixels of which it covers half, and always one: its best, or one nearby."""
    plane = plane[:height, :width]
    if r == 1 or not plane.size:
        return plane if plane.size else None
    mask, claims = np.zeros((shrunk_size(height, r), shrunk_size(width, r)), plane.dtype), []
    for number, box in enumerate(ndimage.find_objects(plane), 1):
        if box is None:
            continue
        window = tuple(slice(int(part.start / r), shrunk_size(part.stop, r)) for part in box)
        down, across = (
            matrix(size, r)[new, old]
            for size, new, old in zip(plane.shape, window, box, strict=True)
        )
        shares = down @ (plane[box] == number) @ across.T
        best = np.add(divmod(shares.argmax(), shares.shape[1]), [part.start for part in window])
        if mask[*best] and (free := np.argwhere(mask == 0)).size:
            best = free[((free - best) ** 2).sum(axis=1).argmin()]
        mask[*best] = number
        claims.append((number, window, shares >= 0.5 - SLIVER))
    for number, window, claimed in claims:
        mask[window][claimed & (mask[window] == 0)] = number
    return mask


def _bounds(slots: Array, mask: Array) -> Array:
    boxes, nowhere = ndimage.find_objects(mask, slots.max() + 1), (slice(0, 0),) * 2
    chosen = (boxes[slot] or nowhere for slot in slots)
    return np.transpose([(y.start, x.start, y.stop, x.stop) for y, x in chosen])
