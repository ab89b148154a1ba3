"""`xarray.open_dataset(path, engine="atrxr")`. xarray imports this with every other engine."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint

from ..private.xarray import (
    ExplicitIndexer,
    IndexingSupport,
    LazilyIndexedArray,
    explicit_indexing_adapter,
)


class StackBackend(BackendEntrypoint):
    """Opens what `atrxr.open_stack` does, with the same keywords, but only when asked by name."""

    description = "Folders of frames, TIFF stacks and video, as an atrxr stack"
    open_dataset_parameters = "filename_or_obj", "drop_variables"

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        **options: Any,
    ) -> xr.Dataset:
        from .stack import open_stack

        stack = open_stack(filename_or_obj, **options)
        chunks = {dim: sizes[0] for dim, sizes in stack.image.chunksizes.items()}
        for name, array in list(stack.variables.items()):
            if array.chunks:
                lazy = LazilyIndexedArray(_Lazy(array))
                stack[name] = xr.Variable(array.dims, lazy, array.attrs)
        for variable in stack.variables.values():
            variable.encoding["preferred_chunks"] = {
                d: chunks[d] for d in variable.dims if d in chunks
            }
        return stack.drop_vars(drop_variables or [], errors="ignore")


class _Lazy(BackendArray):
    """Outer indexing, so that frames [0, 99] are two frames to read and not a hundred."""

    def __init__(self, variable: xr.Variable) -> None:
        self.variable, self.shape, self.dtype = variable, variable.shape, variable.dtype

    def __getitem__(self, key: ExplicitIndexer) -> np.ndarray:
        support = IndexingSupport.OUTER_1VECTOR
        return explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[int | slice | np.ndarray, ...]) -> np.ndarray:
        return np.asarray(self.variable[key].data.compute(scheduler="synchronous"))
