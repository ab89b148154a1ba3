"""Spreading a table of boxes over (sensor, frame, slot), in memory that follows their number."""

from collections.abc import Callable
from functools import cached_property, partial

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import DTypeLike

from ...core.dims import FRAME_DIMS

EAGER_SLOTS = 2**21  # more are lazy, unless an eighth of them hold a box
CHUNK_SLOTS = 2**17
ReadFrames = Callable[[int], tuple[da.Array, da.Array]]
"""Gives lazy pixels and their status, in chunks of so many frames."""


class Slots:
    """The place of each row of a table, along a dimension as long as the most crowded frame."""

    def __init__(self, table: pd.DataFrame, stack: xr.Dataset, dim: str) -> None:
        self.table, self.dims = table, (*FRAME_DIMS, dim)
        self.sensors = stack.indexes["sensor"].get_indexer(table["sensor"])
        self.frames = table["frame"].to_numpy(int)
        self.slots = table.groupby([self.sensors, self.frames]).cumcount().to_numpy(int)
        self.shape = (*(stack.sizes[dim] for dim in FRAME_DIMS), int(self.slots.max(initial=0)) + 1)
        self.is_lazy = len(table) and np.prod(self.shape) > max(EAGER_SLOTS, 8 * len(table))
        self.step = stack.image.data.chunksize[1]

    def variable(
        self, column: str, fill: object, dtype: DTypeLike, long_name: str, units: str = "1"
    ) -> xr.Variable:
        """Return a column with `fill` in the empty slots, lazily if those are very many."""
        values, about = self.table[column].to_numpy(dtype), {"long_name": long_name, "units": units}
        if not values.size:
            nothing = np.broadcast_to(np.array(fill, dtype), self.shape)
            return xr.Variable(self.dims, nothing, about, fastpath=True)
        if not self.is_lazy:
            dense = _filled(self.shape, fill, (self.sensors, self.frames, self.slots), values)
            return xr.Variable(self.dims, dense, about, fastpath=True)
        chunks = da.core.normalize_chunks((1, self.step, -1), self.shape)
        pieces = np.empty((*map(len, chunks[:2]), 1), object)
        for sensor, chunk, _ in np.ndindex(pieces.shape):
            rows, index = self._by_chunk.get((sensor, chunk), (slice(0), (0, [], [])))
            pieces[sensor, chunk, 0] = (1, chunks[1][chunk], self.shape[2]), index, values[rows]
        lazy = da.from_array(pieces, 1).map_blocks(
            partial(_block, fill), chunks=chunks, meta=np.empty((0, 0, 0), values.dtype)
        )
        return xr.Variable(self.dims, lazy, about)

    @cached_property
    def _by_chunk(self) -> dict[tuple[int, int], tuple[np.ndarray, tuple]]:
        """The table's rows in each chunk, and their places there."""
        members = self.table.groupby([self.sensors, self.frames // self.step]).indices
        return {
            chunk: (rows, (0, self.frames[rows] % self.step, self.slots[rows]))
            for chunk, rows in members.items()
        }


def in_short_chunks(stack: xr.Dataset, table: pd.DataFrame, read: ReadFrames) -> xr.Dataset:
    """Return the stack in chunks that stay small when each frame has as many slots as any needs."""
    slots = Slots(table, stack, "target")
    step = max(CHUNK_SLOTS // slots.shape[2], 1)
    if not slots.is_lazy or slots.step <= step:
        return stack
    arrays = dict(zip(("image", "status"), read(step), strict=True))
    if "ignore" in stack and "frame" in stack["ignore"].dims:
        arrays["ignore"] = stack["ignore"].chunk(frame=step).data
    old = {name: stack.variables[name] for name in arrays if name in stack}
    return stack.assign({name: (v.dims, arrays[name], v.attrs) for name, v in old.items()})


def _block(fill: object, piece: np.ndarray) -> np.ndarray:
    shape, index, values = piece.item()
    return _filled(shape, fill, index, values)


def _filled(shape: tuple[int, ...], fill: object, index: tuple, values: np.ndarray) -> np.ndarray:
    dense = np.full(shape, fill, values.dtype)
    dense[index] = values
    return dense
