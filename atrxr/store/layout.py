"""A Dataset's Zarr arrays and attributes, before any block is written.

The metadata is written here, as the Zarr v3 specification gives it. Through xarray and Zarr, each
array would take a dozen requests to the store, one after another.
"""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
import zarr
from dask.array.core import normalize_chunks
from xarray.backends.zarr import FillValueCoder, encode_zarr_attr_value, encode_zarr_variable
from zarr.dtype import parse_dtype
from zarr.storage import StorePath

from .. import __version__
from .grid import MAX_BYTES, Grid
from .location import Location
from .record import FOLDER, FORMAT

METADATA = "zarr.json"
BLOSC = {"cname": "zstd", "clevel": 1, "shuffle": "shuffle", "blocksize": 2**20}
LOADED_CELLS = 2**14  # in a chunk of a loaded variable that has frames, so that it has room to grow


def prepare(obj: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """Return a Dataset whose variables are each either loaded, or lazy and ready for Zarr."""
    if isinstance(obj, xr.DataArray):
        name = "data" if obj.name is None or obj.name in obj.coords else obj.name
        obj = obj.to_dataset(name=name).assign_attrs(_only(obj.attrs, "parameters"))
    if not isinstance(obj, xr.Dataset):
        raise ValueError(f"write takes an xarray Dataset or DataArray; got {type(obj).__name__}")
    for name in obj.variables:
        if not isinstance(name, str) or "/" in name or name in (FOLDER, METADATA, "", ".", ".."):
            raise ValueError(f"{name!r} cannot name a Zarr array; rename the variable")
    for name in obj.xindexes:
        if name in obj.dims and obj.xindexes.is_multi(name):
            raise ValueError(f"Zarr cannot hold the stacked index {name!r}; use reset_index first")
    ds = obj.drop_encoding()
    with dask.config.set({"array.chunk-size": MAX_BYTES // 4}):  # they may not be loaded yet
        ds = ds.assign({n: v.variable.chunk("auto") for n, v in ds.items() if _is_large(v)})
    ready = {name: _ready(v.to_base_variable()) for name, v in ds.variables.items()}
    ds = ds.assign_coords(_only(ready, *ds.coords)).assign(_only(ready, *ds.data_vars))
    return ds.assign_attrs(atrxr_format=FORMAT, atrxr_version=__version__, atrxr_state="unfinished")


def _only(mapping: dict[Any, Any], *keys: object) -> dict[Any, Any]:
    return {key: mapping[key] for key in keys if key in mapping}


def _is_large(array: xr.DataArray) -> bool:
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
    return {str(name): v for name, v in ds.variables.items() if v.chunks is not None}


class Layout:
    """The metadata of a result's arrays. Making one refuses what Zarr cannot hold."""

    def __init__(self, ds: xr.Dataset, grid: Grid) -> None:
        variables, attrs = xr.conventions.encode_dataset_coordinates(ds)
        encoded = {str(name): encode_zarr_variable(v, name=name) for name, v in variables.items()}
        self.loaded = {name: v.values for name, v in encoded.items() if v.chunks is None}
        self.arrays = {name: _metadata(variable, grid) for name, variable in encoded.items()}
        self.attrs = _attributes(attrs)

    def write(self, location: Location, kept: Mapping[str, tuple[int, ...]]) -> None:
        """Resize the `kept` arrays, make the others, and write the values that are loaded."""
        for name, shape in kept.items():
            if (array := location.array(name)).shape != shape:
                array.resize(shape)
        nodes: dict[str, Any] = {n: array for n, array in self.arrays.items() if n not in kept}
        nodes[FOLDER] = _group({}, {})
        location.put_all({f"{name}/{METADATA}": _json(node) for name, node in nodes.items()})
        for name in location.entries() - {*nodes, METADATA}:
            if content := location.get(f"{name}/{METADATA}"):
                nodes[name] = json.loads(content)
        location.assign(
            (zarr.AsyncArray(nodes[name], StorePath(location.store, name)), ..., values)
            for name, values in self.loaded.items()
        )
        location.put(METADATA, _json(_group(self.attrs, nodes)))


def mark(location: Location, state: str) -> None:
    """Say in the attributes whether the store is finished."""
    if (content := location.get(METADATA)) is None:
        raise FileNotFoundError(f"{location} has lost its {METADATA}; use --overwrite")
    root = json.loads(content)
    root["attributes"]["atrxr_state"] = state
    location.put(METADATA, _json(root))


def _group(attrs: dict[Any, Any], members: dict[str, Any]) -> dict[str, Any]:
    """A group repeats the metadata of its members, so that a reader needs only one request."""
    members = {name: members[name] for name in sorted(members, key=str.casefold)}
    gathered = {"kind": "inline", "must_understand": False, "metadata": members}
    group = {"zarr_format": 3, "node_type": "group", "attributes": attrs}
    return group | {"consolidated_metadata": gathered}


def _metadata(variable: xr.Variable, grid: Grid) -> dict[str, Any]:
    dtype, attrs = variable.dtype, dict(variable.attrs)
    if (missing := attrs.pop("_FillValue", None)) is not None:
        attrs["_FillValue"] = FillValueCoder.encode(missing, dtype)
    is_text = dtype.kind == "O"
    kind = parse_dtype(str if is_text else dtype, zarr_format=3)
    fill = np.nan if dtype.kind in "fc" else kind.default_scalar()
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": variable.shape,
        "dimension_names": [*map(str, variable.dims)],
        "data_type": kind.to_json(zarr_format=3),
        "fill_value": kind.to_json_scalar(fill, zarr_format=3),
        "chunk_grid": _named("regular", chunk_shape=_chunks(variable, grid)),
        "chunk_key_encoding": _named("default", separator="/"),
        "codecs": [
            _named("vlen-utf8") if is_text else _named("bytes", endian="little"),
            _named("blosc", typesize=1 if is_text else dtype.itemsize, **BLOSC),
        ],
        "attributes": _attributes(attrs),
    }


def _named(name: str, **configuration: Any) -> dict[str, Any]:
    return {"name": name, "configuration": configuration}


def _chunks(variable: xr.Variable, grid: Grid) -> list[int]:
    if variable.chunks is not None:
        return [*map(int, grid.chunks(variable))]
    sizes = {dim: size or 1 for dim, size in variable.sizes.items()}
    if "frame" not in sizes:
        chunks = normalize_chunks("auto", [*sizes.values()], MAX_BYTES // 4, np.dtype(float))
        return [int(along[0]) for along in chunks]
    sizes["frame"] = max(LOADED_CELLS * sizes["frame"] // math.prod(sizes.values()), 1)
    return [*sizes.values()]


def _attributes(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    plain = {name: encode_zarr_attr_value(value) for name, value in attrs.items()}
    try:
        _json(plain)
    except TypeError as error:
        raise TypeError(f"Zarr cannot hold one of the attrs {list(plain)}: {error}") from None
    return plain


def _json(node: Mapping[str, Any]) -> bytes:
    return json.dumps(node).encode()
