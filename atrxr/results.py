"""What selection, export and the report share: reading results, and saving a file safely."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from .store import describe


def as_results(scores: Any) -> xr.Dataset:
    """Take a Dataset, a DataArray or a store's path, and undo the selection of one frame."""
    if isinstance(scores, xr.DataArray):
        scores = scores.to_dataset(name=scores.name or "value")
    elif not isinstance(scores, xr.Dataset):
        scores = describe(scores).dataset
    if not scores.data_vars:
        raise ValueError("there are no results yet; run the command that began them again")
    dropped = [d for d in ("sensor", "frame") if d in scores.coords and not scores[d].dims]
    return scores.expand_dims(dropped)


def is_unfinished(scores: xr.Dataset) -> bool:
    return scores.attrs.get("atrxr_state") == "unfinished"


def frames_that_exist(scores: xr.Dataset) -> xr.DataArray:
    """False where a sensor is shorter than the others. Unreadable frames exist."""
    return (
        (scores.coords.get("height", 1) > 0)
        | (scores.coords.get("source", "") != "")
        | xr.DataArray(False)
    )


def number_runs(names: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """`pd.factorize`, looking up only the first of each run of equal names, as a clip's are."""
    if names.dtype == object:  # these may hold pd.NA, which cannot be compared
        return pd.factorize(names, use_na_sentinel=False)
    starts = np.flatnonzero(np.r_[names.size > 0, names[1:] != names[:-1]])
    codes, distinct = pd.factorize(names[starts], use_na_sentinel=False)
    return codes.repeat(np.diff(starts, append=names.size)), distinct


@contextmanager
def new_file(path: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Yield a path to write to, whose file takes the place of `path` once it is whole."""
    path = Path(path).expanduser()
    if path.is_dir() or (os.path.lexists(path) and not overwrite):
        way = (
            "name a file" if path.is_dir() else "choose another name, or overwrite it (--overwrite)"
        )
        raise FileExistsError(f"{path} exists; {way}")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
