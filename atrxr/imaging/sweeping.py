"""The dimensions that swept arguments add to a stack."""

from collections.abc import Hashable, Iterable

import xarray as xr

from ..core.blocks import Chunks, place_chunks
from ..core.dims import SWEPT, place_dims

Arrays = dict[str, xr.DataArray]
Variables = dict[Hashable, xr.Variable]


def new_dimensions(ds: xr.Dataset, arguments: Iterable[xr.DataArray]) -> tuple[Variables, Chunks]:
    """Their labels; and the chunks of the new stack, which has one for each cell."""
    coords = {}
    for values in arguments:
        for dim in (dim for dim in values.dims if dim not in place_dims(ds)):
            if dim in ds.dims or (dim in ds.variables and not ds[dim].attrs.get(SWEPT)):
                raise ValueError(f"nothing can be swept over {dim}, which the stack has already")
            if not values.get_index(dim).is_unique:
                raise ValueError(f"{dim} holds a value twice; give each once")
            coords[dim] = xr.Variable((dim,), values[dim].values, values[dim].attrs | {SWEPT: 1})
    return coords, {**place_chunks(ds), **{dim: (1,) * each.size for dim, each in coords.items()}}
