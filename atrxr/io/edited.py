"""A stack as xarray's operations have left it, put right for `map_frames` or refused."""

from collections.abc import Hashable
from typing import TypeGuard

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS, PIXEL_DIMS, SWEPT, swept_dims
from ..core.scales import DEFAULT_SCALES
from .anchors import GUARDS, OPENED, RECORD, SIZES, guard_check, is_blend, recorded, with_own_masks

SIGNS = {"gray_range", OPENED["y"]}
"""What only a stack has. A reduction over sensors drops the first."""
PER_SENSOR = ("gray_range", "native_dtype", "target_masked")
PER_FRAME = (
    "source", "source_frame", "source_size", "source_modified", "time", "height", "width", "status",
    "target_digest",
)  # fmt: skip
BOX = ("target_top", "target_left", "target_bottom", "target_right")
IN_RESULTS = ("target_class", "target_digest", "target_masked")
"""The labels that stay coordinates, and so label the results."""
BLANKS: dict[Hashable, tuple[object, str]] = {
    **dict.fromkeys(("height", "width", "target_mask", *BOX), (0, "i4")),
    **dict.fromkeys(("source_frame", "source_size", "source_modified", "target_digest"), (0, "i8")),
    **dict.fromkeys(("ignore", "keep_defects", "target_masked", "target_occluded"), (False, "?")),
    **dict.fromkeys(("target_track", "target_frame_number"), (-1, "i8")),
    **dict.fromkeys(("source", "target_class", "target_image_id"), ("", "O")),
    "status": (0, "i1"),
}
"""What stands for nothing where `reindex`, `concat` or `pad` have put NaN, and the proper type."""
NOWHERE = np.iinfo("i4").max
"""The position of a row or column that was added to the stack, and so lies outside each frame."""


def is_stack(source: object) -> TypeGuard[xr.Dataset | xr.DataArray]:
    """Whether this is a stack or its image, however changed."""
    if isinstance(source, xr.Dataset):
        return "image" in source and not SIGNS.isdisjoint(source.variables)
    if isinstance(source, xr.DataArray):
        return _fits(source) and not SIGNS.isdisjoint(source.coords)
    return False


def restored(source: xr.Dataset | xr.DataArray, *, swept: bool = False) -> xr.Dataset:
    """The stack over (sensor, frame, y, x), with its masks and boxes as variables.

    If it may be `swept`, further dimensions stand between `frame` and `y`.
    `opened_y` and `opened_x` are the positions that sizes and boxes refer to.
    """
    ds = source if isinstance(source, xr.Dataset) else _from_image(source)
    if not _fits(ds.image):
        raise ValueError(
            f"the stack's image has dimensions {ds.image.dims}, not (sensor, frame, y, x); "
            "select rows and columns with slices, and group the scores rather than the stack"
        )
    if not swept and (dims := swept_dims(ds)):
        first = ", ".join(f"{dim}={ds[dim].values.tolist()[0]!r}" for dim in dims)
        raise ValueError(
            f"the stack is swept over {', '.join(map(str, dims))}, and this takes one version of "
            f"its frames; select one, as in stack.sel({first})"
        )
    _check_nothing_lost(ds)
    ds = ds.set_coords([n for n in (*PER_SENSOR, *PER_FRAME, *OPENED.values()) if n in ds])
    if (check := guard_check(ds)) is not None:
        ds = ds.assign(guard=check)
    is_tied = "height" in recorded(ds) or "target_top" in ds.variables
    if is_tied or "status" in ds.variables:
        _check_frames_not_blended(ds)
    spent = [RECORD, *GUARDS.values(), *(OPENED[dim] for dim in FRAME_DIMS)]
    ds = _with_all_dims(with_own_masks(ds).drop_vars(spent, errors="ignore"))
    for dim in PIXEL_DIMS:
        ds = _with_positions(ds, dim, is_tied)
    ds = _without_nan(ds)
    inputs = [name for name in ds.coords if _is_label(name) and name not in IN_RESULTS]
    inputs += [name for name in ("ignore", "status", "keep_defects") if name in ds.coords]
    return ds.reset_coords(inputs).transpose(*FRAME_DIMS, ..., *PIXEL_DIMS)


