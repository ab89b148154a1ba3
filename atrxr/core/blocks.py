"""The one place that maps a function of one frame over a stack's dask blocks.

Padding, missing frames, no-data pixels and each sensor's own type are dealt with here, so that the
function sees a frame as if it had been opened alone.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .frame import Frame

FRAME_DIMS = ("sensor", "frame")
PIXEL_DIMS = ("y", "x")
POSITIONS = ("opened_y", "opened_x")
OWN = (
    "image", "height", "width", "gray_range", "native_dtype", "ignore", "status", "keep_defects",
    "guard",
)  # fmt: skip
FrameFunction = Callable[[Frame], Mapping[str, Any]]
"""Returns a value for each output. One that it leaves out keeps its fill."""


@dataclass(frozen=True)
class Output:
    """One frame's result. `y` and `x`, if among `sizes`, come last and are padded here."""

    sizes: Mapping[str, int] = field(default_factory=dict)
    dtype: str = "float64"
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def fill(self) -> float:
        return np.nan if np.dtype(self.dtype).kind == "f" else 0

    def allocate(self, shape: tuple[int, ...]) -> NDArray[Any]:
        """Room for a block's results. Zeros are free, but NaN is written only where it stays."""
        return (np.empty if self.fill else np.zeros)((*shape, *self.sizes.values()), self.dtype)


def as_stack(source: Any) -> xr.Dataset:
    """Open a source, or put right a stack that xarray's operations have changed."""
    from ..io.edited import is_stack, restored

    if not is_stack(source):
        from ..io import open_stack

        source = open_stack(source)
    return restored(source)


def check_strict(stack: xr.Dataset, name: str) -> None:
    """Refuse a second stack that skips unreadable frames, which would pass for blank ones."""
    if "status" in stack:
        raise ValueError(f"{name} was opened with on_error='skip'; open it without")


def frame_sizes(ds: xr.Dataset) -> tuple[NDArray[Any], NDArray[Any]]:
    """How many real rows and columns each frame has, after any crop."""
    rows, columns = (
        np.searchsorted(np.sort(positions.values), size.values)
        for positions, size in ((ds.opened_y, ds.height), (ds.opened_x, ds.width))
    )
    return rows, columns


def map_frames(
    ds: xr.Dataset,
    function: FrameFunction,
    outputs: Mapping[str, Output],
    inputs: Mapping[str, xr.DataArray] | None = None,
) -> xr.Dataset:
    """Apply `function` lazily to each frame of a stack that has a valid pixel.

    Each frame's part of `inputs` is in `Frame.inputs`, unpadded. The result keeps the stack's
    `status`, and its coordinates along the dimensions that remain.
    """
    arrays = {name: ds.variables[name] for name in OWN if name in ds.variables}
    arrays |= {name: array.variable for name, array in (inputs or {}).items()}
    variables = {
        name: array.transpose(*FRAME_DIMS, ..., *PIXEL_DIMS, missing_dims="ignore")
        for name, array in arrays.items()
    }
    chunks = ds.image.variable.chunksizes or _chunks_for(ds.image)
    layout = {name: variable.dims for name, variable in variables.items()}
    arguments: list[Any] = []
    for name, variable in variables.items():
        sizes = tuple(chunks[dim] if dim in FRAME_DIMS else -1 for dim in variable.dims)
        array = (
            variable.data.rechunk(sizes)
            if variable.chunks is not None
            else da.from_array(variable.values, sizes)
        )
        arguments += [
            array,
            tuple(dim if dim in FRAME_DIMS else f"{name}.{dim}" for dim in variable.dims),
        ]
    task = partial(_map_block, function, dict(outputs), layout, *(ds[n].values for n in POSITIONS))
    blocks = da.blockwise(
        task,
        FRAME_DIMS,
        *arguments,
        meta=np.empty((0, 0), object),
        token="frames",
        align_arrays=False,
    )

    result = {}
    for name, output in outputs.items():
        dims = (*FRAME_DIMS, *output.sizes)
        meta = np.empty((0,) * len(dims), output.dtype)
        data = da.blockwise(
            getitem,
            dims,
            blocks,
            FRAME_DIMS,
            name,
            None,
            new_axes=dict(output.sizes),
            meta=meta,
            token=name,
        )
        result[name] = xr.Variable(dims, data, dict(output.attrs))
    if "status" in ds:
        result["status"] = ds.status.variable
    kept = {dim for variable in result.values() for dim in variable.dims}
    coords = ds.drop_vars(POSITIONS).coords
    return xr.Dataset(result, {n: c.variable for n, c in coords.items() if kept >= set(c.dims)})


