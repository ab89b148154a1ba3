"""What one page of a TIFF shows."""

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from ..model import Array, full_scale, invert, luma, native_type, upright, upright_size
from . import nodata

COLOURED = PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR
GRAY = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.CFA


def size(page: TiffPage) -> tuple[int, int]:
    if page.imagedepth > 1 or page.photometric not in COLOURED + GRAY:
        raise ValueError("its pages are volumes, or neither gray nor RGB; save them as gray or RGB")
    return upright_size(page.imagelength, page.imagewidth, _orientation(page))


def channels(page: TiffPage) -> int:
    """Return how many pictures a page holds. Colour is one, and alpha none."""
    samples = page.samplesperpixel - sum(map(bool, page.extrasamples))
    return 1 if samples == 3 and page.photometric in COLOURED else samples


def depth(page: TiffPage) -> tuple[str, float]:
    """Return the type and G_max of a page's gray levels."""
    dtype = _palette(page).dtype if page.photometric == PHOTOMETRIC.PALETTE else page.dtype
    if dtype is None:
        raise ValueError(f"its {page.bitspersample}-bit sample format is not supported")
    if dtype.kind == "f" or page.photometric == PHOTOMETRIC.PALETTE:
        return native_type(dtype), full_scale(dtype)
    return native_type(dtype), 2.0 ** int(np.max(page.bitspersample)) - 1


def is_masked(page: TiffPage) -> bool:
    """Say whether a page holds counts of which one means no data."""
    return np.dtype(page.dtype).kind != "f" and nodata.values(page).size > 0


def shown(page: TiffPage, pixels: Array, channel: int) -> Array:
    """Return one channel of a page's pixels as a viewer shows it.

    No data is NaN in floats, and masked in counts.
    """
    missing = nodata.missing(page, pixels)
    if pixels.ndim == 3:
        pixels = np.moveaxis(pixels, axis := page.axes.index("S"), -1)
        is_rgb = page.photometric == PHOTOMETRIC.RGB or page.compression == COMPRESSION.JPEG
        is_colour = is_rgb and channels(page) == 1
        if missing is not None:  # a colour may well have none of one primary
            bands = np.moveaxis(missing, axis, 0)[slice(3) if is_colour else [channel]]
            missing = np.asarray(bands.any(0) if pixels.dtype.kind == "f" else bands.all(0))
        pixels = luma(pixels) if is_colour else pixels[..., channel]
    if page.photometric == PHOTOMETRIC.PALETTE:
        pixels = _palette(page).take(pixels)
    elif page.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags:
        pixels = invert(pixels, depth(page)[1])
    if missing is not None and pixels.dtype.kind == "f":
        pixels = np.where(missing, np.nan, pixels)
    elif missing is not None:
        pixels = np.ma.array(pixels, mask=missing)
    return upright(pixels, _orientation(page))


def _orientation(page: TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1))


def _palette(page: TiffPage) -> Array:
    """Return the gray level of each index; an 8-bit palette is stored times 256 or 257."""
    assert page.colormap is not None
    colours = page.colormap.T
    high, low = np.divmod(colours, 256)
    if not high.any() or not low.any() or np.array_equal(high, low):
        colours = (high | low).astype(np.uint8)
    return luma(colours)
