"""Pixels as files, without loss: a frame as PNG or TIFF, and a run of frames as FFV1 or TIFF."""

import struct
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from ...io.model import Array, native_type

VIDEO_LAYOUTS = {"uint8": "gray", "uint16": "gray16le"}
"""The types that PNG and FFV1 hold."""
PERCENTILES = 0.01, 99.99  # that become 0 and 255; a small hot target is not lost among the rest
RATE = 25  # frames a second, where there are no times


def save_picture(pixels: Array, stem: Path, bits: int | None) -> dict[str, object]:
    """Save a frame, and return what the manifest says of it."""
    pixels = pixels.astype(native_type(pixels.dtype), copy=False)
    if np.ma.is_masked(pixels):
        pixels = np.ma.filled(pixels.astype(np.result_type(pixels.dtype, "float32")), np.nan)
    pixels, levels = np.ascontiguousarray(pixels), {}
    if bits:
        pixels, levels["black"], levels["white"] = _in_8_bits(pixels)
    if pixels.dtype.name in VIDEO_LAYOUTS:
        (path := stem.with_suffix(".png")).write_bytes(_png(pixels))
    else:
        tifffile.imwrite(path := stem.with_suffix(".tif"), pixels, photometric="minisblack")
    height, width = pixels.shape
    return {
        "name": path.name,
        "height": height,
        "width": width,
        "dtype": pixels.dtype.name,
    } | levels


def _png(pixels: Array) -> bytes:
    """A gray PNG by libdeflate, which takes half the time of the codecs that use zlib."""
    rows = pixels.astype(pixels.dtype.newbyteorder(">"), copy=False).view(np.uint8)
    lines = np.full((len(rows), 1 + rows.shape[1]), 2, np.uint8)  # the filter "up" begins each
    lines[0, 1:], lines[1:, 1:] = rows[0], rows[1:] - rows[:-1]
    head = struct.pack(">IIB4x", *pixels.shape[::-1], 8 * pixels.itemsize)
    chunks = b"IHDR" + head, b"IDAT" + imagecodecs.deflate_encode(lines.tobytes(), level=1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + imagecodecs.deflate_crc32(chunk).to_bytes(4)
        for chunk in chunks
    )


def _in_8_bits(pixels: Array) -> tuple[Array, float, float]:
    """Return the stretched frame, and the levels that became 0 and 255. No data becomes 0."""
    if pixels.dtype == np.uint8:
        return pixels, 0, 255
    if not (known := pixels[is_known := np.isfinite(pixels)]).size:
        return np.zeros(pixels.shape, np.uint8), np.nan, np.nan
    black, white = map(float, np.percentile(known, PERCENTILES, method="nearest"))
    if black == white:
        black, white = float(known.min()), float(known.max())
    levels = (np.where(is_known, pixels, black) - np.float64(black)) * 255 / (white - black or 1)
    return np.rint(levels.clip(0, 255)).astype(np.uint8), black, white


def save_clip(pictures: Sequence[Path], times: Array, stem: Path, is_uniform: bool) -> Path:
    """Join saved pictures into a video, or into a TIFF's pages if FFV1 cannot hold them."""
    frames = (imagecodecs.imread(path, path.suffix[1:]) for path in pictures)
    if not is_uniform or pictures[0].suffix != ".png":
        with tifffile.TiffWriter(path := stem.with_suffix(".tif"), bigtiff=True) as pages:
            for pixels in frames:
                pages.write(pixels, photometric="minisblack", metadata=None)
        return path
    import av
    from av.video.reformatter import ColorRange

    stamps = np.rint((times - times[0]) * 1000)
    if not (times.size > 1 and (np.diff(stamps) > 0).all()):
        stamps = np.arange(times.size) * 1000 / RATE
    rate = 1000 * (stamps.size - 1) / stamps[-1] if stamps[-1] else RATE
    with av.open(path := stem.with_suffix(".mkv"), "w") as container:
        stream = container.add_stream("ffv1", Fraction(rate).limit_denominator(1001))
        coder = stream.codec_context
        coder.time_base, coder.color_range = Fraction(1, 1000), ColorRange.JPEG
        for stamp, pixels in zip(stamps, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, VIDEO_LAYOUTS[pixels.dtype.name])
            if not stamp:
                coder.height, coder.width = pixels.shape
                coder.pix_fmt = frame.format.name
            frame.pts, frame.time_base = int(stamp), coder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