def _chunks_for(image: xr.DataArray) -> dict[Any, Any]:
    """Chunks for a stack that has been loaded into memory."""
    return {"sensor": 1, "frame": max(1, 2**23 // max(1, image.sizes["y"] * image.sizes["x"]))}


def _map_block(
    function: FrameFunction,
    outputs: Mapping[str, Output],
    layout: Mapping[str, tuple[Any, ...]],
    y: NDArray[Any],
    x: NDArray[Any],
    *blocks: Any,
) -> dict[str, NDArray[Any]]:
    arrays = dict(zip(layout, map(_only_block, blocks), strict=True))
    shape = arrays["image"].shape[:2]
    images = [name for name, dims in layout.items() if dims[-2:] == PIXEL_DIMS]
    results = {name: o.allocate(shape) for name, o in outputs.items()}
    fills = {name: o.fill for name, o in outputs.items() if o.fill}
    real_part = cache(partial(_real_part, y, x))
    for index, parts in _by_frame(arrays, layout):
        pixels, *positions = real_part(int(parts.pop("height")), int(parts.pop("width")))
        padded = (len(positions[0]), len(positions[1])) != (y.size, x.size)
        for name in images if padded else ():
            parts[name] = parts[name][..., *pixels]
        frame = _frame(parts, *positions)
        values = function(frame) if frame else {}
        for name, output in outputs.items():
            in_part = padded and "y" in output.sizes
            if name in fills and (in_part or name not in values):
                results[name][index] = fills[name]
            if name in values and in_part:
                results[name][index][..., *pixels] = values[name]
            elif name in values:
                results[name][index] = values[name]
    return results


def _by_frame(
    arrays: Mapping[str, NDArray[Any]], layout: Mapping[str, tuple[Any, ...]]
) -> Iterator[tuple[tuple[int, int], dict[str, Any]]]:
    """Each frame's index in a block, and its part of each array."""
    sensors, frames = arrays["image"].shape[:2]
    varying = [name for name, dims in layout.items() if "frame" in dims]
    for sensor in range(sensors):
        own = {name: a[sensor if "sensor" in layout[name] else ()] for name, a in arrays.items()}
        for frame in range(frames):
            yield (sensor, frame), own | {name: own[name][frame] for name in varying}


def _only_block(block: Any) -> NDArray[Any]:
    """dask wraps a block in one list for each dimension that the result lacks."""
    while isinstance(block, list):
        (block,) = block
    return block


def _real_part(y: NDArray[Any], x: NDArray[Any], height: int, width: int) -> tuple[Any, ...]:
    """An index for the real pixels, and their positions. Slices, unless the stack was shuffled."""
    rows, columns = y < height, x < width
    y, x = y[rows], x[columns]
    first = rows[: y.size].all() and columns[: x.size].all()
    return np.s_[: y.size, : x.size] if first else np.ix_(rows, columns), y, x


def _frame(parts: dict[str, Any], y: NDArray[Any], x: NDArray[Any]) -> Frame | None:
    """A frame from its part of each array, or None if it has no pixel to score."""
    image = parts.pop("image")
    if parts.pop("status", 0) or not image.size:
        return None
    valid = np.isfinite(image) if image.dtype.kind == "f" else np.ones(image.shape, bool)
    if "ignore" in parts:
        valid &= parts.pop("ignore") == 0
    if not (valid[0, 0] or valid.any()):
        return None
    image = _native(image, valid, parts.pop("native_dtype", image.dtype))
    parts.pop("guard", None)  # it has done its work by being computed
    keep_defects = parts.pop("keep_defects", False)
    frame = Frame(image, valid, float(parts.pop("gray_range")), y, x, parts)
    return frame if keep_defects else frame.without_defects()


def _native(image: NDArray[Any], valid: NDArray[np.bool_], dtype: str) -> NDArray[Any]:
    """The frame in its sensor's type, unless arithmetic on the stack has left values outside it."""
    if image.dtype == dtype:
        return image
    with np.errstate(invalid="ignore", over="ignore"):
        native = image.astype(dtype)
    return native if (native == image).all(where=valid) else image
