"""The directories of a TIFF's pages.

Parsing one takes several times as long as seeing that it is like another, which was parsed before.
"""

import math
import re
import struct
from collections.abc import Iterator
from operator import sub
from typing import IO

from tifffile import FileHandle, TiffFile, TiffFormat, TiffFrame, TiffPage

from ..model import TRUNCATED
from . import nodata

# The tags that say what a page shows, and those that say how it is encoded.
SHOWING = {
    254,
    255,
    256,
    257,
    258,
    262,
    270,
    274,
    277,
    284,
    320,
    338,
    339,
    32997,
    33629,
    nodata.TAG,
}
TELLING = SHOWING | {259, 266, 278, 292, 293, 317, 322, 323, 347, 530, 32998, 50674}
TYPE_SIZES = {3: 2, 4: 4, 16: 8}
DESCRIPTION = 270
DESCRIBED = re.compile(rb'ImageJ=|"shape"|[<:]OME')
MOST_TAGS, MOST_KINDS = 4096, 16

Kind = tuple[object, ...]
Page = TiffPage | TiffFrame
"""A `TiffFrame` knows only where its pixels lie. Each has a `keyframe` that tells the rest."""


def kind_at(stream: IO[bytes] | FileHandle, layout: TiffFormat, offset: int) -> tuple[Kind, int]:
    """Return all that a directory says but for where its pixels lie, and the next one's offset."""
    try:
        stream.seek(offset)
        (count,) = struct.unpack(layout.tagnoformat, stream.read(layout.tagnosize))
        table = stream.read(min(count, MOST_TAGS) * layout.tagsize)
        (following,) = struct.unpack(layout.offsetformat, stream.read(layout.offsetsize))
    except struct.error:
        raise ValueError(TRUNCATED) from None
    found: list[object] = [layout.byteorder]
    for code, kind, length, value in struct.iter_unpack(layout.tagheaderformat, table):
        if code in TELLING:
            if (size := length * TYPE_SIZES.get(kind, 1)) > len(value):
                stream.seek(*struct.unpack(layout.offsetformat, value))
                value = stream.read(min(size, 2**20))
            if code != DESCRIPTION or DESCRIBED.search(value):
                found += code, value
    return tuple(found), following


class Directories:
    """The pages of an open file."""

    def __init__(self, tiff: TiffFile) -> None:
        if not tiff.pages:
            raise ValueError(TRUNCATED)
        self.tiff, self.first = tiff, tiff.pages.first
        self._parsed: dict[Kind, TiffPage] = {}

    def __iter__(self) -> Iterator[Page]:
        """Follow the chain of pages to its end; tifffile stops quietly where it breaks."""
        offset, seen = self.first.offset, set()
        while offset and offset not in seen:
            seen.add(offset)
            kind, following = kind_at(self.tiff.filehandle, self.tiff.tiff, offset)
            yield self._whole(self._page(offset, kind))
            offset = following

    def at(self, offset: int) -> Page:
        if offset == self.first.offset:
            return self._whole(self.first)
        kind, _ = kind_at(self.tiff.filehandle, self.tiff.tiff, offset)
        return self._whole(self._page(offset, kind))

    def _page(self, offset: int, kind: Kind) -> Page:
        if (model := self._parsed.get(kind)) is not None:
            frame = TiffFrame(self.tiff, 1, offset=offset)
            if _lies_like(frame, model):
                frame.keyframe = model
                return frame
        if len(self._parsed) > MOST_KINDS:
            self._parsed.clear()
        self.tiff.filehandle.seek(offset)
        page = self.first if offset == self.first.offset else TiffPage(self.tiff, index=1)
        self._parsed[kind] = page
        return page

    def _whole(self, page: Page) -> Page:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends, default=math.inf) > self.tiff.filehandle.size:
            raise ValueError(TRUNCATED)
        return page


def _lies_like(frame: TiffFrame, model: TiffPage) -> bool:
    """tifffile reads a frame in one piece if its model's strips follow each other."""
    if len(frame.dataoffsets) != len(model.dataoffsets):
        return False
    shifts = set(map(sub, frame.dataoffsets, model.dataoffsets))
    is_shifted = len(shifts) == 1 and frame.databytecounts == model.databytecounts
    return is_shifted or not model.is_contiguous
