"""Small changes to a stack, which a steady metric should not notice."""

from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.blocks import map_frames
from ..core.dims import PIXEL_DIMS
from ..core.frame import Frame
from ..core.unpacking import Output
from ..detect.reference import gray_level

SHIFT = 2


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


def _add_noise(fill: float, frame: Frame) -> dict[str, NDArray[np.float64]]:
    image, random = frame.image, np.random.default_rng(frame.inputs["seed"])
    values = image + gray_level(frame) * random.standard_normal(image.shape)
    if image.dtype.kind in "iu":
        values = values.round().clip(np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
    values = np.where(frame.valid, values, fill)
    if frame.defects is not None:  # they stay as stored, to be found again
        values.flat[frame.defects] = image.flat[frame.defects]
    return {"image": values}
