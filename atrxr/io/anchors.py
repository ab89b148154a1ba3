"""Tying masks, labels and sizes to the pixels, so that xarray's operations cannot part them unseen.

Whatever is not a pixel is a coordinate, which arithmetic leaves alone and selection cuts along with
the image. That leaves three ways to go wrong. The labels of y and x can be replaced, so `opened_y`
and `opened_x` keep the true positions. `roll` and `shift` move data but no coordinates, so a
*guard*, a data variable that is a known function of `opened_<dim>`, shows where the pixels went.
And reductions drop masks while `concat` spreads them, so `opened_with` records which there were.
"""

from collections.abc import Hashable
from functools import reduce
from operator import and_

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import IMAGE_DIMS, PIXEL_DIMS

OPENED = {dim: f"opened_{dim}" for dim in IMAGE_DIMS}
GUARDS = {dim: f"guard_{dim}" for dim in IMAGE_DIMS}
RECORD = "opened_with"
SIZES = {"y": "height", "x": "width"}
UNTOUCHED = "guard_marks"
GOLDEN = (5**0.5 - 1) / 2


def anchored(stack: xr.Dataset) -> xr.Dataset:
    """A stack that has just been opened, or derived from a restored one, made safe to edit."""
    stack = stack.drop_vars("guard", errors="ignore")  # what is derived has checked it
    masks = [name for name in ("ignore", "status") if name in stack]
    tied = {dim for name in masks for dim in stack[name].dims}
    ends = {dim: np.max(stack.variables.get(OPENED[dim], stack.sizes[dim] - 1)) for dim in SIZES}
    padded = any((stack.variables[size] <= ends[dim]).any() for dim, size in SIZES.items())
    names = masks + [*SIZES.values()] * padded + ["keep_defects"] * ("keep_defects" in stack)
    about = "coordinates that said, when the stack was opened, which pixels are no data"
    coords: dict[Hashable, xr.Variable] = {
        RECORD: _variable((), np.array(" ".join(names), object), about)
    }
    guards = {}
    for dim in IMAGE_DIMS:
        chunks = stack.image.variable.chunksizes[dim]
        size, about = stack.sizes[dim], f"place along {dim} when the stack was opened"
        opened = stack.variables.get(OPENED[dim])  # as in a crop
        positions = np.arange(size) if opened is None else opened.values
        coords[OPENED[dim]] = _variable((dim,), positions, about)
        if size > 1 and (padded or "target" in stack.dims or dim in tied):
            places = da.arange(size, chunks=(chunks,))
            places = places if opened is None else da.from_array(positions, (chunks,))
            marks = da.map_blocks(_marks, places, meta=np.empty(0), token=UNTOUCHED)
            guards[GUARDS[dim]] = _variable((dim,), marks, "shows a roll or shift")
    coords = {name: v for name, v in stack.variables.items() if name != "image"} | coords
    # `concat` compares no coordinate after the first that only one stack has, so those go last.
    order = sorted(coords, key=lambda name: name in ("ignore", "keep_defects"))
    variables = {"image": stack.image.variable, **guards}
    return xr.Dataset(variables, {name: coords[name] for name in order}, stack.attrs)


def _variable(
    dims: tuple[str, ...], data: NDArray[np.generic] | da.Array, about: str
) -> xr.Variable:
    return xr.Variable(dims, data, {"long_name": about, "units": "1"})


def recorded(ds: xr.Dataset) -> list[str]:
    """The coordinates that said which pixels are no data, in any stack that went into this one."""
    records = pd.unique(ds[RECORD].values.ravel()) if RECORD in ds.variables else []
    return sorted({name for each in records if isinstance(each, str) for name in each.split()})


def with_own_masks(ds: xr.Dataset) -> xr.Dataset:
    """Undo what `concat` does with a mask that only some stacks have: it gives it to all."""
    if RECORD not in ds.variables or not ds[RECORD].ndim:
        return ds
    record = ds[RECORD].variable
    for name in {"ignore", "keep_defects"} & {*ds.variables}:
        has = ds[RECORD].astype(str).str.contains(name).variable
        if not has.all():
            chunks = {dim: ds.image.variable.chunksizes.get(dim, -1) for dim in record.dims}
            ds = ds.assign({name: has.chunk(chunks) & (ds[name].variable > 0)})
    return ds


def is_blend(places: NDArray[np.number]) -> bool:
    """Whether `coarsen` or `interp` made these: they give fractions, or floats with gaps.

    `reindex` and `concat` give floats too, to make room for NaN.
    """
    if places.dtype.kind in "iu":
        return False
    gaps = np.diff(np.unique(places))
    return bool((places % 1 > 0).any() or (gaps.size and (gaps > 1).all()))


def guard_check(ds: xr.Dataset) -> xr.Variable | None:
    """What raises, when computed, if pixels have moved under their coordinates; None if none can.

    It is lazy because arithmetic can make a guard depend on the pixels.
    """
    checks = []
    for dim in IMAGE_DIMS:
        guard, places = ds.variables.get(GUARDS[dim]), ds.variables.get(OPENED[dim])
        if guard is None or places is None or not {*places.dims} <= {*guard.dims} & {dim}:
            continue
        guard = guard.isel({other: 0 for other in guard.dims if other != dim})
        line = da.asarray(guard.data)
        if not (line.name.startswith(UNTOUCHED) or is_blend(places.values)):
            known = da.from_array(places.set_dims(guard.sizes).values, line.chunks)
            check = da.map_blocks(_unmoved, line, known, dim, meta=np.empty((0,) * line.ndim, bool))
            checks.append(xr.Variable(guard.dims, check).all({*guard.dims} & {*PIXEL_DIMS}))
    return reduce(and_, checks) if checks else None


def _marks(places: NDArray[np.number]) -> NDArray[np.float64]:
    """NaN in a pattern without a period, which outlasts arithmetic, and else a rare number."""
    blank = (places > 1) & (places * GOLDEN % 1 < 0.4)
    return np.where(blank, np.nan, np.sqrt(places + np.pi))


@np.errstate(all="ignore")
def _unmoved(guard: NDArray[np.number], places: NDArray[np.number], dim: str) -> NDArray[np.bool_]:
    guard, marks = np.asarray(guard, float), _marks(places)
    blank, was_blank = np.isnan(guard), np.isnan(marks)
    pattern_moved = (blank & ~was_blank).any() and (was_blank & ~blank).any()
    is_mark = (guard < 2**15) & (guard == _marks(np.round(guard**2 - np.pi)))
    if pattern_moved or (is_mark & (guard != marks)).any():
        raise ValueError(
            f"the stack's pixels were rolled or shifted along {dim}, but its sizes, masks and "
            "labels were not; use roll(..., roll_coords=True) or isel, or, if they are meant to "
            "stay, change only the pixels, as in ds.assign(image=ds.image.shift(...))"
        )
    return np.ones(guard.shape, bool)
