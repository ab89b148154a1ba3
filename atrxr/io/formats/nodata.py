"""The pixels that GDAL's no-data tag stands for. The tag is a number written as text."""

from decimal import Decimal, InvalidOperation

import numpy as np
from tifffile import TiffPage

from ..model import Array

TAG = 42113
LIMITS = [Decimal(float(np.finfo(kind).max)) for kind in ("float32", "float64")]
NEAR = Decimal("0.01")  # the lowest float is written with as few digits as -3.4e+38


def values(page: TiffPage) -> Array:
    """Return the values of a page's own type that mean no data, other than NaN.

    A page without the tag takes that of the first, where tifffile alone writes it.
    """
    text = str(page.tags.valueof(TAG, page.parent.pages.first.tags.valueof(TAG, ""))).strip()
    dtype: np.dtype = np.dtype(page.dtype)
    if not text or "#" in text or "nan" in text.lower():  # old Windows writes -1.#INF and 1.#QNAN
        return np.empty(0, dtype)
    try:
        number = Decimal(text.replace(",", "."))  # as some locales write it
    except InvalidOperation:
        raise ValueError(f"its GDAL_NODATA tag, {text!r}, is not a number; correct it") from None
    if dtype.kind == "f":
        return _floats(number, dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    fits = low <= number <= high and number == int(number)
    return np.array([int(number)] if fits else [], dtype)


def _floats(number: Decimal, dtype: np.dtype[np.floating]) -> Array:
    limits = [limit.copy_sign(number) for limit in LIMITS if abs(abs(number) / limit - 1) < NEAR]
    with np.errstate(over="ignore"):
        found = np.array([number, *limits], float).astype(dtype)
    return found[found != 0] if number else found  # a number too small for the type is not 0


def missing(page: TiffPage, pixels: Array) -> Array | None:
    """Return where pixels are no data, or None if the page has no such value."""
    found = values(page)
    return np.logical_or.reduce([pixels == value for value in found]) if found.size else None
