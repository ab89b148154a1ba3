"""FLIR's FFF, SEQ and CSQ files: frames end to end, without a list of them.

Each frame's directory says where it ends, so pixels are never searched for the next one.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np

from ..files import File
from ..model import TRUNCATED, Array, Header, Options
from .fff import MAGIC, NO_COUNTS, Frame

BLOCK = 2**14  # bytes searched at a time
MOST_FILLER = 4096  # bytes between frames that may hold anything; padding of one value has no limit


def probe(file: File, options: Options) -> tuple[Header, ...]:
    rows: list[tuple[int, int, int, float]] = []  # start, height, width and time
    depth = None
    with file.open() as stream:
        for start, frame in _walk(stream, stream.seek(0, os.SEEK_END)):
            try:
                if isinstance(frame, ValueError):
                    raise frame
                if frame.pixels.size:
                    depth = depth or frame.depth(options)
                    rows.append((start, *frame.shape(), frame.milliseconds()))
            except ValueError as error:
                if not rows:
                    raise
                if not options.skip:
                    raise ValueError(
                        f"{error}, at frame {len(rows)}; on_error='skip' reads the other frames"
                    ) from None
                rows.append((-1, *rows[-1][1:3], np.nan))
    if not depth:
        raise ValueError(NO_COUNTS)
    if len(rows) == 1 and not rows[0][0]:
        return (Header(1, *rows[0][1:3], *depth),)
    table = np.array(rows)
    starts, heights, widths = table[:, :3].T.astype(int)
    entries = np.column_stack([np.arange(len(rows)), starts])
    return (Header(len(rows), _one(heights), _one(widths), *depth, _times(table[:, 3]), entries),)


def read(file: File, header: Header, frames: Array, options: Options) -> Iterator[Array]:
    starts = [0] if header.entries is None else header.entries[header.entry_of(frames), 1].tolist()
    with file.open() as stream:
        for number, start in zip(frames, starts, strict=True):
            if start < 0:
                raise ValueError(f"frame {number} is truncated or damaged")
            yield Frame.at(stream, start).image(options)


def _walk(stream: IO[bytes], end: int) -> Iterator[tuple[int, Frame | ValueError]]:
    """Yield each frame with its place, and an error for each stretch that should have been one."""
    start, filler = 0, 0
    while start < end:
        try:
            frame = Frame.at(stream, start)
            if start + frame.size > end:
                raise ValueError(TRUNCATED)
        except ValueError as error:
            if not start:
                raise
            following = _next_frame(stream, start + 1, end)
            if not _is_padding(stream, start, following, filler):
                yield start, error if str(error) == TRUNCATED else ValueError("it is damaged")
            start = following
        else:
            yield start, frame
            start, filler = start + frame.size, min(frame.size // 2, MOST_FILLER)


def _next_frame(stream: IO[bytes], start: int, end: int) -> int:
    while start < end:
        stream.seek(start)
        if (found := stream.read(BLOCK + len(MAGIC)).find(MAGIC)) < 0:
            start += BLOCK
            continue
        with suppress(ValueError):
            return Frame.at(stream, start + found).start
        start += found + 1
    return end


def _is_padding(stream: IO[bytes], start: int, stop: int, filler: int) -> bool:
    stream.seek(start)
    blocks = (stream.read(min(BLOCK, stop - at)) for at in range(start, stop, BLOCK))
    first = next(blocks)
    if MAGIC in first or MAGIC.startswith(first):  # a frame that was cut short
        return False
    value = first[:1]
    return stop - start <= filler or not (first.strip(value) or any(b.strip(value) for b in blocks))


def _one(sizes: Array) -> int | Array:
    return sizes if np.ptp(sizes) else int(sizes[0])


def _times(milliseconds: Array) -> Array | None:
    """A clock that stands still was not set."""
    seconds = (milliseconds - milliseconds[0]) / 1000
    return seconds if (seconds > 0).any() else None
