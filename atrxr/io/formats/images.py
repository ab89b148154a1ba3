"""Files of one picture: PNG, JPEG, Netpbm, BMP and what else Pillow reads.

Pillow neither parses nor decodes the formats that can be deeper than 8 bits, since it cuts or
rescales their counts, and does not tell their depth.
"""

import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import IO, NamedTuple

import imagecodecs
import numpy as np

from ..files import File
from ..model import (
    BEHIND_PICTURE,
    TRUNCATED,
    UNCALIBRATED,
    Array,
    Header,
    Options,
    full_scale,
    luma,
    native_type,
    upright,
    upright_size,
)
from .fff import Frame

NETPBM = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" * 3 + rb"\s")
JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
RADIOMETRIC = (
    "it is a radiometric JPEG of another maker than FLIR, whose picture is only a preview; export "
    "its counts as 16-bit TIFF with the maker's software, or extract them with exiftool -b -{}"
)
INDICES = 1  # the plane of a header that asks for a palette's indices rather than its colours
DEEP_MODES = {"1": "bool", "I;16": "uint16", "I;16B": "uint16", "I": "int32", "F": "float32"}


class Picture(NamedTuple):
    """A picture as stored, and the function that decodes the bytes of its file."""

    height: int
    width: int
    dtype: str
    gray_range: float
    orientation: int
    decode: Callable[[bytes], Array]
    thermal: Frame | None = None  # what is read in its place


def probe(file: File, options: Options) -> tuple[Header, ...]:
    with file.open() as stream:
        height, width, dtype, gray_range, orientation, _, thermal = _parse(stream)
    if thermal:
        size, depth = upright_size(*thermal.shape(), orientation), thermal.depth(options)
        plane = 0 if thermal.shape() == (height, width) else BEHIND_PICTURE
        return (Header(1, *size, *depth, plane=plane),)
    if options.temperature:
        raise ValueError(UNCALIBRATED)
    return (Header(1, *upright_size(height, width, orientation), dtype, gray_range),)


def read(file: File, header: Header, frames: Array, options: Options) -> Iterator[Array]:
    picture = _parse(BytesIO(data := file.read()))
    if picture.thermal:
        pixels = picture.thermal.image(options)
    else:
        pixels = _indices(data) if header.plane == INDICES else picture.decode(data)
    yield upright(luma(pixels) if pixels.ndim == 3 else pixels, picture.orientation)


def _parse(stream: IO[bytes]) -> Picture:
    try:
        return PARSERS.get(stream.read(2), _other)(stream)
    except struct.error:
        raise ValueError(TRUNCATED) from None


def _orientation(exif: bytes) -> int:
    from PIL import ExifTags, Image

    tags = Image.Exif()
    tags.load(exif)
    return tags.get(ExifTags.Base.Orientation, 1)


def _png(stream: IO[bytes]) -> Picture:
    width, height, bits, colour = struct.unpack(">14xIIBB7x", stream.read(31))
    orientation = 1
    while (chunk := struct.unpack(">I4s", stream.read(8)))[1] != b"IDAT":
        size, kind = chunk
        end = stream.tell() + size + 4
        if kind == b"eXIf":
            orientation = _orientation(stream.read(size))
        elif kind == b"acTL" and int.from_bytes(stream.read(4)) > 1:
            raise ValueError("it is an animated PNG; name it .apng to read all its frames")
        stream.seek(end)
    top = 255 if colour == 3 else 2**bits - 1  # a palette's entries have 8 bits
    dtype = "uint16" if top > 255 else "uint8"
    return Picture(height, width, dtype, top, orientation, partial(_decode_png, top))


def _decode_png(top: int, data: bytes) -> Array:
    try:
        pixels = imagecodecs.png_decode(data)
    except imagecodecs.PngError as error:
        raise ValueError(f"{TRUNCATED} or damaged ({error})") from None
    return pixels // (255 // top) if top < 255 else pixels  # libpng stretches 1, 2 and 4 bits


