"""A Dataset's Zarr arrays and attributes, before any block is written.

Zarr drafts the metadata in memory. What it refuses is then known before a store is touched, and a
store takes one request for each array.
"""

import json
import math
import posixpath
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
import zarr
from dask.array.core import normalize_chunks
from zarr.codecs import BloscCodec
from zarr.errors import ZarrUserWarning
from zarr.storage import StorePath

from .. import __version__
from ..private.xarray import (
    FillValueCoder,
    encode_dataset_coordinates,
    encode_zarr_attr_value,
    encode_zarr_variable,
)
from .grid import MAX_BYTES, Grid
from .location import Location
from .record import FOLDER, FORMAT

METADATA = "zarr.json"
BLOSC = BloscCodec(cname="zstd", clevel=1, shuffle="shuffle", blocksize=2**20)
LOADED_CELLS = 2**14  # in a chunk of a loaded variable that has frames, so that it has room to grow
TEXT_CELLS = 2**18  # that are looked at at once
TEXT_SLOTS = 16  # in a chunk of crowded classes, so that those of most frames stay unwritten


def prepare(obj: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Return a Dataset whose variables are each either loaded, or lazy and ready for Zarr."""
    if isinstance(obj, xr.DataArray):
        name = "data" if obj.name is None or obj.name in obj.coords else obj.name
        attrs = {key: value for key, value in obj.attrs.items() if key == "parameters"}
        obj = obj.to_dataset(name=name).assign_attrs(attrs)
    if not isinstance(obj, xr.Dataset):
        raise ValueError(f"write takes an xarray Dataset or DataArray; got {type(obj).__name__}")
    for name in obj.variables:
        if not isinstance(name, str) or "/" in name or name in (FOLDER, METADATA, "", ".", ".."):
            raise ValueError(f"{name!r} cannot name a Zarr array; rename the variable")
    for name in obj.xindexes:
        if name in obj.dims and obj.xindexes.is_multi(name):
            raise ValueError(f"Zarr cannot hold the stacked index {name!r}; use reset_index first")
    variables = {name: v.to_base_variable().drop_encoding() for name, v in obj.variables.items()}
    with dask.config.set({"array.chunk-size": MAX_BYTES // 4}):  # they may not be loaded yet
        variables |= {n: variables[n].chunk("auto") for n in obj if _is_large(variables[n])}
    data, coords = ({name: _ready(variables[name]) for name in part} for part in (obj, obj.coords))
    own = {"atrxr_format": FORMAT, "atrxr_version": __version__, "atrxr_state": "unfinished"}
    return xr.Dataset(data, coords, obj.attrs | own)


def _is_large(array: xr.Variable) -> bool:
    return array.chunks is None and array.nbytes > MAX_BYTES and array.dtype.kind not in "OUT"


def _ready(variable: xr.Variable) -> xr.Variable:
    """Return a variable as Zarr will hold it: times as numbers, and text as objects."""
    if not isinstance(variable.dtype, np.dtype):  # one of pandas', such as categories or intervals
        values = np.asarray(variable.data)
        values = values.astype(str) if values.dtype.kind == "O" else values
        variable = xr.Variable(variable.dims, values, variable.attrs)
    if variable.dtype.kind in "UT":  # Zarr v3 has no stable type of fixed width
        variable = variable.astype(object)
    is_text = variable.dtype.kind == "O"
    if is_lazy_text(variable):
        return variable
    if variable.chunks is None or is_text or not variable.size:
        variable = variable.compute()
        if is_text and (missing := np.asarray(pd.isna(variable.values))).any():
            variable = variable.copy(data=np.where(missing, "", variable.values))
    if is_text:
        _check_text(variable.values)
    variable = xr.coders.CFDatetimeCoder().encode(variable)
    return xr.coders.CFTimedeltaCoder().encode(variable)


def _check_text(values: np.ndarray) -> None:
    """A file's name may be any bytes, which Python keeps as surrogates, but Zarr needs UTF-8."""
    for text in values.flat:
        if isinstance(text, str) and not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise ValueError(f"{text!r} is not UTF-8, so a store cannot hold it; rename it")


def lazy_variables(ds: xr.Dataset) -> dict[str, xr.Variable]:
    """Return the variables that are written block by block."""
    lazy = {str(name): v for name, v in ds.variables.items() if v.chunks is not None}
    return {name: v for name, v in lazy.items() if not is_lazy_text(v)}


def is_lazy_text(variable: xr.Variable) -> bool:
    """The classes of crowded labels go in with the loaded values, but are too many to load."""
    return (
        variable.dtype.kind == "O" and variable.chunks is not None and "classes" in variable.attrs
    )


class Layout:
    """The metadata of a result's arrays. Making one refuses what Zarr cannot hold."""

    def __init__(self, ds: xr.Dataset, grid: Grid) -> None:
        variables, attrs = encode_dataset_coordinates(ds)
        self.texts = {str(name): v for name, v in variables.items() if is_lazy_text(v)}
        others = {str(name): v for name, v in variables.items() if name not in self.texts}
        encoded = {name: encode_zarr_variable(v, name=name) for name, v in others.items()}
        encoded |= self.texts
        self.loaded = {name: v.values for name, v in encoded.items() if v.chunks is None}
        self.draft = Location({})
        root = zarr.create_group(self.draft.store, zarr_format=3, attributes=_attributes(attrs))
        root.create_group(FOLDER)
        for name, variable in encoded.items():
            _create(root, name, variable, grid)
        self.names = {*encoded, FOLDER}

    def write(self, location: Location, kept: Mapping[str, tuple[int, ...]]) -> None:
        """Resize the `kept` arrays, make the others, and write the values that are loaded."""
        for name, shape in kept.items():
            if (array := location.array(name)).shape != shape:
                array.resize(shape)
        new = self.names - kept.keys()
        location.put_all(_metadata(self.draft, new))
        self.draft.put_all(_metadata(location, location.entries() - {*new, METADATA}))
        # Zarr warns that consolidated metadata is an extension.
        with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):
            root = zarr.consolidate_metadata(self.draft.store)
        stored = {
            name: zarr.AsyncArray(array.metadata, StorePath(location.store, name))
            for name, array in root.arrays()
        }
        location.assign((stored[name], ..., values) for name, values in self.loaded.items())
        for name, text in self.texts.items():
            for at, values in _used_parts(text):
                location.assign([(stored[name], at, values)])
        location.put_all(_metadata(self.draft, [""]))


