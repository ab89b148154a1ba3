"""Names for what the public functions take."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
import xarray as xr
from numpy.typing import NDArray

if TYPE_CHECKING:  # it is slow to import, and a call of `roc` may not need it
    import dask.array as da

PathLike: TypeAlias = str | os.PathLike[str]
"""A path or an fsspec URL."""
StorageOptions: TypeAlias = Mapping[str, object]
"""What fsspec needs to open a URL."""
AnyArray: TypeAlias = Union[NDArray[np.generic], "da.Array", xr.DataArray]
Frames: TypeAlias = PathLike | AnyArray | xr.Dataset | Sequence["Frames"]
"""One sensor's frames: a file, folder or glob, an array, or a list of these."""
Source: TypeAlias = Frames | Mapping[str, Frames]
"""A stack, or anything that `open_stack` takes."""
Swept: TypeAlias = float | Sequence[float] | NDArray[np.number] | xr.DataArray
"""A number adds no dimension, a sequence one of its name, and a DataArray its own."""
Quantity: TypeAlias = Swept | Mapping[str, float]
"""The same, or a number for each sensor."""
Results: TypeAlias = xr.Dataset | xr.DataArray | PathLike
"""What `score` or its kin return, one variable of it, or the store that it was written to."""
Parameter: TypeAlias = Swept | str | Sequence[str] | Callable[..., object] | None
"""The value of a metric's parameter."""
