"""One task of `map_frames`: from a block of arrays to frames, and from their results to arrays.

Padding, missing frames, no-data pixels and each sensor's own type are dealt with here, so that the
function sees a frame as if it had been opened alone.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .defects import without_defects
from .dims import PIXEL_DIMS
from .frame import Frame

FrameFunction = Callable[[Frame], Mapping[str, Any]]
"""Returns a value for each output. One that it leaves out keeps its fill."""
Index = tuple[int, ...]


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


class Layout(NamedTuple):
    """What a task needs to know of its arrays."""

    places: tuple[Hashable, ...]
    """The dimensions that count the frames. `frame` is the second."""
    dims: Mapping[str, tuple[Hashable, ...]]
    """Those of each array, with its `places` first."""
    y: NDArray[np.integer]
    x: NDArray[np.integer]
    reach: int


class RealPart(NamedTuple):
    """A frame's pixels without the padding."""

    pixels: Any
    """An index for them, or None if there is no padding."""
    y: NDArray[np.integer]
    x: NDArray[np.integer]


def map_block(
    function: FrameFunction,
    outputs: Mapping[str, Output],
    layout: Layout,
    margins: Any,
    *blocks: Any,
) -> dict[str, NDArray[Any]]:
    """The outputs of a block's own frames: all but the `margins` that it borrows at each end."""
    before, after = np.ravel(margins).tolist()
    arrays = dict(zip(layout.dims, map(_only_block, blocks), strict=True))
    sensors, length, *swept = arrays["image"].shape[: len(layout.places)]
    unpack = lru_cache(2 * layout.reach + 1)(_unpacker(arrays, layout))
    shape = sensors, length - before - after, *swept
    results = {name: output.allocate(shape) for name, output in outputs.items()}
    fills = {name: output.fill for name, output in outputs.items() if output.fill}
    for sensor, number, cell in _in_time_order(shape):
        now = number + before
        frame, pixels = unpack((sensor, now, *cell))
        if frame and layout.reach:
            times = range(max(now - layout.reach, 0), min(now + layout.reach + 1, length))
            near = {time - now: unpack((sensor, time, *cell))[0] for time in times if time != now}
            frame = replace(frame, neighbours={step: f for step, f in near.items() if f})
        values, index = function(frame) if frame else {}, (sensor, number, *cell)
        for name, output in outputs.items():
            in_part = pixels is not None and "y" in output.sizes
            if name in fills and (in_part or name not in values):
                results[name][index] = fills[name]
            if name in values and in_part:
                results[name][index][..., *pixels] = values[name]
            elif name in values:
                results[name][index] = values[name]
    return results


def _in_time_order(shape: tuple[int, ...]) -> Iterator[tuple[int, int, Index]]:
    """Each sensor, frame and cell of the swept dimensions, with neighbouring frames in a row."""
    sensors, frames, *swept = shape
    for sensor, *cell in np.ndindex(sensors, *swept):
        for frame in range(frames):
            yield sensor, frame, tuple(cell)


def _only_block(block: Any) -> NDArray[Any]:
    """dask wraps a block in one list for each dimension that the result lacks."""
    while isinstance(block, list):
        (block,) = block
    return block


def _unpacker(
    arrays: Mapping[str, NDArray[Any]], layout: Layout
) -> Callable[[Index], tuple[Frame | None, Any]]:
    """A function from a place in the block to its frame, and the index of its real pixels."""
    shape = arrays["image"].shape[: len(layout.places)]
    spread = {
        name: _spread(a, layout.dims[name], layout.places, shape) for name, a in arrays.items()
    }
    images = [name for name, dims in layout.dims.items() if dims[-2:] == PIXEL_DIMS]
    real_part = cache(partial(_real_part, layout.y, layout.x))

    def unpack(index: Index) -> tuple[Frame | None, Any]:
        parts = {name: array[index] for name, array in spread.items()}
        pixels, y, x = real_part(int(parts.pop("height")), int(parts.pop("width")))
        for name in images if pixels is not None else ():
            parts[name] = parts[name][..., *pixels]
        return _frame(parts, y, x), pixels

    return unpack


def _spread(
    array: NDArray[Any], dims: tuple[Hashable, ...], places: tuple[Hashable, ...], shape: Index
) -> NDArray[Any]:
    """A view of the array that has an axis for each of `places`."""
    lacking = tuple(axis for axis, dim in enumerate(places) if dim not in dims)
    if not lacking:
        return array
    array = np.expand_dims(array, lacking)
    return np.broadcast_to(array, shape + array.shape[len(shape) :])


def _real_part(y: NDArray[np.integer], x: NDArray[np.integer], height: int, width: int) -> RealPart:
    """Its index is made of slices, unless the stack was shuffled."""
    rows, columns = y < height, x < width
    y, x = y[rows], x[columns]
    if rows.all() and columns.all():
        return RealPart(None, y, x)
    first = rows[: y.size].all() and columns[: x.size].all()
    return RealPart(np.s_[: y.size, : x.size] if first else np.ix_(rows, columns), y, x)


def _frame(parts: dict[str, Any], y: NDArray[np.integer], x: NDArray[np.integer]) -> Frame | None:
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
    return frame if keep_defects else without_defects(frame)


def _native(image: NDArray[Any], valid: NDArray[np.bool_], dtype: str) -> NDArray[Any]:
    """The frame in its sensor's type, unless arithmetic on the stack has left values outside it."""
    if image.dtype == dtype:
        return image
    with np.errstate(invalid="ignore", over="ignore"):
        native = image.astype(dtype)
    return native if (native == image).all(where=valid) else image