def _used_parts(text: xr.Variable) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
    """Yield each run of frames, up to its last slot that holds text. The rest reads as ""."""
    frames = text.sizes.get("frame", 1)
    step = max(TEXT_CELLS * frames // text.size, 1)
    for start in range(0, frames, step):
        at = [slice(start, start + step) if dim == "frame" else slice(None) for dim in text.dims]
        values = text[tuple(at)].values
        used = np.nonzero(values != "")[-1]
        if used.size and text.dims[-1] != "frame":
            at[-1] = slice(used.max() + 1)
            values = values[..., at[-1]]
        if used.size:
            yield tuple(at), np.where(pd.isna(values), "", values)


def _metadata(location: Location, nodes: Iterable[str]) -> dict[str, bytes]:
    """Return the metadata of those nodes that have any, by key. The root is called ""."""
    keys = (posixpath.join(node, METADATA) for node in nodes)
    return {key: content for key in keys if (content := location.get(key))}


def _create(root: zarr.Group, name: str, variable: xr.Variable, grid: Grid) -> None:
    dtype, attrs = variable.dtype, dict(variable.attrs)
    if (missing := attrs.pop("_FillValue", None)) is not None:
        attrs["_FillValue"] = FillValueCoder.encode(missing, dtype)
    root.create_array(
        name,
        shape=variable.shape,
        dimension_names=[*map(str, variable.dims)],
        dtype=str if dtype.kind in "OU" else dtype,
        fill_value=np.nan if dtype.kind in "fc" else None,
        chunks=tuple(_chunks(variable, grid)),
        compressors=BLOSC,
        attributes=_attributes(attrs),
    )


def _chunks(variable: xr.Variable, grid: Grid) -> list[int]:
    if variable.chunks is not None and not is_lazy_text(variable):
        return [*map(int, grid.chunks(variable))]
    sizes = {dim: size or 1 for dim, size in variable.sizes.items()}
    if is_lazy_text(variable) and "target" in sizes:
        sizes["target"] = min(sizes["target"], TEXT_SLOTS)
    if "frame" not in sizes:
        chunks = normalize_chunks("auto", [*sizes.values()], MAX_BYTES // 4, np.dtype(float))
        return [int(along[0]) for along in chunks]
    sizes["frame"] = max(LOADED_CELLS * sizes["frame"] // math.prod(sizes.values()), 1)
    return [*sizes.values()]


def _attributes(attrs: Mapping[Any, object]) -> dict[str, Any]:
    """Return attributes as JSON can hold them: NaN and the infinities, at any depth, as text."""
    plain = {name: encode_zarr_attr_value(value) for name, value in attrs.items()}
    try:
        return json.loads(json.dumps(plain), parse_constant=str)
    except TypeError as error:
        raise TypeError(f"Zarr cannot hold one of the attrs {list(plain)}: {error}") from None
