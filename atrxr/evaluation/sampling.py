"""Choosing and grouping frames, and disturbing them."""

import os
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.blocks import map_frames
from ..core.dims import PIXEL_DIMS
from ..core.frame import Frame
from ..core.unpacking import Output
from ..detect.reference import gray_level

FEWEST_CLIPS, RUNS = 10, 20
SHIFT = 2


def spread(values: NDArray[Any], count: int | None) -> NDArray[Any]:
    """Up to `count` of the values, evenly from the first to the last."""
    if count is None or count >= len(values):
        return values
    return values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def default_clips(ds: xr.Dataset) -> NDArray[Any]:
    """A name for the clip of each of one sensor's frames: its file, or a still's folder."""
    files = pd.Series(ds.source.values.ravel())
    is_clip = files.isin(files[ds.source_frame.values.ravel() > 0])
    return files.where(is_clip, files.map(os.path.dirname)).to_numpy()


def cut_if_few(clips: NDArray[np.intp]) -> NDArray[np.intp]:
    """Clips that are too few to resample, cut into runs of consecutive frames."""
    if np.unique(clips).size >= FEWEST_CLIPS:
        return clips
    return clips * RUNS + np.arange(clips.size) * RUNS // clips.size


def shifted(ds: xr.Dataset) -> xr.Dataset:
    """The stack without its first rows and columns, so that the scene moves on every grid."""
    return ds.isel(dict.fromkeys(PIXEL_DIMS, slice(SHIFT, None)))


def noisy(ds: xr.Dataset, seed: int) -> xr.Dataset:
    """The stack with Gaussian noise of one gray level; counts stay whole and within their type."""
    seeds = np.random.default_rng(seed).integers(2**63, size=ds.height.shape)
    output = Output({dim: ds.sizes[dim] for dim in PIXEL_DIMS}, ds.image.dtype.name)
    inputs = {"seed": xr.DataArray(seeds, dims=ds.height.dims)}
    frames = map_frames(ds, partial(_add_noise, output.fill), {"image": output}, inputs)
    return ds.assign(image=frames.image.variable)


def _add_noise(fill: float, frame: Frame) -> dict[str, Any]:
    image, random = frame.image, np.random.default_rng(frame.inputs["seed"])
    values = image + gray_level(frame) * random.standard_normal(image.shape)
    if image.dtype.kind in "iu":
        values = values.round().clip(np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
    values = np.where(frame.valid, values, fill)
    if frame.defects is not None:  # they stay as stored, to be found again
        values.flat[frame.defects] = image.flat[frame.defects]
    return {"image": values}
