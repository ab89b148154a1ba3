"""The checksums by which a store knows a local file again, whatever its name and time."""

import os
import zlib
from contextlib import suppress

import numpy as np

PIECE = 2**15  # bytes that are read from the start, the middle and the end of a file
WHOLE = 3 * PIECE  # the largest file that is read whole


def checksum(path: str) -> int:
    """Return a checksum of a file's content, or of a sample of it; 0 for what is no local file."""
    with suppress(OSError), open(path, "rb", buffering=0) as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= WHOLE:
            return zlib.crc32(stream.read(size)) + 1
        value = 0
        for start in 0, (size - PIECE) // 2, size - PIECE:
            stream.seek(start)
            value = zlib.crc32(stream.read(PIECE), value)
        return value + 1
    return 0


def checksums(sources: list[str]) -> np.ndarray:
    """Return the checksum of each frame's file."""
    known = {name: checksum(name) for name in set(sources)}
    return np.array([known[name] for name in sources])
