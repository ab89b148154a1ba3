"""What a lazy result reads."""

from collections.abc import Iterable, Iterator

import xarray as xr

from ..io.graph import ReadLayer
from .location import held_by


def held_lazily(variables: Iterable[xr.Variable]) -> Iterator[object]:
    """Yield the objects from which variables get their values, other than a stack's own files."""
    layers, unchunked = {}, []
    for variable in variables:
        if variable.chunks is not None:
            layers |= variable.data.dask.layers
        elif variable.dtype != object and not isinstance(variable, xr.IndexVariable):
            unchunked.append(variable)
    return held_by([unchunked, [x for x in layers.values() if not isinstance(x, ReadLayer)]])
