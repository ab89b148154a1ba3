"""The grid of blocks that cuts up a store.

A block is one Zarr chunk of every lazy variable. One task writes it, whole, so no two writers
ever share an object, and writing it twice does no harm.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..core.dims import FRAME_DIMS

MAX_BYTES = 2**25  # of a block, over all variables
MAX_OBJECTS = 4096  # blocks grow until a store has no more than this, or they reach MAX_BYTES
MIN_FRAMES = 64  # also in a shorter store, since it may grow

Region = dict[str, range]


def sizes_of(variables: Mapping[str, xr.Variable]) -> dict[str, int]:
    """Return the variables' sizes in the order of the work: by sensor, frame, and then the rest."""
    widest = sorted(variables.values(), key=lambda variable: -variable.ndim)
    sizes = {str(dim): size for variable in widest for dim, size in variable.sizes.items()}
    return {dim: sizes[dim] for dim in (*FRAME_DIMS, *sizes) if dim in sizes}


@dataclass(frozen=True)
class Grid:
    """The size of a store and of its blocks, by dimension. Other dimensions are not cut."""

    sizes: dict[str, int]
    steps: dict[str, int]

    @classmethod
    def plan(cls, variables: Mapping[str, xr.Variable]) -> "Grid":
        """Choose blocks that hold whole dask chunks, as far as their size allows.

        Blocks grow along the last dimensions first. So one has several chunks of frames only if it
        has all their swept versions, and no frame's pixels wait long for another block.
        """
        sizes, every = sizes_of(variables), variables.values()
        steps = {
            dim: max(max(v.chunksizes[dim]) for v in every if dim in v.dims) or 1 for dim in sizes
        }

        def weight() -> int:
            return sum(v.dtype.itemsize * math.prod(steps[str(d)] for d in v.dims) for v in every)

        for dim in sizes:
            while weight() > MAX_BYTES and steps[dim] > 1:
                steps[dim] = -(-steps[dim] // 2)
        # The frames of a block, with each sensor and version counted.
        frames: float = steps.get("sensor", 1) * steps.get("frame", MIN_FRAMES)
        for dim in reversed(sizes):
            while dim != "sensor" and 2 * weight() <= MAX_BYTES:
                crowded = len(cls(sizes, steps)) * len(every) > MAX_OBJECTS
                short, partial = frames < MIN_FRAMES, steps[dim] < sizes[dim]
                if not ((short and dim == "frame") or (partial and (short or crowded))):
                    break
                step = 2 * steps[dim] if dim == "frame" else min(2 * steps[dim], sizes[dim])
                frames, steps[dim] = frames * step / steps[dim], step
        cut = [dim for dim in sizes if steps[dim] < sizes[dim] or dim in FRAME_DIMS]
        return cls({dim: sizes[dim] for dim in cut}, {dim: steps[dim] for dim in cut})

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of blocks along each dimension."""
        return tuple(-(-size // self.steps[dim]) for dim, size in self.sizes.items())

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def cells(self) -> tuple[int, ...]:
        """The `shape` with each frame apart: the parts of a variable whose writing is recorded."""
        counts = zip(self.sizes.items(), self.shape, strict=True)
        return tuple(size if dim == "frame" else count for (dim, size), count in counts)

    def cells_of(self, block: int) -> tuple[int | slice, ...]:
        """Return the index of a block's cells."""
        return tuple(
            slice(span.start, span.stop) if dim == "frame" else span.start // self.steps[dim]
            for dim, span in self.region(block).items()
        )

    def any_in_block(self, flags: np.ndarray) -> np.ndarray:
        """Tell which blocks have a cell set, for each of several arrays over the cells."""
        if self.sizes.get("frame"):
            starts = np.arange(0, self.sizes["frame"], self.steps["frame"])
            flags = np.logical_or.reduceat(flags, starts, 1 + list(self.sizes).index("frame"))
        return flags.reshape(len(flags), len(self))

    def chunks(self, variable: xr.Variable) -> tuple[int, ...]:
        """Return the shape of a variable's Zarr chunks."""
        return tuple(self.steps.get(str(dim), size or 1) for dim, size in variable.sizes.items())

    def region(self, block: int) -> Region:
        """Return the positions that a block covers. Blocks are numbered in C order."""
        index = np.unravel_index(block, self.shape) if self.sizes else ()
        return {
            dim: range(size)[int(i) * self.steps[dim] :][: self.steps[dim]]
            for (dim, size), i in zip(self.sizes.items(), index, strict=True)
        }
