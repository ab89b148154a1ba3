"""What users supply besides the stack, lined up with it: label maps, images and candidates."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core.dims import FRAME_DIMS, IMAGE_DIMS, PIXEL_DIMS, swept_dims
from ..core.parameters import lined_up
from ..core.targets import Inputs, target_inputs
from ..io.stack import check_strict, open_stack

PLACES = (*FRAME_DIMS, "scale")
FIELDS = ["row", "col", "score"]
BY_SCALE = ("labels", "candidates")
Candidates: TypeAlias = pd.DataFrame | xr.Dataset | Mapping[str, ArrayLike] | ArrayLike
"""A table of `FIELDS`, or its rows."""


def supplied(ds: xr.Dataset, given: Mapping[str, Any]) -> dict[str, Inputs]:
    """For each kind of input that the stack has or that is `given`, its part of `Frame.inputs`.

    One with a `scale` dimension becomes an array for each scale, named as `Regions.input` reads.
    """
    found = {"targets": inputs} if (inputs := target_inputs(ds)) else {}
    for name, value in given.items():
        if value is None:
            continue
        array = _candidates(value, ds) if name == "candidates" else _image(name, value, ds)
        if lacking := {*ds.height.dims} - {*FRAME_DIMS, *array.dims}:
            raise ValueError(
                f"the frames' sizes differ along {min(map(str, lacking))}, so {name} needs that "
                "dimension too; or else select one version of the frames with stack.sel"
            )
        if "scale" not in array.dims:
            found[name] = {name: array}
        elif name in BY_SCALE:
            found[name] = {
                f"{name}@{s}": array.isel(scale=i) for i, s in enumerate(ds.scale.values)
            }
        else:
            raise ValueError(f"{name} cannot have a scale dimension; select one scale")
    return found


def _image(name: str, value: Any, ds: xr.Dataset) -> xr.DataArray:
    if isinstance(value, str | PathLike | Mapping) and not isinstance(value, xr.Dataset):
        value = open_stack(value)
    if isinstance(value, xr.Dataset):
        if "image" not in value:
            raise ValueError(f"{name} is a Dataset with no image; pass one of its variables")
        check_strict(value, name)
        lone = value.sizes.get("sensor") == 1 == ds.sizes["sensor"]
        value = value.image.isel(sensor=0, drop=True) if lone else value.image
    if not isinstance(value, xr.DataArray):
        data = value if hasattr(value, "dask") else np.asarray(value)
        shape = tuple(ds.sizes[dim] for dim in IMAGE_DIMS)
        if data.ndim < 2 or data.shape != shape[-data.ndim :]:
            raise ValueError(
                f"{name} has shape {data.shape}, but the stack's (sensor, frame, y, x) is "
                f"{shape}; give its last two, three or four axes"
            )
        value = xr.DataArray(data, dims=IMAGE_DIMS[-data.ndim :])
    if value.dtype.kind not in "biuf" or not {*PIXEL_DIMS} <= {*value.dims} <= {
        *ds.image.dims,
        "scale",
    }:
        raise ValueError(
            f"{name} must be numbers over y and x, and may have sensor and frame; "
            f"got {value.dtype} over {value.dims}"
        )
    array = lined_up(name, value, ds)
    for side in {"height", "width"} & array.coords.keys():
        if ((array[side].variable != ds[side].variable) & (ds[side].variable > 0)).any():
            raise ValueError(f"{name} has frames of another {side} than the stack's")
    return array


def _candidates(value: Any, ds: xr.Dataset) -> xr.DataArray:
    """The `FIELDS` of each frame's candidates, padded with NaN. A Dataset stays lazy."""
    if not isinstance(value, xr.Dataset | pd.DataFrame | Mapping):
        rows = np.asarray(value)
        if rows.size and rows.shape[1:] != (len(FIELDS),):
            raise ValueError(
                "candidates must be a DataFrame, a Dataset or rows of (row, col, score)"
            )
        value = pd.DataFrame(rows.reshape(-1, len(FIELDS)), columns=FIELDS)
    if not isinstance(value, xr.Dataset):
        value = pd.DataFrame(value)
        value = value.reset_index([n for n in value.index.names if n and n not in value.columns])
    names = [
        "row",
        "col",
        "similarity" if "similarity" in value and "score" not in value else "score",
    ]
    if missing := [name for name in names if name not in value]:
        raise ValueError(f"candidates needs row, col and score, and has no {missing[0]}")
    if isinstance(value, pd.DataFrame):
        array = _from_table(value, names, ds)
    else:
        array = lined_up("candidates", value.reset_coords()[names].to_dataarray("field"), ds)
        if len({*array.dims} - {*PLACES, *swept_dims(ds), "field"}) != 1:
            raise ValueError("candidates needs one dimension besides sensor, frame and scale")
    for dim in FRAME_DIMS:
        if dim not in array.dims and ds.sizes[dim] > 1:
            raise ValueError(
                f"candidates must say which {dim} each is in, as the stack has several"
            )
    return array.transpose(..., "field")


def _from_table(table: pd.DataFrame, names: list[str], ds: xr.Dataset) -> xr.DataArray:
    """Rows of frames that the stack lacks are left out, since it may be a selection."""
    dims = [dim for dim in (*PLACES, *map(str, swept_dims(ds))) if dim in table]
    places = [ds.get_index(dim).get_indexer(table[dim]) for dim in dims]
    for dim, place in zip(dims, places, strict=True):
        if place.size and place.max() < 0 and (dim != "frame" or table[dim].dtype.kind not in "iu"):
            raise ValueError(
                f"no candidate is in a {dim} of the stack; one has {table[dim].iloc[0]!r}"
            )
    kept = np.all([np.ones(len(table), bool), *(place >= 0 for place in places)], axis=0)
    table, places = table[kept], [place[kept] for place in places]
    slots = table.groupby(dims).cumcount().to_numpy(int) if dims else np.arange(len(table))
    shape = *(ds.sizes[dim] for dim in dims), slots.max(initial=0) + 1, len(names)
    data = np.full(shape, np.nan)
    try:
        data[*places, slots] = table[names].to_numpy(float)
    except ValueError as error:
        raise ValueError(f"candidates' row, col and score must be numbers: {error}") from None
    return xr.DataArray(data, dims=(*dims, "candidate", "field"))
