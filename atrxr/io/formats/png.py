"""Decoding PNG. Plain gray and RGB, of any size worth it, take a way twice as fast as libpng."""

import struct

import imagecodecs
import numpy as np

from ..model import TRUNCATED, Array

SAMPLES = {0: 1, 2: 3, 4: 2, 6: 4}  # by colour type
WORTH_COMPILING = 2**16  # pixels


def decode(data: bytes) -> Array:
    """Return the stored samples as (y, x) or (y, x, colour), with a palette looked up."""
    width, height, bits, colour, interlaced = struct.unpack_from(">16xIIBB2xB", data)
    if bits < 8 and colour == 0:
        return imagecodecs.png_decode(data) // (255 // (2**bits - 1))  # libpng stretches them
    if colour not in SAMPLES or interlaced or height * width < WORTH_COMPILING:
        return imagecodecs.png_decode(data)

    from ...kernels.decoding import unfilter

    step = SAMPLES[colour] * bits // 8
    rows = np.empty((height, 1 + width * step), np.uint8)
    size = len(imagecodecs.deflate_decode(_stream(data), out=rows.reshape(-1).data))
    if size < rows.size or rows[:, 0].max() > 4:
        raise ValueError("its pixels do not decode; the file is damaged")
    return unfilter(rows, step).view(f">u{bits // 8}").reshape(height, width, -1)


def _stream(data: bytes) -> bytes:
    """Join the compressed pixels, which carry a checksum of their own."""
    parts: list[bytes] = []
    position = 8
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return b"".join(parts)
        if kind == b"IDAT":
            parts.append(data[position + 8 : position + 8 + size])
        position += size + 12
    raise ValueError(TRUNCATED)
