"""One frame in FLIR's file format, as it lies in an FFF, SEQ or CSQ file or in a JPEG.

A header of 64 bytes points to a directory of records. The header and each record have byte orders
of their own. The records of the pixels and of the camera start alike, with the frame's size.
"""

import struct
from functools import lru_cache
from io import BytesIO
from typing import IO, NamedTuple, Self

import numpy as np

from ...core import kelvin
from ..model import TRUNCATED, Array, Options, full_scale
from . import calibration, counts
from .calibration import Calibration

MAGIC = b"FFF\0"
HEADER, ENTRY, GEOMETRY = 64, 32, 32  # bytes
MOST_RECORDS = 1024
PIXELS, CAMERA = 1, 32  # types of record
EXPECTED = "784x 2H 36x 2i"  # of a camera record
CLOCK = 900  # the place in that record of its seconds and milliseconds
ORDERS = {b"\2\0": "<", b"\0\2": ">"}  # by how a record writes its 2 bytes per pixel
NO_COUNTS = "it holds no thermal counts"


class Record(NamedTuple):
    subtype: int = 0
    offset: int = 0
    size: int = 0


class Frame(NamedTuple):
    """The frame that starts at some place in a stream, of which only the directory is read yet."""

    stream: IO[bytes]
    start: int
    size: int
    pixels: Record
    camera: Record

    @classmethod
    def at(cls, stream: IO[bytes], start: int) -> Self:
        order, offset, count = _header(_exactly(stream, start, HEADER))
        size, pixels, camera = _directory(_exactly(stream, start + offset, count * ENTRY), order)
        return cls(stream, start, max(size, offset + count * ENTRY), pixels, camera)

    @classmethod
    def of_segments(cls, segments: list[bytes]) -> Self:
        """Join a JPEG's segments. Each has its own number and the last one's, or else zeros."""
        numbers, last = [segment[6] for segment in segments], segments[0][7]
        if sorted(numbers) == list(range(last + 1)):
            segments = sorted(segments, key=lambda segment: segment[6])
        elif any(numbers) or last:
            in_turn = numbers == [number % 256 for number in range(len(numbers))]
            if not (in_turn and last in (0, numbers[-1])):
                raise ValueError("some of the segments with its counts are missing or repeated")
        data = b"".join(memoryview(segment)[8:] for segment in segments)
        frame = cls.at(BytesIO(data), 0)
        if frame.size > len(data):
            raise ValueError(TRUNCATED)
        return frame

    def shape(self) -> tuple[int, int]:
        """Return the height and width, or refuse pixels that cannot be decoded."""
        return self._geometry()[1]

    def milliseconds(self) -> float:
        """Return the time of the frame from 1970, or NaN."""
        if self.camera.size < CLOCK + 8:
            return np.nan
        record = self._read(self.camera, 0, CLOCK + 8)
        seconds, rest = struct.unpack_from(f"{_order(record)}2I", record, CLOCK)
        return seconds * 1000 + (rest & 0xFFFF)

    def depth(self, options: Options) -> tuple[str, float]:
        """Return the type and G_max of what `image` gives, or refuse a calibration."""
        if not options.temperature:
            return "uint16", full_scale("uint16")
        calibration.response(self._calibration())
        return "float32", kelvin.RANGE

    def image(self, options: Options) -> Array:
        order, shape = self._geometry()
        options.check_size(*shape)
        data = self._read(self.pixels, GEOMETRY, self.pixels.size)
        stored = counts.decode(data, shape, self.pixels.subtype, order, self._expected())
        return calibration.kelvin(stored, self._calibration()) if options.temperature else stored

    def _geometry(self) -> tuple[str, tuple[int, int]]:
        if self.pixels.size <= GEOMETRY:
            raise ValueError(NO_COUNTS)
        head = self._read(self.pixels, 0, GEOMETRY + 3)
        if not (order := ORDERS.get(head[:2])):
            raise ValueError("its pixels are not counts of 16 bits")
        width, height = struct.unpack_from(f"{order}2H", head, 2)
        size = self.pixels.size - GEOMETRY
        counts.encoding(head[GEOMETRY:], size, (height, width), self.pixels.subtype)
        return order, (height, width)

    def _expected(self) -> counts.Expected:
        record = self._read(self.camera, 0, CLOCK)
        if len(record) < struct.calcsize(fields := _order(record) + EXPECTED):
            return counts.Expected()
        return counts.Expected._make(struct.unpack_from(fields, record))

    def _calibration(self) -> Calibration:
        record = self._read(self.camera, 0, CLOCK)
        return Calibration.of(record, _order(record))

    def _read(self, record: Record, start: int, stop: int) -> bytes:
        size = min(stop, record.size) - start
        return _exactly(self.stream, self.start + record.offset + start, size)


def _exactly(stream: IO[bytes], start: int, size: int) -> bytes:
    stream.seek(start)
    if len(data := stream.read(size)) < size:
        raise ValueError(TRUNCATED)
    return data


def _order(record: bytes) -> str:
    return ORDERS.get(record[:2], "<")


def _header(data: bytes) -> tuple[str, int, int]:
    """Return the byte order, which only the version tells, and the directory's place and length."""
    for order in "><":
        version, offset, count = struct.unpack_from(f"{order}3I", data, 20)
        if data[:4] == MAGIC and 100 <= version < 200 and 0 < count <= MOST_RECORDS:
            return order, offset, count
    raise ValueError("it does not start as FLIR's FFF frames of version 1 do")


@lru_cache(maxsize=8)  # the frames of a sequence mostly have the same
def _directory(data: bytes, order: str) -> tuple[int, Record, Record]:
    """Return where the records end, and the first of the pixels and of the camera."""
    end, found = 0, dict[int, Record]()
    for kind, subtype, offset, size in struct.iter_unpack(f"{order}2H 8x 2I 12x", data):
        if kind:
            end = max(end, offset + size)
            found.setdefault(kind, Record(subtype, offset, size))
    return end, found.get(PIXELS, Record()), found.get(CAMERA, Record())
