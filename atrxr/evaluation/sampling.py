"""Choosing frames, and the clips that they are resampled in."""

import os
from typing import TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS
from ..core.parameters import look_up
from ..video.footage import FOLDER

RUNS = 20
Item = TypeVar("Item", bound=np.generic)


def spread(values: NDArray[Item], count: int | None) -> NDArray[Item]:
    """Up to `count` of the values, evenly from the first to the last."""
    if count is None or count >= len(values):
        return values
    return values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def given_clips(ds: xr.Dataset, clip: str | xr.DataArray | None) -> xr.DataArray | None:
    """What the user tells clips apart by, or None for the default, which "folder" names too."""
    if clip is None or (isinstance(clip, str) and clip == FOLDER and FOLDER not in ds.variables):
        return None
    return look_up(ds, clip, FRAME_DIMS, "clip")


def default_clips(ds: xr.Dataset) -> NDArray[np.object_]:
    """A name for the clip of each of one sensor's frames: its file, or a still's folder."""
    files, is_later = ds.source.values.ravel(), ds.source_frame.values.ravel() > 0
    codes, distinct = pd.factorize(files)
    clips = np.array([name.replace(os.sep, "/").rpartition("/")[0] for name in distinct], object)
    clips[codes[is_later]] = files[is_later]
    return clips[codes]


def in_runs(clips: NDArray[np.intp]) -> NDArray[np.intp]:
    """Clips that are too few to resample, cut into runs of consecutive frames."""
    return clips * RUNS + np.arange(clips.size) * RUNS // clips.size
