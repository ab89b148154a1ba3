"""From a decoded video frame to gray levels."""

import re
from functools import cache
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from ..model import Array, luma

UNSPECIFIED = 2  # FFmpeg's number for a colour matrix that is not known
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


def orientation(frame: av.VideoFrame) -> int:
    """Return the EXIF orientation nearest to a frame's display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    terms = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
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
def _stretched(bits: int) -> Array:
    """Return, for each level of limited range, the nearest one of full range."""
    top, scale = 2**bits - 1, 2 ** (bits - 8)
    levels = np.arange(2**bits, dtype=np.float32)
    full = (levels - 16 * scale) * (top / (219 * scale))
    return np.clip(full + 0.5, 0, top).astype(np.uint16)


def gray(frame: av.VideoFrame, reformatter: VideoReformatter) -> Array:
    """Return a frame's luma, over the full range of its own depth."""
    layout = frame.format
    bits = depth(layout.name)
    if _is_planar(layout.name) and frame.planes[0].line_size > 0:
        return _luma_plane(frame, bits)
    colour = layout.is_rgb or layout.has_palette
    if not colour:
        frame.colorspace = UNSPECIFIED  # FFmpeg would mix colour into the luma of other matrices
    name = ("gbrp" if colour else "gray") + (f"{bits}le" if bits > 8 else "")
    pixels = reformatter.reformat(frame, format=name, threads=1).to_ndarray()
    return luma(pixels) if colour else pixels


def _luma_plane(frame: av.VideoFrame, bits: int) -> Array:
    """FFmpeg is slower, and beyond 8 bits it stretches some levels to one beside the nearest."""
    plane: Any = frame.planes[0]  # whose stubs hide that it is a buffer
    rows = np.frombuffer(plane, "<u2" if bits > 8 else "u1").reshape(plane.height, -1)
    levels = rows[:, : plane.width]
    if frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj"):
        return levels.copy()
    if bits > 8:
        return _stretched(bits).take(levels, mode="clip")
    wide = levels.clip(np.uint8(16), np.uint8(235)).astype(np.uint16)
    wide *= 85  # 255 / 219 is 85 / 73, and a table takes longer than these steps
    wide -= 16 * 85 - 73 // 2
    wide //= 73
    return wide.astype(np.uint8)
