"""Choosing a file's reader, and holding every reader to the same checks and errors."""

import logging
import re
from collections.abc import Container, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from ...core.terminal import printable
from ..files import File, redact, suffix
from ..ledger import files_in
from ..model import UNCALIBRATED, Array, Header, Options, native_type, unreadable
from ..sight import check_outage, check_sight

FORMATS = {
    "images": "png jpg jpeg jpe jfif rjpg bmp pgm ppm pnm webp",
    "tiff": "tif tiff btf tf8",
    "video": "mp4 m4v mov avi mkv webm ts mts m2ts mpg mpeg m2v vob wmv asf flv ogv mxf nut y4m "
    "3gp h264 264 h265 265 hevc ivf mjpg mjpeg mj2 jp2 gif apng",
    "stored": "npy npz h5 hdf5 hdf he5 nc nc4 zarr",
    "raw": "raw",
    "flir": "seq csq fff",
    "ptw": "ptw",
    "closed": "ats sfmov",
}
READERS: dict[str, str] = {end: kind for kind, ends in FORMATS.items() for end in ends.split()}
RAW_SUFFIXES = {"raw", "bin", "dat", "img", "y8", "y16", "gray"}
REFUSALS = {
    "raw": "it has no header; give raw_shape and raw_dtype",
    "closed": "ATS and SFMOV are not read; export them as SEQ or 16-bit TIFF with FLIR's software",
}
MARKS = {"flir": rb"FFF\0", "ptw": rb"CED\0", "images": rb"\xff\xd8.*\xff\xe1..FLIR\0"}
SNIFFED = 2**17  # bytes, as a JPEG may have 64 kB of EXIF first
CALIBRATED = "images", "flir"  # the kinds of file that may hold a calibration


def suffixes(options: Options) -> Container[str]:
    """Return the extensions of the files in a folder that hold frames."""
    return {*READERS, *RAW_SUFFIXES} if options.raw_shape else READERS


def is_quick(file: File) -> bool:
    """Say whether probing a file takes little but the interpreter's time."""
    extension = suffix(file.name)
    is_small = extension in ("npy", "fff") or READERS.get(extension) in ("images", "tiff")
    return is_small and not file.fs


def probe(file: File, options: Options) -> tuple[Header, ...]:
    """Return the header of each of a file's channels, or an error that names the file."""
    try:
        if not file.size:
            raise ValueError("the file is empty")
        headers: tuple[Header, ...] = _reader(file, options).probe(file, options)
        for header in headers:
            _check_size(header, options)
    except Exception as error:
        return (unreadable(_skipped(file, error, options)),)
    return headers


@dataclass(frozen=True, slots=True)
class Read:
    """The same frames of each of a table's files, which share a header.

    Iterating yields each frame as promised, or None if it is to be skipped.
    """

    files: Array
    header: Header
    frames: Array
    options: Options

    def __iter__(self) -> Iterator[Array | None]:
        header, frames = self.header, self.frames
        sizes = np.broadcast(frames, header.height, header.width)
        promises = [(frame, (int(height), int(width))) for frame, height, width in sizes]
        check_sight(files_in(self.files))
        for file in files_in(self.files):
            done = 0
            while done < len(frames):
                rest = header.sized(slice(done, None)) if done else header
                try:
                    reader = _reader(file, self.options)
                    with closing(reader.read(file, rest, frames[done:], self.options)) as images:
                        for frame, size in promises[done:]:
                            yield _checked(next(images, None), frame, size, header.dtype)
                            done += 1
                except Exception as error:
                    check_sight([file])
                    logging.getLogger("atrxr").warning(_skipped(file, error, self.options))
                    # Frames that build on a damaged one are lost too, up to the next keyframe.
                    entries = header.entry_of(frames) if header.sequential else frames
                    lost = int(np.count_nonzero(entries[done:] == entries[done : done + 1]))
                    yield from [None] * lost
                    done += lost


def named_error(file: File, error: Exception) -> Exception:
    """Decoders raise all kinds of exception for a damaged file; users get a built-in one."""
    kinds = FileNotFoundError, PermissionError, ImportError, MemoryError, OSError
    kind = next((kind for kind in kinds if isinstance(error, kind)), ValueError)
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return kind(printable(f"cannot read {file.name}: {redact(' '.join(cause.split()))}"))


def _skipped(file: File, error: Exception, options: Options) -> str:
    """Raise an error by the file's name, or return its message if the file may be skipped."""
    check_outage(error, printable(f"cannot read {file.name}"))
    if not options.skip or isinstance(error, ImportError | MemoryError):
        raise named_error(file, error) from None
    return str(named_error(file, error))


def _checked(image: Array | None, frame: int, size: tuple[int, int], dtype: str) -> Array:
    if image is None:
        raise ValueError(f"it ends before frame {frame}; the file is truncated or damaged")
    if image.shape != size or native_type(image.dtype) != dtype:
        raise ValueError(
            f"frame {frame} is {image.shape[1]}×{image.shape[0]} {image.dtype.name}, "
            f"but the file began as {size[1]}×{size[0]} {dtype}"
        )
    return image


def _reader(file: File, options: Options) -> ModuleType:
    kind = READERS.get(suffix(file.name))
    if kind in (None, "raw") and (options.raw_shape or file.is_store):
        kind = "stored"
    kind = kind or _by_content(file)
    if kind in REFUSALS:
        raise ValueError(REFUSALS[kind])
    if options.temperature and kind not in CALIBRATED:
        raise ValueError(UNCALIBRATED)
    return _module(kind)


def _by_content(file: File) -> str:
    """FFmpeg knows most files by their content, but would show a radiometric JPEG's picture."""
    with file.open() as stream:
        start = stream.read(SNIFFED)
    return next((kind for kind, mark in MARKS.items() if re.match(mark, start, re.S)), "video")


@cache
def _module(name: str) -> ModuleType:
    return import_module(f".{name}", __package__)


def _check_size(header: Header, options: Options) -> None:
    height, width = header.height, header.width
    if not (isinstance(height, int) and isinstance(width, int)):
        height, width = int(np.max(height)), int(np.max(width))
    if not (header.length and height and width):
        raise ValueError("it holds no frames")
    options.check_size(height, width)
