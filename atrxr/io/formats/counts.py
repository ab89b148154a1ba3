"""Decoding the pixels of a FLIR frame: plain words, PNG, TIFF or JPEG-LS."""

from io import BytesIO
from typing import NamedTuple

import imagecodecs
import numpy as np

from ..model import TRUNCATED, Array

WORDS = {1: ">", 2: "<"}  # the byte order of plain words, by their record's subtype
SIGNATURES = {b"\x89PN": "PNG", b"\xff\xd8\xff": "JPEG-LS", b"II*": "TIFF", b"MM\0": "TIFF"}
SMOOTHER = 4  # a scene is smoother by tens of times than it is with its bytes swapped
MOST, FEW = 0.9, 0.1  # shares of the pixels
SAMPLED_LINES = 24


class Expected(NamedTuple):
    """What a camera record says of the counts. It is all 0 where there is no record."""

    lowest: int = 0  # that the camera measures
    highest: int = 0
    median: int = 0  # and the span about it, as shown on the camera's screen
    span: int = 0


def encoding(start: bytes, size: int, shape: tuple[int, int], subtype: int) -> str:
    """Name the encoding of `size` bytes of pixels. Words may begin as any signature does."""
    spare = size - 2 * shape[0] * shape[1]
    packed = SIGNATURES.get(start[:3])
    if subtype in WORDS and (spare == 0 or (0 < spare < 2 * shape[1] and not packed)):
        return "words"
    if packed:
        return packed
    if subtype in WORDS:
        raise ValueError(f"its {size:,} bytes of counts do not make {shape[1]}×{shape[0]} pixels")
    raise ValueError(f"its counts are stored in an unknown way, of subtype {subtype}")


def decode(
    data: bytes, shape: tuple[int, int], subtype: int, order: str, expected: Expected
) -> Array:
    """Return 16-bit counts. `order` is that of their record's header."""
    kind = encoding(data, len(data), shape, subtype)
    if kind == "words":
        words = np.frombuffer(data, f"{order}u2", shape[0] * shape[1]).reshape(shape)
        words = words.astype("u2", copy=False)
        return words if WORDS[subtype] == order else in_true_order(words, expected)
    try:
        counts = _unpack(kind, data, np.empty(shape, "u2"))
    except (ValueError, RuntimeError) as error:
        raise ValueError(
            f"its counts are not a 16-bit {kind} of {shape[1]}×{shape[0]}: they are lossy, or "
            f"{TRUNCATED} or damaged ({error})"
        ) from None
    return in_true_order(counts, expected) if kind == "PNG" else counts


def _unpack(kind: str, data: bytes, out: Array) -> Array:
    """Each decoder refuses a picture of another size or type than `out`."""
    if kind == "TIFF":
        import tifffile

        return tifffile.imread(BytesIO(data), out=out)
    return (imagecodecs.png_decode if kind == "PNG" else imagecodecs.jpegls_decode)(data, out=out)


def in_true_order(words: Array, expected: Expected) -> Array:
    """Return the words as they are or with their bytes swapped, which no field of the file tells.

    The smoother reading has one vote. So has one that alone lies in the camera's range, and one
    that alone lies about the recorded median.
    """
    swapped = words << 8 | words >> 8
    for step in max(min(words.shape) // SAMPLED_LINES, 1), 1:
        if votes := _votes(_lines(words, step), _lines(swapped, step), expected):
            return words if votes > 0 else swapped
    if np.array_equal(words, swapped):
        return words
    raise ValueError(
        "the byte order of its counts cannot be told from them or from the camera's record; "
        "export them as 16-bit TIFF with FLIR's software"
    )


def _lines(words: Array, step: int) -> Array:
    """Return some rows and some columns, end to end."""
    return np.concatenate([words[::step], words.T[::step]], axis=None, dtype="i4")


def _votes(first: Array, second: Array, expected: Expected) -> int:
    """Return the votes for the first reading, less those for the second."""
    rough, other = (int(np.abs(np.diff(line)).sum()) for line in (first, second))
    votes = (SMOOTHER * rough < other) - (SMOOTHER * other < rough)
    lowest, highest, median, span = expected
    for low, high in (lowest, highest), (median - span, median + span):
        a, b = (np.count_nonzero((low <= x) & (x <= high)) / x.size for x in (first, second))
        if high > 0:
            votes += int(a > MOST and b < FEW) - int(b > MOST and a < FEW)
    return votes
