"""Stacks that hold several versions of each frame, one in each cell of further dimensions."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.dims import SWEPT
from ..core.types import Source
from .edited import is_stack, restored
from .stack import open_stack


def as_swept(source: Source) -> xr.Dataset:
    """As `as_stack`, for what can take a stack with further dimensions."""
    return restored(source if is_stack(source) else open_stack(source), swept=True)


def cells(ds: xr.Dataset, dims: Sequence[Hashable]) -> Iterator[xr.Dataset]:
    """Each selection of one label along all of `dims`, with the last changing fastest."""
    for index in np.ndindex(*(ds.sizes[dim] for dim in dims)):
        yield ds.isel(dict(zip(dims, index, strict=True)))


def labels_of_cell(ds: xr.Dataset) -> dict[Hashable, Any]:
    """The labels that were selected along swept dimensions."""
    chosen = (item for item in ds.coords.variables.items() if not item[1].ndim)
    return {name: label.values.item() for name, label in chosen if label.attrs.get(SWEPT)}


def rows_of_cell(table: pd.DataFrame, cell: xr.Dataset) -> pd.DataFrame:
    """The rows for one cell of a stack, if the table has columns that tell cells apart."""
    for dim, label in labels_of_cell(cell).items():
        if dim in table:
            column = table[dim]
            is_near = isinstance(label, float) and column.dtype.kind in "iuf"  # as after a CSV
            table = table[np.isclose(column, label, 1e-12, 0) if is_near else column == label]
    return table


def check_tells_cells(table: object, dims: Sequence[Hashable]) -> None:
    """Refuse what a detector found in one version of the frames, where there are several."""
    if dims and not (isinstance(table, pd.DataFrame) and {*dims} <= {*table.columns}):
        raise ValueError(
            f"the stack is swept over {', '.join(map(str, dims))}, so detections must be a "
            "DataFrame with a column for each, as atrxr.detect.find_boxes gives; or else select "
            "one version of the frames with stack.sel"
        )
