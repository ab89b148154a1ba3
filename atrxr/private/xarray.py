"""xarray's lazy indexing, and its encoding of variables for Zarr."""

import xarray as xr
from xarray.backends.zarr import FillValueCoder, encode_zarr_attr_value, encode_zarr_variable
from xarray.conventions import encode_dataset_coordinates
from xarray.core.indexing import (
    ExplicitIndexer,
    IndexingSupport,
    LazilyIndexedArray,
    explicit_indexing_adapter,
)

__all__ = [
    "ExplicitIndexer",
    "FillValueCoder",
    "IndexingSupport",
    "LazilyIndexedArray",
    "encode_dataset_coordinates",
    "encode_zarr_attr_value",
    "encode_zarr_variable",
    "explicit_indexing_adapter",
    "is_in_memory",
]


def is_in_memory(variable: xr.Variable) -> bool:
    """Say whether the values have been loaded, without loading them."""
    return variable._in_memory
