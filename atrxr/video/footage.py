"""Which frames make a clip, as far as a stack's coordinates tell."""

import os
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS
from ..core.parameters import look_up
from ..core.types import Source
from ..io.anchors import anchored
from ..io.edited import is_stack
from ..io.stack import open_stack
from ..io.swept import as_swept

Clip: TypeAlias = str | xr.DataArray | None
"""What tells clips apart: a coordinate or its name, "folder", or None for each file."""
FOLDER = "folder"
STILLS = (
    "stills are a clip only if named as one: give clip='folder' (--clip folder), or the name of a "
    "coordinate that tells the clips apart"
)


def clip_numbers(ds: xr.Dataset, clip: Clip = None) -> xr.DataArray:
    """Number the clips of each sensor of a stack, or of its scores, from 0 over (sensor, frame).

    A clip is a run of frames of one size from one file or array, or with one value of `clip`. So a
    still is a clip of its own, unless `clip` joins it to others.
    """
    files, places = _per_frame(ds.source), _per_frame(ds.source_frame)
    if clip is None:
        names = files
    elif isinstance(clip, str) and clip == FOLDER and FOLDER not in ds.variables:
        names = _folders_of_stills(files, places)
    else:
        given = look_up(ds, clip, FRAME_DIMS, "clip")
        names = _codes(_per_frame(given.broadcast_like(ds.source)))
    begins = names[:, 1:] != names[:, :-1]
    for size in ds.height, ds.width:
        begins |= np.diff(_per_frame(size)) != 0
    if clip is None:  # arrays have no names, and a file may be given twice
        steps = np.sign(np.diff(places))
        begins |= steps == np.where(steps.sum(axis=1, keepdims=True) < -1, 1, -1)
    numbers = np.pad(begins.cumsum(axis=1), ((0, 0), (1, 0)))
    return xr.DataArray(numbers, {dim: ds[dim].variable for dim in FRAME_DIMS}, FRAME_DIMS)


def places_in_clips(clips: xr.DataArray) -> NDArray[np.intp]:
    """Each frame's place in its clip, from 0, given the `clip_numbers`."""
    return np.array([np.arange(row.size) - row.searchsorted(row) for row in clips.values])


def long_clips(ds: xr.Dataset, clip: Clip, frames: int) -> xr.DataArray:
    """The `clip_numbers` of a stack, which must have a clip of at least so many frames."""
    clips = clip_numbers(ds, clip)
    longest = (
        places_in_clips(clips).max(where=_per_frame(ds.height > 0).astype(bool), initial=0) + 1
    )
    if longest < frames:
        advice = STILLS if longest == 1 else "give longer clips, or a smaller lag (--lag)"
        raise ValueError(
            f"this needs a clip of {frames} frames, but the longest has {longest}; {advice}"
        )
    return clips


def every(ds: Source, step: int, *, clip: Clip = None) -> xr.Dataset:
    """Every `step`-th frame of each clip, from its first, for a first look at a long archive.

    Parameters
    ----------
    ds : stack, or any source of `open_stack`
    step : int
    clip : str or DataArray, optional
        As for `motion`, but stills are counted within their folders by default.

    Returns
    -------
    xarray.Dataset
        A selection of the stack. Sensors share `frame`, so it has those that any sensor asks for.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import video
    >>> video.every([np.zeros((5, 8, 8)), np.zeros((7, 8, 8))], 3).frame.values.tolist()
    [0, 3, 5, 8, 11]
    """
    stack = opened(ds)
    return stack.isel(frame=np.flatnonzero(is_nth(as_swept(stack), step, clip)))


def is_nth(ds: xr.Dataset, step: int, clip: Clip) -> NDArray[np.bool_]:
    """Whether `every` takes each frame."""
    check_frames("every", step)
    clips = clip_numbers(ds, clip)
    if clip is None:
        is_still = _are_stills(_per_frame(ds.source), _per_frame(ds.source_frame))
        in_folders = places_in_clips(clip_numbers(ds.drop_vars(FOLDER, errors="ignore"), FOLDER))
        places = np.where(is_still, in_folders, places_in_clips(clips))
    else:
        places = places_in_clips(clips)
    return ((places % step == 0) & (_per_frame(ds.height > 0).astype(bool))).any(axis=0)


def opened(source: Source) -> xr.Dataset:
    """A stack as the user holds it, or that of a source."""
    if is_stack(source):
        return source if isinstance(source, xr.Dataset) else anchored(as_swept(source))
    return open_stack(source)


def check_frames(name: str, value: object) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of frames, at least 1; got {value!r}")


def _per_frame(values: xr.DataArray) -> NDArray[np.generic]:
    """Of a swept stack's sizes, the largest."""
    variable = values.variable
    largest = variable.max({*variable.dims} - {*FRAME_DIMS}) if variable.ndim > 2 else variable
    return largest.transpose(*FRAME_DIMS).values


def _codes(names: NDArray[np.generic]) -> NDArray[np.intp]:
    """A number for each name, also for a missing one."""
    return pd.factorize(names.ravel(), use_na_sentinel=False)[0].reshape(names.shape)


def _are_stills(files: NDArray[np.generic], places: NDArray[np.generic]) -> NDArray[np.bool_]:
    codes = _codes(files)
    return ~np.isin(codes, codes[places != 0]) & (files != "")


def _folders_of_stills(
    files: NDArray[np.generic], places: NDArray[np.generic]
) -> NDArray[np.object_]:
    names, are_stills = files.astype(object), _are_stills(files, places)
    names[are_stills] = [name.replace(os.sep, "/").rpartition("/")[0] for name in names[are_stills]]
    return names
