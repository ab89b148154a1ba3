"""Checksums of frames in memory, which unlike lazy ones do not show whether they were edited."""

import base64
from collections.abc import Iterator

import imagecodecs
import numpy as np
import xarray as xr

from ..core.dims import FRAME_DIMS, IMAGE_DIMS

LOADED = "loaded"  # in a note: what `noted` gave


def noted(stack: xr.Dataset) -> list[str]:
    """Return the type of a stack's pixels, and the checksums of its frames as text."""
    dtype = stack["image"].dtype
    found = np.fromiter(_checksums(stack, dtype), "<u4")
    return [dtype.str, base64.b64encode(found.tobytes()).decode()]


def are_among(stack: xr.Dataset, note: list[str]) -> bool:
    """Tell whether each frame is as it was in the stack that was `noted`."""
    dtype, known = note
    found = [*_checksums(stack, np.promote_types(dtype, stack["image"].dtype))]
    return bool(np.isin(found, np.frombuffer(base64.b64decode(known), "<u4")).all())


def _checksums(stack: xr.Dataset, dtype: np.dtype) -> Iterator[int]:
    """Of each frame's file, its place there, and its pixels without padding."""
    sizes = {dim: stack.sizes.get(dim, 1) for dim in IMAGE_DIMS}
    images = stack.variables["image"].set_dims(sizes).values
    columns = (
        stack.variables[name].set_dims({dim: sizes[dim] for dim in FRAME_DIMS}).values.flat
        for name in ("source", "source_frame", "height", "width")
    )
    for at, source, place, height, width in zip(
        np.ndindex(images.shape[:2]), *columns, strict=True
    ):
        pixels = images[at][:height, :width].astype(dtype, copy=False).tobytes()
        name = ascii((str(source), int(place))).encode()
        yield imagecodecs.deflate_crc32(pixels, imagecodecs.deflate_crc32(name))