def bare_image(source: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """A stack's image for opening anew, with NaN wherever the stack had no data."""
    ranged = "gray_range" in source.coords
    ds = restored(source if ranged else source.assign_coords(gray_range=1))
    image = ds.image.assign_coords({dim: ds[OPENED[dim]].values for dim in PIXEL_DIMS})
    if isinstance(source, xr.Dataset) and "guard" in ds:
        image = image.where(ds.guard.variable, 0)
    for name in "ignore", "status":
        if name in ds:
            image = image.where(ds[name].variable == 0)
    for dim, size in SIZES.items():
        positions = image[dim].variable
        if (np.diff(positions) < 0).any() and positions.max() >= ds[size].min():
            image = image.where(positions < ds[size].variable)  # the padding is no longer last
            image = image.assign_coords({size: xr.full_like(ds[size].variable, NOWHERE)})
    return image if ranged else image.drop_vars("gray_range")


def _fits(image: xr.DataArray) -> bool:
    swept = [dim for dim in image.indexes if image[dim].attrs.get(SWEPT)]
    return {*PIXEL_DIMS} <= {*image.dims} <= {*FRAME_DIMS, *PIXEL_DIMS, *swept}


def _is_label(name: Hashable) -> bool:
    return str(name).startswith("target_")


def _from_image(image: xr.DataArray) -> xr.Dataset:
    """An image has no `target` dimension, so what remains of its labels is of no use."""
    labels = [name for name in image.coords if _is_label(name) or name == "target"]
    return image.drop_vars(labels).to_dataset(name="image")


def _check_nothing_lost(ds: xr.Dataset) -> None:
    if "gray_range" not in ds.variables:
        raise ValueError(
            "the stack has lost gray_range, as happens when sensors are combined; give one, as in "
            "open_stack(result, gray_range=255)"
        )
    needed = recorded(ds)
    if any(name in ds.variables for name in BOX):
        needed += [*BOX, *["target_mask"] * ("target_masked" in ds.variables)]
    if lost := [name for name in needed if name not in ds.variables]:
        raise ValueError(
            f"the stack has lost {', '.join(lost)}, as happens in a reduction over frames or in "
            "arithmetic between stacks that differ there; change only the pixels, as in "
            "ds.assign(image=...), or open the result's values anew"
        )


def _check_frames_not_blended(ds: xr.Dataset) -> None:
    for dim in FRAME_DIMS:
        places = ds.variables.get(OPENED[dim])
        if places is not None and is_blend(places.values):
            raise _resampled(dim)


def _resampled(dim: str) -> ValueError:
    return ValueError(
        f"the stack was coarsened, interpolated, tiled or transposed along {dim}, so its sizes, "
        "masks or labels no longer fit its pixels; select with isel, or open the changed frames "
        "anew with labels made for them"
    )


def _with_all_dims(ds: xr.Dataset) -> xr.Dataset:
    """Give back the dimensions that a selection or a reduction has dropped."""
    if "scale" not in ds.xindexes:
        ds = ds.assign_coords(scale=np.atleast_1d(ds.coords.get("scale", DEFAULT_SCALES)))
    for dim, label in ("frame", 0), ("sensor", "sensor0"):
        if dim in ds.image.dims:
            continue
        ds = ds.reset_coords([n for n in ("ignore", "target_mask", *BOX) if n in ds.coords])
        labels = [name for name in ds.coords if _is_label(name) and name not in PER_SENSOR]
        names = (*PER_FRAME, *labels, *(PER_SENSOR if dim == "sensor" else ()))
        ds = ds.expand_dims(dim if dim in ds.coords else {dim: [label]})
        wide = {n: ds[n].variable for n in names if n in ds.coords}
        ds = ds.assign_coords({n: v.set_dims({dim: 1, **v.sizes}) for n, v in wide.items()})
    return ds


def _with_positions(ds: xr.Dataset, dim: str, is_tied: bool) -> xr.Dataset:
    """Settle `opened_<dim>`. Frames with nothing tied to their pixels may have been resampled."""
    name, size = OPENED[dim], SIZES[dim]
    places = ds.variables.get(name, ds[dim].variable)
    positions = _positions(places, dim)
    if positions is None or size not in ds.coords:
        if is_tied:
            raise _resampled(dim)
        whole = np.full((ds.sizes["sensor"], ds.sizes["frame"]), ds.sizes[dim], "i4")
        positions, ds = np.arange(ds.sizes[dim]), ds.assign_coords({size: (FRAME_DIMS, whole)})
    settled = xr.Variable(dim, positions, places.attrs)
    if name in ds.coords and places.dtype == settled.dtype and places.equals(settled):
        return ds  # assigning takes milliseconds
    return ds.assign_coords({name: settled})


def _positions(places: xr.Variable, dim: str) -> NDArray[np.int64] | None:
    """Each row's or column's own position, or None if they have none."""
    if dim not in places.dims or places.dtype.kind not in "iuf" or is_blend(places.values):
        return None
    rows = places.transpose(..., dim).values.reshape(-1, places.sizes[dim])  # `concat` adds rows
    lowest, highest = np.fmin.reduce(rows), np.fmax.reduce(rows)
    known = lowest[~np.isnan(lowest)]
    if (lowest < highest).any() or np.unique(known).size < known.size:
        return None
    return np.nan_to_num(lowest, nan=NOWHERE).astype(np.int64)


def _without_nan(ds: xr.Dataset) -> xr.Dataset:
    mended = {}
    for name, (blank, dtype) in BLANKS.items():
        variable = ds.variables.get(name)
        if variable is None or variable.dtype.kind not in "fO":
            continue
        if dtype != "O" or (not variable.chunks and ds.height.dtype.kind == "f"):
            mended[name] = variable.fillna(blank).astype(dtype)
    return ds.assign(mended) if mended else ds
