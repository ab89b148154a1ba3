"""Checksums of frames in memory, which unlike lazy ones do not show whether they were edited."""

import base64
from functools import partial

import imagecodecs
import numpy as np
import xarray as xr

from ..core.dims import PIXEL_DIMS

LOADED = "loaded"  # in a note: what `noted` gave
PLACE = "source", "source_frame", "height", "width"


def noted(stack: xr.Dataset) -> list[str]:
    """Return the type of a stack's pixels, and the checksums of its frames as text."""
    dtype = stack["image"].dtype
    return [dtype.str, base64.b64encode(_checksums(stack, dtype).tobytes()).decode()]


def are_among(stack: xr.Dataset, note: list[str]) -> bool:
    """Tell whether each frame is as it was in the stack that was `noted`."""
    dtype, known = note
    found = _checksums(stack, np.promote_types(dtype, stack["image"].dtype))
    return bool(np.isin(found, np.frombuffer(base64.b64decode(known), "<u4")).all())


def _checksums(stack: xr.Dataset, dtype: np.dtype) -> np.ndarray:
    """Frames that a cluster holds stay there."""
    parts = xr.Dataset({name: stack.variables[name] for name in ("image", *PLACE)})
    if any(part.chunks for part in parts.values()):
        parts = parts.chunk({**parts["image"].chunksizes, **dict.fromkeys(PIXEL_DIMS, -1)})
    found = xr.apply_ufunc(
        partial(_checksum, dtype),
        *parts.variables.values(),
        input_core_dims=[PIXEL_DIMS, *[()] * len(PLACE)],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[np.uint32],
    )
    return np.asarray(found, "<u4")


def _checksum(
    dtype: np.dtype, image: np.ndarray, source: str, place: int, height: int, width: int
) -> int:
    """Of a frame's file, its place there, and its pixels without padding."""
    pixels = image[:height, :width].astype(dtype, copy=False).tobytes()
    name = ascii((str(source), int(place))).encode()
    return imagecodecs.deflate_crc32(pixels, imagecodecs.deflate_crc32(name))
