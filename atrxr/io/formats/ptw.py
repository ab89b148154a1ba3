"""PTW films of Cedip and FLIR cameras: a header, then frames that each have a header too.

The lengths of both headers vary with the version, and the file states them.
"""

import os
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from ..files import File
from ..model import TRUNCATED, Array, Header, Options

FIELDS = struct.Struct("<3s 8x 2I 4x 2I 346x 3H")
CLOCK_AT, CLOCK = 80, struct.Struct("<4B 76x B H")  # minute, hour, 1/100 s, second, ms and µs
LOCK_IN = struct.pack("<4H", 1220, 3907, 1204, 2382)  # starts a first row that holds no pixels
UNSTATED_SIDE = 128
DAY = 86_400


class Layout(NamedTuple):
    """In bytes, but for the frames' number and size."""

    first: int
    stride: int
    lead: int  # from the start of a frame to its pixels
    has_clock: bool
    length: int
    height: int
    width: int
    bits: int


def probe(file: File, options: Options) -> tuple[Header, ...]:
    with file.open() as stream:
        film = _layout(stream)
        whole = (stream.seek(0, os.SEEK_END) - film.first) // film.stride
        if whole > film.length or (whole < film.length and not (options.skip and whole > 0)):
            fault = TRUNCATED if whole < film.length else "its header is damaged"
            raise ValueError(f"{fault}: it states {film.length:,} frames, and holds {whole:,}")
        length = min(film.length, whole + 1)  # one frame, to be skipped, stands for all the lost
        times = _times(stream, film, whole) if film.has_clock and whole > 1 else None
    if times is not None:
        times = np.append(times, [np.nan] * (length - whole))
    return (Header(length, film.height, film.width, "uint16", 2.0**film.bits - 1, times),)


def read(file: File, header: Header, frames: Array, options: Options) -> Iterator[Array]:
    with file.open() as stream:
        film = _layout(stream)
        size = 2 * film.height * film.width
        for frame in frames.tolist():
            stream.seek(film.first + frame * film.stride + film.lead)
            if len(data := stream.read(size)) < size:
                raise ValueError(f"{TRUNCATED} from frame {frame} on")
            yield np.frombuffer(data, "<u2").reshape(film.height, film.width)


def _layout(stream: IO[bytes]) -> Layout:
    head = stream.read(FIELDS.size)
    if not head.startswith(b"CED"):
        raise ValueError("it does not start as Cedip's PTW films do")
    if len(head) < FIELDS.size:
        raise ValueError(TRUNCATED)
    _, first, lead, words, length, width, height, bits = FIELDS.unpack(head)
    height, width = height or UNSTATED_SIDE, width or UNSTATED_SIDE
    if first < FIELDS.size or words not in (0, height * width, 2 * height * width):
        raise ValueError(f"its frames are not {width}×{height} counts of 16 bits")
    stride, has_clock = lead + 2 * height * width, lead >= CLOCK_AT + CLOCK.size
    stream.seek(first + lead)
    if stream.read(len(LOCK_IN)) == LOCK_IN:
        height, lead = height - 1, lead + 2 * width
    bits = bits if 8 <= bits <= 16 else 16
    return Layout(first, stride, lead, has_clock, length, height, width, bits)


def _times(stream: IO[bytes], film: Layout, count: int) -> Array | None:
    """The header's period is the camera's, which is not the film's if frames were left out."""

    def clock(frame: int) -> int:
        stream.seek(film.first + frame * film.stride + CLOCK_AT)
        minute, hour, centi, second, milli, micro = CLOCK.unpack(stream.read(CLOCK.size))
        return (((hour * 60 + minute) * 60 + second) * 1000 + centi * 10 + milli) * 1000 + micro

    micros = np.unwrap(np.fromiter(map(clock, range(count)), int), period=DAY * 10**6)
    return (micros - micros[0]) / 1e6 if np.ptp(micros) else None