def _jpeg(stream: IO[bytes]) -> Picture:
    orientation, frame, embedded, flir = 1, b"", 0, []
    while True:
        lead, marker, size = struct.unpack(">BBH", stream.read(4))
        if lead != 0xFF or marker in (0x00, 0xFF):  # padding between segments
            stream.seek(-3, 1)
        elif marker == 0xDA:
            break
        elif marker in JPEG_FRAME_MARKERS:
            frame = stream.read(max(size - 2, 0))
        elif (segment := stream.read(max(size - 2, 0))).startswith(b"Exif\0"):
            orientation = _orientation(segment)
        elif marker == 0xE1 and segment.startswith(b"FLIR\0"):
            flir.append(segment)
        elif marker == 0xE1 and segment.startswith((b"PARROT\0II", b"PARROT\0MM")):
            raise ValueError(RADIOMETRIC.format("RawThermalImage"))
        elif marker == 0xE2 and segment.startswith(b"IJPEG\0", 4):  # InfiRay
            raise ValueError(RADIOMETRIC.format("ImagingData"))
        elif marker == 0xE3 and (embedded := embedded + size) > 2**15:  # DJI's counts lie in APP3
            raise ValueError(RADIOMETRIC.format("ThermalData"))
    bits, height, width, colours = struct.unpack_from(">BHHB", frame)
    decode = partial(_decode_jpeg, stream.tell(), colours)
    dtype = "uint16" if bits > 8 else "uint8"
    thermal = Frame.of_segments(flir) if flir else None
    if thermal and b"\xff\xd9" not in stream.read():
        raise ValueError(TRUNCATED)
    return Picture(height, width, dtype, 2**bits - 1, orientation, decode, thermal)


def _decode_jpeg(scan: int, colours: int, data: bytes) -> Array:
    if data.rfind(b"\xff\xd9", scan) < 0:  # libjpeg would fill the rest with gray
        raise ValueError(TRUNCATED)
    return _decode_other(data) if colours == 4 else imagecodecs.jpeg8_decode(data)


def _netpbm(stream: IO[bytes]) -> Picture:
    stream.seek(0)
    if not (match := NETPBM.match(stream.read(4096))):
        raise ValueError("its PGM or PPM header is damaged")
    kind, width, height, top = map(int, match.groups())
    stored = np.dtype(">u2" if top > 255 else "u1")
    colours = 3 if kind in (3, 6) else 1

    def decode(data: bytes) -> Array:
        body, count = data[match.end() :], height * width * colours
        if kind < 5:
            values = np.array(re.sub(rb"#.*", b"", body).split(), dtype=int).astype(stored)
        else:
            values = np.frombuffer(body, stored, len(body) // stored.itemsize)
        if values.size < count:
            raise ValueError(TRUNCATED)
        if values.size >= 2 * count and NETPBM.match(body, count * stored.itemsize):
            raise ValueError("it holds several pictures; save each in a file of its own")
        return values[:count].reshape(height, width, colours)

    return Picture(height, width, stored.name, 2 ** top.bit_length() - 1, 1, decode)


def _other(stream: IO[bytes]) -> Picture:
    from PIL import ExifTags, Image, UnidentifiedImageError

    try:
        image = Image.open(stream)
    except UnidentifiedImageError:
        raise ValueError("it is not an image, or its header is damaged") from None
    if getattr(image, "n_frames", 1) > 1:
        raise ValueError(f"it holds several {image.format} pictures; save them as TIFF or video")
    stored = DEEP_MODES.get(image.mode, "uint8")
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    size = image.height, image.width
    return Picture(*size, native_type(stored), full_scale(stored), orientation, _decode_other)


def _indices(data: bytes) -> Array:
    from PIL import Image

    return np.asarray(Image.open(BytesIO(data)))


def _decode_other(data: bytes) -> Array:
    from PIL import Image

    image = Image.open(BytesIO(data))
    return np.asarray(image if image.mode in ("L", *DEEP_MODES) else image.convert("RGBA"))


PARSERS = {b"\x89P": _png, b"\xff\xd8": _jpeg}
PARSERS |= {b"P%d" % kind: _netpbm for kind in (2, 3, 5, 6)}
