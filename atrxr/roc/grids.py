"""A formula over a grid: in memory if the grid is small, and otherwise lazy."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import dask.array as da
import numpy as np
import xarray as xr
from dask.tokenize import tokenize

from .quantities import Floats, Numbers

EAGER_CELLS = 2**18
CHUNK_CELLS = 2**21  # at most; from a quarter of it on, NumPy asks Linux for large pages


@dataclass(frozen=True)
class Formula:
    """A function of named inputs and of other formulas."""

    function: Callable[..., Numbers]
    arguments: tuple["Formula | str", ...]

    @property
    def inputs(self) -> list[str]:
        nested = ([a] if isinstance(a, str) else a.inputs for a in self.arguments)
        return sorted({name for names in nested for name in names})

    def __call__(self, values: Mapping[str, Numbers]) -> Numbers:
        return self.function(
            *(values[a] if isinstance(a, str) else a(values) for a in self.arguments)
        )

    def of(self, *values: Numbers) -> Numbers:
        """Its value for those of `inputs`, in that order."""
        return self(dict(zip(self.inputs, values, strict=True)))


def is_large(sizes: Mapping[Hashable, int]) -> bool:
    return math.prod(sizes.values()) > EAGER_CELLS


def chunks_for(sizes: Mapping[Hashable, int]) -> dict[Hashable, tuple[int, ...]]:
    """Chunks that are near equal cubes, so that a selection along any dimension touches few."""
    shape = tuple(sizes.values())
    counts = map(len, da.core.normalize_chunks("auto", shape, CHUNK_CELLS, dtype=bool))
    steps = tuple(math.ceil(size / count) or 1 for size, count in zip(shape, counts, strict=True))
    return dict(zip(sizes, da.core.normalize_chunks(steps, shape), strict=True))


def evaluate(
    formula: Formula, inputs: Mapping[str, xr.Variable], chunks: Mapping[Hashable, tuple[int, ...]]
) -> xr.Variable:
    """The formula at each cell of a grid, which may have dimensions that its inputs lack."""
    dims, sizes = tuple(chunks), {dim: sum(steps) for dim, steps in chunks.items()}
    variables = [inputs[name] for name in formula.inputs]
    if any(variable.chunks is not None for variable in variables):
        lazy = [v.chunk({dim: chunks[dim] for dim in v.dims}) for v in variables]
        values = xr.apply_ufunc(formula.of, *lazy, dask="parallelized", output_dtypes=[float])
        return values.set_dims(sizes).chunk(chunks)
    cells = Cells(formula, tuple(v.set_dims(dims).data for v in variables), tuple(sizes.values()))
    if not is_large(sizes):
        return xr.Variable(dims, cells[(slice(None),) * len(dims)])
    name, meta = f"roc-{tokenize(cells)}", np.empty((0,) * len(dims))
    return xr.Variable(dims, da.from_array(cells, tuple(chunks.values()), name, meta=meta))


@dataclass(frozen=True)
class Cells:
    """An array that computes the cells that it is asked for, and no others.

    dask takes it for storage, and so passes a selection down to it and not just the chunk.
    """

    formula: Formula
    operands: tuple[Floats, ...]
    """With all the axes of the grid, of length 1 where they do not vary."""
    shape: tuple[int, ...]
    dtype = np.dtype(float)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[int | slice, ...]) -> Floats:
        parts = [np.broadcast_to(operand, self.shape)[index] for operand in self.operands]
        values = self.formula.of(*map(_compact, parts))
        shape = np.shape(parts[0])
        return np.asarray(values) if np.shape(values) == shape else np.full(shape, values)


def _compact(array: Floats) -> Floats:
    """Undo broadcasting, so that each step of a formula spans only the axes that it needs."""
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
