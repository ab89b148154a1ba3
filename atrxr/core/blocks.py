"""The one place that maps a function of one frame over a stack's dask blocks."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..private.dask import ensure_minimum_chunksize
from .dims import PIXEL_DIMS, place_dims
from .unpacking import FrameFunction, Layout, Output, map_block

CHUNK_PIXELS = 2**23  # for a stack that has been loaded into memory
OWN = (
    "image", "height", "width", "gray_range", "native_dtype", "ignore", "status", "keep_defects",
    "guard",
)  # fmt: skip
Chunks = Mapping[Hashable, tuple[int, ...]]


def map_frames(
    ds: xr.Dataset,
    function: FrameFunction,
    outputs: Mapping[str, Output],
    inputs: Mapping[str, xr.DataArray] | None = None,
    reach: int = 0,
) -> xr.Dataset:
    """Apply `function` lazily to each frame of a stack that has a valid pixel.

    Each frame's part of `inputs` is in `Frame.inputs`, unpadded, and the frames up to `reach`
    before and after it are its `neighbours`. The result keeps the stack's `status`, and its
    coordinates along the dimensions that remain.
    """
    places = place_dims(ds)
    variables = {name: ds.variables[name] for name in OWN if name in ds.variables}
    variables |= {name: array.variable for name, array in (inputs or {}).items()}
    chunks = _chunks(ds.image.variable, places, reach)
    margins = _margins(len(chunks["frame"]), reach) if reach else (0, 0)
    arguments: list[object] = [margins, ("frame", "side") if reach else None]
    dims = {}
    for name, variable in variables.items():
        variable = variable.transpose(*places, ..., *PIXEL_DIMS, missing_dims="ignore")
        dims[name] = variable.dims
        axes = tuple(dim if dim in places else f"{name}.{dim}" for dim in variable.dims)
        arguments += [_in_blocks(variable, chunks, reach), axes]
    layout = Layout(places, dims, ds.opened_y.values, ds.opened_x.values, reach)
    blocks = da.blockwise(
        partial(map_block, function, dict(outputs), layout),
        places,
        *arguments,
        adjust_chunks=chunks,
        meta=np.empty((0,) * len(places), object),
        token="frames",
        align_arrays=False,
    )

    result = {name: _part_of(blocks, places, name, output) for name, output in outputs.items()}
    if "status" in ds:
        result["status"] = ds.status.variable
    kept = {dim for variable in result.values() for dim in variable.dims}
    plain = [dim for dim in PIXEL_DIMS if np.array_equal(ds[dim], ds[f"opened_{dim}"])]
    coords = ds.drop_vars([f"opened_{dim}" for dim in plain]).coords
    return xr.Dataset(result, {n: c.variable for n, c in coords.items() if kept >= set(c.dims)})


def map_places(
    function: Callable[..., Any],
    arguments: Mapping[str, xr.Variable],
    chunks: Chunks,
    output: Output,
) -> xr.Variable:
    """Apply `function` lazily at each place along those dimensions of `chunks` that arguments have.

    It is a step in deriving a stack, so what fewer dimensions decide is shared by the others. The
    arguments go by name. A result that is smaller than `output` is padded with zeros.
    """
    places = tuple(dim for dim in chunks if any(dim in each.dims for each in arguments.values()))
    listed: list[object] = []
    for name, variable in arguments.items():
        own = {dim: variable.sizes[dim] for dim in places if dim in variable.dims}
        axes = (*own, *(f"{name}.{dim}" for dim in variable.dims if dim not in own))
        if axes or variable.chunks is not None or variable.dtype == object:
            listed += [_in_blocks(variable.transpose(*own, ...), chunks, 0), axes]
        else:  # a plain number needs no layer in the graph
            listed += [variable.values[()], None]
    dims, has = (*places, *output.sizes), {name: each.dims for name, each in arguments.items()}
    data = da.blockwise(
        partial(_fill_block, function, places, has, output),
        dims,
        *listed,
        new_axes=dict(output.sizes),
        meta=np.empty((0,) * len(dims), output.dtype),
        token="places",
        concatenate=True,
        align_arrays=False,
    )
    return xr.Variable(dims, data, dict(output.attrs))


def _fill_block(
    function: Callable[..., Any],
    places: tuple[Hashable, ...],
    dims: Mapping[str, tuple[Hashable, ...]],
    output: Output,
    *blocks: NDArray[Any],
) -> NDArray[Any]:
    arrays = dict(zip(dims, map(np.asarray, blocks), strict=True))
    axes = {name: [i for i, dim in enumerate(places) if dim in dims[name]] for name in dims}
    sizes = {i: n for name in dims for i, n in zip(axes[name], arrays[name].shape, strict=False)}
    shape = tuple(sizes[i] for i in range(len(places)))
    block = np.empty((*shape, *output.sizes.values()), output.dtype)
    for at in np.ndindex(shape):
        value = function(**{name: a[*(at[i] for i in axes[name])] for name, a in arrays.items()})
        if value is None or (output.sizes and value.shape != block.shape[len(shape) :]):
            block[at] = 0
        if value is not None:
            block[*at, *map(slice, value.shape if output.sizes else ())] = value
    return block


def place_chunks(ds: xr.Dataset) -> Chunks:
    """How `map_frames` cuts a stack."""
    return _chunks(ds.image.variable, place_dims(ds), 0)


def _chunks(image: xr.Variable, places: tuple[Hashable, ...], reach: int) -> Chunks:
    """The image's chunks along `places`, with none along `frame` shorter than `reach`."""
    chunks = dict(image.chunksizes)
    if not chunks:
        frames = max(1, CHUNK_PIXELS // max(1, image.sizes["y"] * image.sizes["x"]))
        steps = tuple(frames if dim == "frame" else 1 for dim in image.dims)
        chunks = dict(zip(image.dims, da.core.normalize_chunks(steps, image.shape), strict=True))
    if reach:
        shortest = min(reach, image.sizes["frame"])
        chunks["frame"] = ensure_minimum_chunksize(shortest, chunks["frame"])
    return {dim: chunks[dim] for dim in places}


def _margins(blocks: int, reach: int) -> da.Array:
    """For each block along `frame`, how many frames it borrows before and after its own."""
    margins = np.full((blocks, 2), reach)
    margins[0, 0] = margins[-1, 1] = 0
    return da.from_array(margins, (1, 2))


def _in_blocks(variable: xr.Variable, chunks: Chunks, reach: int) -> da.Array:
    sizes = tuple(chunks.get(dim, -1) for dim in variable.dims)
    lazy = variable.chunks is not None
    array = variable.data.rechunk(sizes) if lazy else da.from_array(variable.values, sizes)
    if reach and "frame" in variable.dims and len(chunks["frame"]) > 1:
        return da.overlap.overlap(array, {variable.get_axis_num("frame"): reach}, "none")
    return array


def _part_of(
    blocks: da.Array, places: tuple[Hashable, ...], name: str, output: Output
) -> xr.Variable:
    """One output, picked from the dict that each block gives."""
    dims = (*places, *output.sizes)
    meta = np.empty((0,) * len(dims), output.dtype)
    call = getitem, dims, blocks, places, name, None
    data = da.blockwise(*call, new_axes=dict(output.sizes), meta=meta, token=name)
    return xr.Variable(dims, data, dict(output.attrs))
