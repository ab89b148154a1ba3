"""The pixel types and the padded layout that kernels are compiled for."""

import math
import threading

import numpy as np
from numpy.typing import DTypeLike

from .forms import Float32s, Plane, Pointer, Ring
from .jit import helper, kernel
from .simd import LANES, full_like, load16, pointer, store

KEEP_BYTES = 2**28
_kept = threading.local()


def narrow(image: Plane) -> Plane:
    """`image` less a constant, `padded`, in the narrowest of uint8, uint16, float32 and float64."""
    if image.dtype == np.uint8:
        return padded(image)
    low, high = image.min().item(), image.max().item()
    if low == high:
        return padded(np.zeros(image.shape, np.uint8))
    if image.dtype.kind == "f":
        real = np.float32 if image.itemsize <= 4 else np.float64
        may_be_counts = high - low < 2**16 and low % 1 == high % 1 == 0
        if not may_be_counts or (image != np.rint(image)).any():
            return padded(image, real)
        counts = blank(image.shape, np.min_scalar_type(int(high - low)))
        return np.subtract(image, low, out=counts, dtype=real, casting="unsafe")
    lane = np.min_scalar_type(high - low)
    plane = padded(image, lane)
    plane -= np.array(low).astype(lane)  # both wrap alike
    return plane if lane.itemsize <= 2 else padded(plane, np.float64)


def blank(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Plane:
    """An empty plane, with room for one vector after its end."""
    size = math.prod(shape)
    return np.empty(size + LANES, dtype)[:size].reshape(shape)


def padded(image: Plane, dtype: DTypeLike | None = None) -> Plane:
    """A copy in a `blank`."""
    plane = blank(image.shape, dtype or image.dtype)
    plane[...] = image
    return plane


def bordered(array: Plane, border: int, dtype: DTypeLike) -> Plane:
    """Copy a frame into zeros: `border` more on each side, and room below for a vector."""
    height, width = array.shape
    stride = width + 2 * border
    plane = np.zeros((height + 2 * border + 1 + 2 * LANES // stride, stride), dtype)
    plane[border : border + height, border : border + width] = array
    return plane


def rescaled(image: Plane, border: int, offset: float, gain: float) -> Float32s:
    """(image − offset)·gain, mirrored into a border. Rows are padded to 16, and one is added."""
    return _rescaled(np.ascontiguousarray(image), border, float(offset), float(gain))


@kernel
def _rescaled(image: Plane, border: int, offset: float, gain: float) -> Float32s:
    height, width = image.shape
    plane = np.empty((height + 2 * border + 1, (width + 2 * border + 15) // 16 * 16), np.float32)
    for y in range(height):
        source, row = pointer(image, y * width), pointer(plane[border + y], 0)
        store(row, plane.shape[1] - 16, full_like(load16(row, 0), 0))
        for x in range(width):
            row[border + x] = (source[x] - offset) * gain
    reflect(plane, border, height, width)
    plane[-1] = 0
    return plane


@helper
def reflect(plane: Plane, border: int, height: int, width: int) -> None:
    """Fill the borders outwards, so that a frame narrower than they are is reflected again."""
    stride = plane.shape[1]
    for y in range(border, border + height):
        row = pointer(plane, y * stride + border)
        for k in range(border):
            row[-1 - k], row[width + k] = row[k], row[width - 1 - k]
    for k in range(border):
        for edge, step in (border - 1, -stride), (border + height, stride):
            new = pointer(plane, edge * stride + step * k)
            old = pointer(new, -step * (2 * k + 1))
            for x in range(stride):
                new[x] = old[x]


@helper
def ring(count: int, width: int, value: float | np.number) -> Ring:
    """Rows that are used in turn as a filter moves down a frame, with a vector to each side."""
    return np.full((count, (width // LANES + 3) * LANES), value)


@helper
def turn(rows: Ring, y: int) -> Pointer:
    """The row of a `ring` that stands for row `y` of the frame."""
    return pointer(rows, y % len(rows) * rows.shape[1] + LANES)


def scratch(count: int, dtype: DTypeLike) -> Plane:
    """Uninitialised memory that is this thread's until it next asks for that type.

    Fresh pages cost more than the work done on them, so all but very large blocks are kept.
    """
    key = np.dtype(dtype).char
    block = vars(_kept).get(key)
    if block is None or block.size < count:
        block = np.empty(count + 64, dtype)
        block = block[-block.ctypes.data % 64 // block.itemsize :]  # start on a cache line
        if block.nbytes <= KEEP_BYTES:
            vars(_kept)[key] = block
    return block[:count]
