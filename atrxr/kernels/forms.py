"""Names for what kernels take and return. They are for readers and mypy: numba ignores them."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Plane: TypeAlias = NDArray[Any]
"""Pixels or sums of them, in one of several types. A kernel is compiled anew for each."""
Ring: TypeAlias = NDArray[Any]
"""Rows from `planes.ring`, to be reached with `planes.turn`."""
Bitmap: TypeAlias = NDArray[np.int32]
"""A bit for each position of a flat frame, 32 to a word, from the lowest bit up."""
Indices: TypeAlias = NDArray[np.intp]
"""Positions in a flat array, or steps between them."""
Mask: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Int8s: TypeAlias = NDArray[np.int8]
Int32s: TypeAlias = NDArray[np.int32]
Int64s: TypeAlias = NDArray[np.int64]
Float32s: TypeAlias = NDArray[np.float32]
Float64s: TypeAlias = NDArray[np.float64]


class Pointer(Protocol):
    """An address from `simd.pointer`. It has no length, and a negative index goes backwards."""

    def __getitem__(self, index: int, /) -> Any: ...
    def __setitem__(self, index: int, value: float | np.number, /) -> None: ...


Memory: TypeAlias = Pointer | NDArray[Any]
"""A pointer, or a contiguous array that is taken as flat."""


class Vector(Protocol):
    """Lanes in registers, from `simd.load`. Comparing them gives a vector of booleans.

    That is left open here, or mypy would not let `min` and `max` take vectors.
    """

    def __add__(self, other: "Vector | float", /) -> "Vector": ...
    def __sub__(self, other: "Vector | float", /) -> "Vector": ...
    def __mul__(self, other: "Vector | float", /) -> "Vector": ...
    def __truediv__(self, other: "Vector | float", /) -> "Vector": ...
    def __and__(self, other: "Vector | int", /) -> "Vector": ...
    def __or__(self, other: "Vector | int", /) -> "Vector": ...
    def __lt__(self, other: "Vector | float", /) -> Any: ...
    def __le__(self, other: "Vector | float", /) -> Any: ...
    def __gt__(self, other: "Vector | float", /) -> Any: ...
    def __ge__(self, other: "Vector | float", /) -> Any: ...
