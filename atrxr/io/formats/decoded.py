"""From a decoded video frame to gray levels."""

import re
from functools import cache
from typing import Any

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter

from ..model import Array, luma

SLAB_PIXELS = 2**23
FULL_RANGE = int(ColorRange.JPEG)

# From the signs of a display matrix's first four terms to an EXIF orientation.
ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def orientation(frame: Any) -> int:
    """Return the EXIF orientation nearest to a frame's display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    terms = np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]]
    return ORIENTATIONS.get(tuple(np.rint(terms / max(abs(terms).max(), 1))), 1)


@cache
def _is_planar(name: str) -> bool:
    """Say whether the first plane of a pixel format is plain luma."""
    return bool(re.fullmatch(r"yuv[aj]?4\d\dp(\d+le)?|nv\d\d", name))


@cache
def depth(name: str) -> int:
    """Return the bits of gray that a pixel format gives."""
    layout = av.VideoFormat(name)
    bits = max(8, *(component.bits for component in layout.components))
    if bits > 16 or "f16" in name:
        raise ValueError(f"its pixel format {name} is not supported; save it as TIFF")
    return bits


@cache
def _expander() -> Any:
    """Opening a video needs no numba, and an import statement would cost each frame its time."""
    from ...kernels.decoding import expand

    return expand


class Converter:
    """Turns the frames of one stream into luma, over the full range of their own depth."""

    def __init__(self) -> None:
        self.reformatter = VideoReformatter()
        self.spare: list[Array] = []

    def __call__(self, frame: Any) -> Array:
        layout = frame.format
        bits = depth(layout.name)
        if not _is_planar(layout.name):
            colour = layout.is_rgb or layout.has_palette
            name = ("gbrp" if colour else "gray") + (f"{bits}le" if bits > 8 else "")
            pixels = self.reformatter.reformat(frame, format=name, threads=1).to_ndarray()
            return luma(pixels) if colour else pixels
        plane: Any = VideoPlane(frame, 0)
        rows = np.frombuffer(plane, "u1" if bits == 8 else "<u2").reshape(plane.height, -1)
        out = self._room((plane.height, plane.width), rows.dtype)
        if frame.color_range == FULL_RANGE or "yuvj" in layout.name:
            out[:] = rows[:, : plane.width]
        else:
            _expander()(rows, bits, out)
        return out

    def _room(self, shape: tuple[int, int], dtype: Any) -> Array:
        """Return an empty frame from a large slab, which the system maps far faster than many."""
        if not self.spare or (self.spare[0].shape, self.spare[0].dtype) != (shape, dtype):
            count = min(SLAB_PIXELS // (shape[0] * shape[1]) + 1, 256)
            self.spare = list(np.empty((count, *shape), dtype))[::-1]
        return self.spare.pop()
