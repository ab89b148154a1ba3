"""Selecting frames of a stack, so that those are read and not their whole chunks.

dask slices a chunk only after it has been read, so the selection is caught before, in xarray.
"""

from typing import Any

import dask
import numpy as np
import xarray as xr

from .lazy import narrowed, plan_of


class Selective(xr.Variable):
    """A variable over (sensor, frame, ...) that tells its reader which frames are selected."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        data = self.data
        has_all_axes = isinstance(key, tuple) and len(key) == self.ndim
        if plan_of(data) and has_all_axes and not dask.is_dask_collection(key[1]):
            frames = xr.Variable(self.dims[1], np.arange(self.shape[1]))
            data = narrowed(data, np.unique(frames[(key[1],)].values))
        return xr.Variable(self.dims, data, self.attrs, self.encoding)[key]

    def to_base_variable(self) -> xr.Variable:
        """xarray asks this of each coordinate that has no index, as a mask has none."""
        return self.copy(deep=False)


def selective(stack: xr.Dataset) -> xr.Dataset:
    """Return the stack with each variable that is read from files made `Selective`."""
    read = {
        name: Selective(variable.dims, variable.data, variable.attrs)
        for name, variable in stack.variables.items()
        if variable.chunks and plan_of(variable.data)
    }
    return stack.assign(read)
