"""What the readers, the index and the graph hand to each other.

A reader is a module with two functions. ``probe(file, options)`` returns a `Header` for each
channel of a file. ``read(file, header, frames, options)`` yields the given frames, whose numbers
ascend, as 2-D arrays.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
MAX_PIXELS = 2**28
TRUNCATED = "the file is truncated"
UNCALIBRATED = "it holds no calibration, so it has no temperatures; leave out temperature=True"
BEHIND_PICTURE = -1  # the plane of counts in a JPEG whose picture has another size


@dataclass(frozen=True)
class Options:
    """The arguments of `open_stack` that bear on how a file is read."""

    variable: str | None = None
    dims: tuple[str, ...] = ()
    raw_shape: tuple[int, ...] = ()
    raw_dtype: str = ""
    raw_offset: int = 0
    max_pixels: int = MAX_PIXELS
    skip: bool = False
    storage_options: Mapping[str, object] | None = field(default=None, repr=False, compare=False)
    temperature: bool = field(default=False, repr=False)

    @property
    def identity(self) -> str:
        """All that pixels depend on. Resuming compares this text, so it must stay as it is."""
        return repr(self) + " in kelvin" * self.temperature

    @property
    def layout(self) -> str:
        """All that a file's header depends on."""
        return replace(self, skip=False).identity

    def check_size(self, height: int, width: int) -> None:
        if height * width > self.max_pixels:
            raise ValueError(
                f"it claims frames of {width}×{height} pixels, over the limit of "
                f"{self.max_pixels:,}; raise max_pixels if that is right"
            )

    def plain(self) -> "Options":
        """Return the options for files that come with the frames, such as masks."""
        return Options(max_pixels=self.max_pixels, storage_options=self.storage_options)


class Header(NamedTuple):
    """What is known of a run of frames before they are decoded."""

    length: int
    height: int | Array  # an array has one value per frame
    width: int | Array
    dtype: str
    gray_range: float
    times: Array | None = None
    entries: Array | None = None  # rows of a frame number and what its reader needs to start there
    sequential: bool = False  # a frame is reached by decoding all those since its entry
    channel: str = ""
    plane: int = 0  # where the reader finds that channel
    error: str = ""  # why a file that is to be skipped cannot be read
    masked: bool = False  # its reader may yield masked arrays, as for counts with a no-data value

    def entry_of(self, frames: Array) -> Array:
        """Return the row number of the last entry at or before each frame."""
        assert self.entries is not None
        return np.searchsorted(self.entries[:, 0], frames, side="right") - 1

    def part(self, frames: Array) -> "Header":
        """Return only as much as reading `frames` needs, so that tasks stay small."""
        if self.length == 1 and self.entries is None:
            return self
        entries = None if self.entries is None else self.entries[np.unique(self.entry_of(frames))]
        return self.sized(frames)._replace(times=None, entries=entries)

    def sized(self, frames: Array | slice) -> "Header":
        """Return the header with the sizes of only some frames."""
        height, width = (
            s[frames] if isinstance(s, np.ndarray) else s for s in (self.height, self.width)
        )
        return self._replace(height=height, width=width)


def unreadable(error: str, length: int = 1) -> Header:
    """Return the header that stands for frames which are skipped."""
    return Header(length, 0, 0, "uint8", 255, error=error)


class Clip(NamedTuple):
    """Consecutive frames of one sensor: a file, an array of (frame, y, x), or None for blanks."""

    source: Any
    header: Header


@cache
def native_type(dtype: np.dtype | str) -> str:
    """Return the type in which pixels stored as `dtype` are scored."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "buif" or dtype.itemsize > 8:
        raise ValueError(f"pixels of type {dtype} are not gray levels; give integers or floats")
    return {"bool": "uint8", "float16": "float32"}.get(dtype.name, dtype.name)


def full_scale(dtype: DTypeLike) -> float:
    """Return G_max for pixels that declare nothing but their type."""
    dtype = np.dtype(dtype)
    return 2.0 ** (8 * dtype.itemsize) - 1 if dtype.kind in "iu" else 1.0


def luma(pixels: Array) -> Array:
    """Return the Rec.601 luma of (..., colour): gray, gray and alpha, RGB or RGBA."""
    first = pixels[..., 0]
    if pixels.shape[-1] < 3 or all(np.array_equal(first, pixels[..., i]) for i in (1, 2)):
        return first
    gray = pixels[..., :3] @ np.array([0.299, 0.587, 0.114])
    return (gray if pixels.dtype.kind == "f" else np.rint(gray)).astype(pixels.dtype)


def upright(pixels: Array, orientation: int) -> Array:
    """Turn and mirror a frame as its EXIF or TIFF orientation, 1 to 8, asks."""
    if orientation == 1:
        return pixels
    if orientation in (5, 6, 7, 8):
        pixels = pixels.T
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::down, ::across]


def upright_size(height: int, width: int, orientation: int) -> tuple[int, int]:
    """Return the size that `upright` gives a frame."""
    return (width, height) if orientation in (5, 6, 7, 8) else (height, width)


def invert(pixels: Array, gray_range: float) -> Array:
    """Swap black and white, keeping the type and every difference between pixels."""
    pixels = pixels.astype(native_type(pixels.dtype), copy=False)
    if pixels.dtype.kind == "f":
        return -pixels
    if pixels.dtype.kind != "u" or gray_range >= full_scale(pixels.dtype):
        return ~pixels
    if pixels.max(initial=0) > gray_range:
        raise ValueError(
            f"cannot invert counts up to {pixels.max()} in a gray_range of {gray_range:g}"
        )
    return int(gray_range) - pixels


def foreground(mask: Array, lossy: bool) -> Array:
    """Return where a mask is set, leaving out the faint ripples of lossy compression."""
    return mask > (mask.max(initial=0) // 2 if lossy else 0)
