"""The one place that maps a function of one frame over a stack's dask blocks."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from itertools import accumulate, pairwise, product, starmap
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.task_spec import DataNode
from dask.tokenize import tokenize
from numpy.typing import NDArray

from ..private.dask import ensure_minimum_chunksize
from .dims import PIXEL_DIMS, place_dims
from .unpacking import FrameFunction, Layout, Output, map_block
from .workers import Checked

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
    places, stack = place_dims(ds), ds.variables
    variables = {name: stack[name] for name in OWN if name in stack}
    variables |= {name: array.variable for name, array in (inputs or {}).items()}
    variables = {name: _in_order(variable, places) for name, variable in variables.items()}
    chunks = _chunks(stack["image"], places, reach)
    sizes = {dim: sum(steps) for dim, steps in chunks.items()}.items()
    small = {n: v for n, v in variables.items() if v.chunks is None and v.sizes.items() <= sizes}
    arguments: list[object] = [*_bundles(list(small.values()), chunks, reach)]
    for name, variable in variables.items():
        if name not in small:
            axes = tuple(dim if dim in places else f"{name}.{dim}" for dim in variable.dims)
            arguments += [_in_blocks(variable, chunks, reach), axes]
    dims = {name: variable.dims for name, variable in (small | variables).items()}
    layout = Layout(places, dims, stack["opened_y"].values, stack["opened_x"].values, reach)
    blocks = da.blockwise(
        Checked(partial(_unbundled, partial(map_block, function, dict(outputs), layout))),
        places,
        *arguments,
        adjust_chunks=chunks,
        meta=np.empty((0,) * len(places), object),
        token="frames",
        align_arrays=False,
    )

    result = {name: _part_of(blocks, places, name, output) for name, output in outputs.items()}
    if "status" in stack:
        result["status"] = stack["status"]
    kept = {dim for variable in result.values() for dim in variable.dims}
    coords = {name: stack[name] for name in ds.coords if kept >= set(stack[name].dims)}
    for dim in kept.intersection(PIXEL_DIMS):
        if np.array_equal(ds[dim], stack[f"opened_{dim}"]):
            del coords[f"opened_{dim}"]
    return xr.Dataset(result, coords)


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
        Checked(partial(_fill_block, function, places, has, output)),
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
    return _chunks(ds.variables["image"], place_dims(ds), 0)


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


def _in_order(variable: xr.Variable, places: tuple[Hashable, ...]) -> xr.Variable:
    """With its places first and its pixels last."""
    others = (dim for dim in variable.dims if dim not in (*places, *PIXEL_DIMS))
    dims = tuple(dim for dim in (*places, *others, *PIXEL_DIMS) if dim in variable.dims)
    return variable if dims == variable.dims else variable.transpose(*dims)


def _bundles(
    variables: list[xr.Variable], chunks: Chunks, reach: int
) -> tuple[da.Array, tuple[Hashable, ...]]:
    """An array of one tuple for each block, and its dimensions; as arrays they would be many tasks.

    A tuple has how many frames the block borrows at each end, and then its part of each variable.
    """
    dims = tuple(dim for dim in chunks if dim == "frame" or any(dim in v.dims for v in variables))
    arrays = [(variable.dims, variable.values.copy()) for variable in variables]
    name = f"bundle-{tokenize(arrays, [(dim, chunks[dim]) for dim in dims], reach)}"
    spans = [list(starmap(slice, pairwise(accumulate(chunks[dim], initial=0)))) for dim in dims]
    shape, length, graph = [*map(len, spans)], sum(chunks["frame"]), {}
    for index, cuts in zip(product(*map(range, shape)), product(*spans), strict=True):
        cut = dict(zip(dims, cuts, strict=True))
        own = cut["frame"]
        before, after = min(reach, own.start), min(reach, length - own.stop)
        cut["frame"] = slice(own.start - before, own.stop + after)
        parts = (array[tuple(cut[dim] for dim in along) or ...] for along, array in arrays)
        graph[name, *index] = DataNode((name, *index), ((before, after), *parts))
    meta = np.empty((0,) * len(dims), object)
    return da.Array(graph, name, tuple((1,) * count for count in shape), meta=meta), dims


def _unbundled(function: Callable[..., object], bundle: tuple[object], *blocks: object) -> object:
    return function(*bundle, *blocks)


def _in_blocks(variable: xr.Variable, chunks: Chunks, reach: int) -> da.Array:
    sizes = tuple(chunks.get(dim, (size,)) for dim, size in variable.sizes.items())
    lazy = variable.chunks is not None
    array = variable.data if lazy else da.from_array(variable.values, sizes)
    if array.chunks != sizes:
        array = array.rechunk(sizes)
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
    key = f"{name}-{tokenize(blocks.name, name)}"  # the blocks' own stands for all the rest
    data = da.blockwise(*call, new_axes=dict(output.sizes), meta=meta, name=key, align_arrays=False)
    return xr.Variable(dims, data, dict(output.attrs))
