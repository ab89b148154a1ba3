"""What selection, export and the report share: reading results."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.types import Results, StorageOptions
from ..store import check_whole, open_finished


def as_results(
    scores: Results,
    variables: Iterable[str] | None = None,
    storage_options: StorageOptions | None = None,
) -> xr.Dataset:
    """Take a Dataset, a DataArray or a store's path, and refuse values that are not all there.

    Only the `variables` are kept, if any are named.
    """
    if is_stored := not isinstance(scores, xr.Dataset | xr.DataArray):
        scores = open_finished(scores, storage_options)
    assert isinstance(scores, xr.Dataset | xr.DataArray)
    if isinstance(scores, xr.DataArray):
        check_whole(scores)  # its attributes do not become the Dataset's
    ds = as_dataset(scores)
    names = [variables] if isinstance(variables, str) else list(variables or ds.data_vars)
    if unknown := [name for name in names if name not in ds.data_vars]:
        raise ValueError(
            f"there is no variable {unknown[0]!r}; the results have {list(ds.data_vars)}"
        )
    ds = ds[names] if variables else ds
    if not is_stored:
        check_whole(ds)
    return with_frames(ds)


def as_dataset(scores: xr.Dataset | xr.DataArray) -> xr.Dataset:
    if isinstance(scores, xr.DataArray):
        return scores.to_dataset(name=scores.name or "value")
    if not scores.data_vars:
        raise ValueError("there are no results yet; run the command that began them again")
    return scores


def with_frames(scores: xr.Dataset) -> xr.Dataset:
    """Undo the selection of one sensor or frame."""
    dropped = [d for d in ("sensor", "frame") if d in scores.coords and not scores[d].dims]
    return scores.expand_dims(dropped)


def number_runs(names: NDArray[np.generic]) -> tuple[NDArray[np.intp], NDArray[np.generic]]:
    """`pd.factorize`, looking up only the first of each run of equal names, as a clip's are."""
    if names.dtype == object:  # these may hold pd.NA, which cannot be compared
        return pd.factorize(names, use_na_sentinel=False)
    starts = np.flatnonzero(np.r_[names.size > 0, names[1:] != names[:-1]])
    codes, distinct = pd.factorize(names[starts], use_na_sentinel=False)
    return codes.repeat(np.diff(starts, append=names.size)), distinct
