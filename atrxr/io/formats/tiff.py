"""TIFF and BigTIFF, of one page or many, with the channels of ImageJ and OME stacks.

Pages are walked one by one, as tifffile's series can leave some out. An entry holds a frame's
number, the offset of its page, and how many frames after that page's pixels its own lie.
"""

import json
import math
import struct
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import IO, cast

import numpy as np
from tifffile import TIFF, TiffFile, TiffPage, TiffPageSeries

from ..axes import roles
from ..files import File
from ..model import TRUNCATED, Array, Header, Options
from . import ome, pages
from .directories import Directories, Kind, kind_at

CLASSIC = {b"II*\0": TIFF.CLASSIC_LE, b"MM\0*": TIFF.CLASSIC_BE}
IMAGEJ_SECONDS = ome.SECONDS | {"sec": 1, "msec": 1e-3, "usec": 1e-6, "hr": 3600, "hour": 3600}
_known: dict[object, tuple[Header, ...]] = {}


def probe(file: File, options: Options) -> tuple[Header, ...]:
    with file.open() as stream:
        key = _single_kind(stream), options.dims
        if headers := _known.get(key):
            return headers
        with TiffFile(stream, offset=0, _multifile=False) as tiff:
            headers = _headers(tiff, options)
    if key[0] and headers[0].entries is None and len(_known) < 4096:
        _known[key] = headers
    return headers


def read(file: File, header: Header, frames: Array, options: Options) -> Generator[Array]:
    with file.open() as stream, TiffFile(stream) as tiff:
        directories = Directories(tiff)
        entries = [[0, directories.first.offset, 0]]
        if header.entries is not None:
            entries = header.entries[header.entry_of(frames)].tolist()
        for _, offset, beyond in entries:
            page = directories.at(offset)
            model = cast(TiffPage, page.keyframe)
            if beyond:
                tiff.filehandle.seek(page.dataoffsets[0] + beyond * model.nbytes)
                dtype = np.dtype(model.dtype).newbyteorder(tiff.byteorder)
                pixels = tiff.filehandle.read_array(dtype, model.size).reshape(model.shape)
            else:
                pixels = page.asarray(maxworkers=1)
            yield pages.shown(model, pixels, header.plane)


def _single_kind(stream: IO[bytes]) -> Kind | None:
    """Return all that the header depends on, if this is a classic TIFF of one page."""
    head = stream.read(8)
    if len(head) < 8 or not (layout := CLASSIC.get(head[:4])):
        return None
    kind, following = kind_at(stream, layout, *struct.unpack(layout.offsetformat, head[4:]))
    return None if following else kind


