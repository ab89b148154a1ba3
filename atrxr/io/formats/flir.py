"""FLIR's FFF, SEQ and CSQ files: frames end to end, without a list of them.

Each frame's directory says where it ends, so pixels are never searched for the next one.
"""

import os
from collections.abc import Iterator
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
        for frame in _walk(stream, stream.seek(0, os.SEEK_END)):
            try:
                if not frame:
                    raise ValueError(f"{TRUNCATED} or damaged")
                if frame.pixels.size:
                    depth = depth or frame.depth(options)
                    rows.append((frame.start, *frame.shape(), frame.milliseconds()))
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


def _walk(stream: IO[bytes], end: int) -> Iterator[Frame | None]:
    """Yield each frame, and None for each stretch that should have been one."""
    frame: Frame | None = Frame.at(stream, 0)
    while frame:
        stop = frame.start + frame.size
        following = _frame_at(stream, stop) or _next_frame(stream, stop)
        start = following.start if following else end
        # Had this frame been cut short, the next of its length would begin inside it.
        is_spliceable = stop < start < stop + frame.size
        if is_spliceable and (inner := _frame_at(stream, start - frame.size)):
            yield None
            following = inner
        else:
            yield frame if stop <= end else None
            if stop < start and not _is_padding(stream, stop, start, frame.size // 2):
                yield None
        frame = following


def _frame_at(stream: IO[bytes], start: int) -> Frame | None:
    try:
        return Frame.at(stream, start)
    except ValueError:
        return None


def _next_frame(stream: IO[bytes], start: int) -> Frame | None:
    while True:
        stream.seek(start)
        if len(block := stream.read(BLOCK + len(MAGIC))) < len(MAGIC):
            return None
        if (found := block.find(MAGIC)) >= 0 and (frame := _frame_at(stream, start + found)):
            return frame
        start += BLOCK if found < 0 else found + 1


def _is_padding(stream: IO[bytes], start: int, stop: int, filler: int) -> bool:
    stream.seek(start)
    blocks = (stream.read(min(BLOCK, stop - at)) for at in range(start, stop, BLOCK))
    first = next(blocks)
    if MAGIC in first or MAGIC.startswith(first):  # a frame that was cut short
        return False
    value = first[:1]
    is_short = stop - start <= min(filler, MOST_FILLER)
    return is_short or not (first.strip(value) or any(block.strip(value) for block in blocks))


def _one(sizes: Array) -> int | Array:
    return sizes if np.ptp(sizes) else int(sizes[0])


def _times(milliseconds: Array) -> Array | None:
    """A clock that stands still was not set."""
    seconds = (milliseconds - milliseconds[0]) / 1000
    return seconds if (seconds > 0).any() else None