def _headers(tiff: TiffFile, options: Options) -> tuple[Header, ...]:
    sizes, kinds, masked, models, model = {}, set(), False, 0, None
    for page in Directories(tiff):
        if page.keyframe is not model:
            model, models = cast(TiffPage, page.keyframe), models + 1
            if size := None if model.is_reduced or model.is_mask else pages.size(model):
                kinds.add((*pages.depth(model), pages.channels(model)))
                masked |= pages.is_masked(model)
        if size:
            sizes[page.offset] = size
    if len(kinds) != 1:
        fault = "its pages differ in bit depth or channels; save each kind in a file of its own"
        raise ValueError(fault if kinds else "it holds only thumbnails")
    dtype, gray_range, samples = kinds.pop()
    described = ome.parse(tiff.ome_metadata)
    if described.bits and "float" not in dtype:
        gray_range = min(gray_range, 2.0**described.bits - 1)
    if models == 1 and not options.dims and _describes_itself(tiff.pages.first):
        grid = _in_order(sizes)  # tifffile is slow to find that each page is a series
    else:
        grid = _grid(tiff, list(sizes), described, options)
    names, interval = list(described.names), _interval(tiff, described)
    if len(set(names)) != (count := len(grid) * samples):
        names = [f"channel{number}" for number in range(count)] if count > 1 else [""]
    headers = []
    for number, name in enumerate(list(dict.fromkeys(names)) if count > 1 else [""]):
        places = grid[number // samples]
        height, width = np.array([sizes[offset] for offset in places[:, 0].tolist()]).T
        numbers = np.arange(len(places))
        times = numbers * interval if interval else None
        entries = np.column_stack([numbers, places])
        header = Header(len(places), height, width, dtype, gray_range, times, entries)
        if places.tolist() == [[tiff.pages.first.offset, 0]]:
            header = Header(1, int(height[0]), int(width[0]), dtype, gray_range)
        headers.append(header._replace(channel=name, plane=number % samples, masked=masked))
    return tuple(headers)


def _grid(tiff: TiffFile, offsets: list[int], described: ome.Ome, options: Options) -> Array:
    """Return, over (channel, frame), a page's offset and the frames that lie beyond its pixels."""
    every = tiff.series if tiff.flags - {"uniform", "bigtiff"} else []
    if (tiff.imagej_metadata or {}).get("images", 0) > len(offsets) and every[0].kind != "imagej":
        raise ValueError(TRUNCATED)
    if described.has_channels and every[0].kind != "ome":
        raise ValueError("its OME channels are spread over several files; save them as one")
    grids, ordinary, known = [], True, set(offsets)
    for series in every:
        page = series.keyframe
        if page.offset not in known:
            continue
        axes, shape = _outer_axes(series)
        if series.is_truncated or (len(series) > 1 and len(offsets) == 1):
            if not page.is_final or page.dataoffsets[0] + series.nbytes > tiff.filehandle.size:
                raise ValueError(TRUNCATED)
            places = [(page.offset, beyond) for beyond in range(math.prod(shape))]
        elif series.kind == "imagej" or (series.kind == "shaped" and len(series) == len(offsets)):
            # The pages are in order. The series may list only one, and would parse each anew.
            places = [(offset, 0) for offset in offsets]
        else:
            places = [(member.offset, 0) for member in series if member is not None]
        if len(places) < math.prod(shape):
            raise ValueError(f"it announces {math.prod(shape)} pages; {TRUNCATED}")
        names = options.dims or (*axes, "y", "x")
        found = roles((*shape, page.imagelength, page.imagewidth), names)
        if found[-2:] != ["y", "x"] or "colour" in found:
            raise ValueError(f"its axes {names} do not end in y and x; save one frame per page")
        grid = np.reshape(places[: math.prod(shape)], (*shape, 2))
        grid = np.moveaxis(grid, found.index("sensor"), 0) if "sensor" in found else grid[None]
        grids.append(grid.reshape(len(grid), -1, 2))
        ordinary &= len(grid) == 1 and not grid[..., 1].any() and series.kind != "ome"
    placed = {offset for grid in grids for offset in grid[..., 0].ravel().tolist()}
    if ordinary or (placed != known and all(len(g) == 1 and not g[..., 1].any() for g in grids)):
        return _in_order(offsets)
    if placed != known or len({len(grid) for grid in grids}) > 1:
        raise ValueError("its pages do not all fit its channels; save each series in its own file")
    return np.concatenate(grids, axis=1)


def _in_order(offsets: Iterable[int]) -> Array:
    return np.array([[(offset, 0) for offset in offsets]])


def _describes_itself(page: TiffPage) -> bool:
    """Say whether tifffile wrote a page as an array of its own."""
    with suppress(ValueError, KeyError):
        return bool(json.loads(page.shaped_description or "")["shape"] == list(page.shape))
    return False


def _outer_axes(series: TiffPageSeries) -> tuple[list[str], list[int]]:
    """Return the names and lengths of the axes along which a series has pages."""
    axes, shape, pixels = list(series.axes), list(series.shape), 1
    inner = ""
    while shape and pixels < series.keyframe.size:
        inner, pixels = axes.pop() + inner, pixels * shape.pop()
    kept = [place for place, size in enumerate(shape) if size > 1]
    if any(axes[place] in "XY" for place in kept) or "XY" in inner:
        raise ValueError(f"its axes {series.axes} do not end in YX; save one frame per page")
    return [axes[place] for place in kept], [shape[place] for place in kept]


def _interval(tiff: TiffFile, described: ome.Ome) -> float:
    """Return the seconds between frames that ImageJ or OME metadata states, or 0."""
    if described.interval is not None:
        return described.interval
    imagej = tiff.imagej_metadata or {}
    return float(imagej.get("finterval", 0)) * IMAGEJ_SECONDS.get(imagej.get("tunit", "s"), 0)
